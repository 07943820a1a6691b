"""LangGraph's saver for any thread, over ours for one. Every call starts afresh, so it sees only what is stored."""

from contextlib import asynccontextmanager, suppress
from functools import partial

from langgraph.checkpoint.base import BaseCheckpointSaver

from graphdock.auth.scope import EVERYTHING
from graphdock.errors import NotFound
from graphdock.records import Thread, now
from graphdock.storage import threads
from graphdock.storage.checkpoints import pruning, sweeping, tables
from graphdock.storage.checkpoints.ledger import Ledger
from graphdock.storage.checkpoints.saver import ThreadSaver


async def erase_run(connection, thread_id, run_id):
    await sweeping.delete(connection, await sweeping.find(connection, [thread_id], run_id))
    await tables.delete_for_run(connection, thread_id, run_id)


def blank(thread_id, **fields):
    return Thread(thread_id, "someone", now(), now(), now(), **fields)


async def saver_for(db, thread_id, run_id=None, **options):
    """A writer in an epoch of its own, as an attempt has."""

    async def claim(connection):
        await threads.insert_if_absent(connection, [blank(thread_id)])
        await connection.run("UPDATE gd.threads SET epoch = epoch + 1 WHERE thread_id = $1", thread_id)
        return await threads.get(connection, thread_id, EVERYTHING)

    return ThreadSaver(Ledger(db, await db.write(claim), run_id), BaseCheckpointSaver.serde, **options)


async def save(saver):
    ledger = saver.ledger

    async def store(connection):
        await tables.insert(connection, [draft])
        query = "UPDATE gd.threads SET counters = $2 WHERE thread_id = $1"
        await connection.run(query, ledger.thread_id, draft.counters)

    if draft := ledger.take():
        await ledger.database.write(store)
        ledger.saved(draft)


class WholeSaver(BaseCheckpointSaver):
    def __init__(self, db):
        super().__init__()
        self.db = db

    @asynccontextmanager
    async def _open(self, config, run_id=None):
        saver = await saver_for(self.db, config["configurable"]["thread_id"], run_id)
        yield saver
        await save(saver)

    async def aput(self, config, checkpoint, metadata, new_versions):
        async with self._open(config, metadata.get("run_id")) as saver:
            return await saver.aput(config, checkpoint, metadata, new_versions)

    async def aput_writes(self, config, writes, task_id, task_path=""):
        async with self._open(config) as saver:
            await saver.aput_writes(config, writes, task_id, task_path)

    async def aget_tuple(self, config):
        async with self._open(config) as saver:
            return await saver.aget_tuple(config)

    async def alist(self, config, **options):
        async with self._open(config) as saver:
            found = [item async for item in saver.alist(config, **options)]
        for item in found:
            yield item

    async def adelete_thread(self, thread_id):
        async def delete(connection):
            await threads.delete(
                connection, list((await threads.lock(connection, [thread_id], EVERYTHING)).values())
            )

        await self.db.write(delete)

    async def aprune(self, thread_ids, *, strategy="keep_latest"):
        for thread_id in thread_ids:
            if strategy == "delete":
                await self.adelete_thread(thread_id)
            else:
                await self.db.write(partial(pruning.keep_latest, serde=self.serde, thread_ids=[thread_id]))

    async def acopy_thread(self, source_thread_id, target_thread_id):
        with suppress(NotFound):
            await self.db.write(
                lambda c: threads.copy(c, source_thread_id, EVERYTHING, blank(target_thread_id))
            )

    async def adelete_for_runs(self, run_ids):
        async def delete(connection):
            query = "SELECT DISTINCT thread_id, run_id FROM gd.checkpoints WHERE run_id = ANY($1)"
            for thread_id, run_id in await connection.rows(query, list(run_ids)):
                await erase_run(connection, thread_id, run_id)

        await self.db.write(delete)
