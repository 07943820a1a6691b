"""Copies threads in batches. One counts as imported only once it has been read back and found right."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

from graphdock.errors import GraphdockError, Invalid, Unavailable
from graphdock.importing.job import Job
from graphdock.storage.database import Row
from graphdock.storage.imports import target

_BATCH_BYTES = 4 << 20


@dataclass(slots=True)
class Staged:
    rows: target.ThreadRows
    verify: Callable[[], Awaitable[None]]
    """Raises unless the database now gives the source's state."""

    def size(self) -> int:
        rows = (row for each in self.rows.rows.values() for row in each)
        return sum(len(value) for row in rows for value in row if type(value) is bytes)


class Origin(ABC):
    """A kind of source."""

    name: str

    @abstractmethod
    async def count_threads(self) -> int: ...

    @abstractmethod
    def threads(self) -> AsyncIterator[Sequence[Row]]:
        """Pages of rows that start with a thread's id and a text that changes when the thread does."""

    @abstractmethod
    async def stage(self, row: Row) -> Staged: ...

    @abstractmethod
    async def copy_the_rest(self) -> None: ...


async def copy_threads(job: Job, origin: Origin) -> None:
    tally, total = job.tally, await origin.count_threads()
    tally.progress("thread", total)
    async for page in origin.threads():
        ids = [row[0] for row in page]
        known = await job.database.read(partial(target.standings, thread_ids=ids)) if job.is_set_up else {}
        batch: list[tuple[Staged, str]] = []
        size = 0
        for row in page:
            fingerprint = _fingerprint(job, row)
            standing = known.get(row[0], target.Standing(None, True))
            if standing.fingerprint == fingerprint:
                tally.counts["thread"]["present"] += 1
            elif not standing.free:
                _refuse(job, row[0])
            elif staged := await _stage(job, origin, row):
                batch.append((staged, fingerprint))
                size += staged.size()
            if size > _BATCH_BYTES:
                await _store(job, batch)
                batch, size = [], 0
                tally.progress("thread", total)
        await _store(job, batch)
        tally.progress("thread", total)


def _fingerprint(job: Job, row: Row) -> str:
    request = job.request
    return repr((row[1], request.graph, request.owner, request.owner_key))


def _refuse(job: Job, thread_id: str) -> None:
    job.tally.fail("thread", thread_id, "it is kept as it is here, where it has been used or deleted")


async def _stage(job: Job, origin: Origin, row: Row) -> Staged | None:
    await asyncio.sleep(0)  # reading SQLite never yields, and Ctrl+C takes effect only when something does
    try:
        return await origin.stage(row)
    except Unavailable:
        raise
    except Exception as error:  # the source may hold anything
        job.tally.fail("thread", row[0], _reason(error))
        return None


async def _store(job: Job, batch: Sequence[tuple[Staged, str]]) -> None:
    if not batch or job.request.dry_run:
        return _count(job, [staged for staged, _ in batch])
    try:
        put = partial(target.put_threads_if_free, batch=[staged.rows for staged, _ in batch])
        stored = await job.database.write(put, bulk=True)
    except Invalid as error:
        if len(batch) == 1:
            return job.tally.fail("thread", batch[0][0].rows.thread.thread_id, error)
        for one in batch:
            await _store(job, [one])
        return None
    right: dict[str, str] = {}
    wrong: list[str] = []
    for staged, fingerprint in batch:
        thread_id = staged.rows.thread.thread_id
        if thread_id not in stored:
            _refuse(job, thread_id)
            continue
        try:
            await staged.verify()
            right[thread_id] = fingerprint
        except Unavailable:
            raise
        except Exception as error:
            wrong.append(thread_id)
            job.tally.fail("thread", thread_id, _reason(error))
    await job.database.write(partial(target.confirm, fingerprints=right, wrong=wrong), bulk=True)
    _count(job, [staged for staged, _ in batch if staged.rows.thread.thread_id in right])


def _count(job: Job, done: Sequence[Staged]) -> None:
    job.tally.counts["thread"]["imported"] += len(done)
    for staged in done:
        for table, rows in staged.rows.rows.items():
            if table.name in ("runs", "checkpoints") and rows:
                job.tally.counts[table.name.removesuffix("s")]["imported"] += len(rows)


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, GraphdockError) else f"{type(error).__name__}: {error}"
