"""Feeds listeners: from memory where their run executes, and from the table anywhere else.

A listener holds only a position, and no connection while it waits. Only the stored status ends a run's stream.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from graphdock import wire
from graphdock.errors import DatabaseUnavailable, Unavailable
from graphdock.events.live import LiveLog
from graphdock.events.wakeups import Wakeups
from graphdock.records import UNFINISHED, Event, Result, Run, RunStatus, Thread
from graphdock.storage import log, runs, threads
from graphdock.storage.batcher import Batcher, Locked
from graphdock.storage.database import Connection, Database, Row

_ROWS_AT_ONCE = 4
_BUSY_POLL_S = 0.1
# Events that come faster than a screen redraws share a write to the socket. A stream's first ones never wait.
# Slower ones set no timer: waking an idle process costs more than the event does.
_GATHER_S = 0.015
_PROMPT_BATCHES = 4


class ShuttingDown(Unavailable):
    """The stream is not over, but this instance is. It must be cut off, so that its client reconnects."""


@dataclass(slots=True)
class _Feed:
    listeners: int = 0
    live: LiveLog | None = None
    created_at: int = 0
    """Of the thread that `live` belongs to. An attempt can outlive its thread, and another thread take the id."""
    version: int = 0
    """Rises whenever the table may have something new."""
    head: tuple[int, int, int] | None = None
    marked_at: float | None = None
    waiters: list[asyncio.Future[None]] = field(default_factory=list)

    def wake(self) -> None:
        if waiters := self.waiters:
            self.waiters = []
            for waiter in waiters:
                if not waiter.done():
                    waiter.set_result(None)


class Hub:
    def __init__(
        self, database: Database, wakeups: Wakeups, instance_id: str, *, poll_s: float, keepalive_s: float
    ) -> None:
        self._database = database
        self._wakeups = wakeups
        self._instance_id = instance_id
        self._poll_s = poll_s
        self._keepalive_s = keepalive_s
        self._shared = database.dialect == "postgres"
        self._feeds: dict[str, _Feed] = {}
        self._marks: Batcher[str, None] = Batcher(database, self._mark)
        self._marked = asyncio.Event()
        self._closed = False

    def open_live(self, run: Run, thread: Thread) -> LiveLog:
        feed = self._feeds.setdefault(run.thread_id, _Feed())
        feed.live, feed.created_at = LiveLog(run, thread.epoch, feed.wake), thread.created_at
        return feed.live

    def close_live(self, thread_id: str, live: LiveLog, closing: list[Event], result: Result | None) -> None:
        live.close(closing, result)
        if feed := self._feeds.get(thread_id):
            if feed.live is live:
                feed.live = None
            self.changed(thread_id)
            self._drop_if_unused(thread_id, feed)

    def changed(self, thread_id: str) -> None:
        """The thread's stored log or runs have changed."""
        if feed := self._feeds.get(thread_id):
            feed.version += 1
            feed.wake()

    def announce(self, thread_id: str) -> None:
        """As `changed`, on every instance."""
        self.changed(thread_id)
        self._wakeups.send(thread_id)

    def close(self) -> None:
        self._closed = True
        for feed in self._feeds.values():
            feed.wake()

    async def follow(
        self, thread_id: str, run_id: str | None, after: int, created_at: int = 0
    ) -> AsyncGenerator[list[Event], None]:
        """Batches of the events after a position; an empty one asks for a keep-alive.

        A run's last event is its `end`, at position 0 if the log does not have it.
        With no run, they are those of the thread that was `created_at`, until another one has its id.
        """
        with self._listening(thread_id) as feed:
            live: LiveLog | None = None
            read_version, sent_at, send_at, batches = -1, time.monotonic(), 0.0, 0
            while True:
                if live is None and feed.live:
                    is_wanted = feed.live.run_id == run_id if run_id else feed.created_at == created_at
                    live = feed.live if is_wanted else None
                if live and live.covers(after, run_id):
                    if events := live.since(after):
                        if (early := send_at - time.monotonic()) > 0:
                            send_at = 0
                            await live.gather(after, early)
                            continue
                        yield events
                        if run_id and events[-1].mode == "end":
                            return
                        batches += 1
                        after, sent_at = events[-1].position, time.monotonic()
                        send_at = sent_at + _GATHER_S if batches > _PROMPT_BATCHES else 0
                        continue
                    if live.closed:
                        live, read_version = None, -1
                        continue
                elif (live or read_version != feed.version) and not self._closed:
                    read_version, floor = feed.version, live.floor if live else 0
                    try:
                        status, rows = await self._read(thread_id, run_id, after, created_at)
                    except DatabaseUnavailable:
                        read_version = -1
                        yield []
                        await asyncio.sleep(self._poll_s)
                        continue
                    for row in rows:
                        yield (events := log.from_row(self._database.blobs, row, after))
                        if run_id and events[-1].mode == "end":
                            return
                        after, read_version, sent_at = events[-1].position, -1, time.monotonic()
                    if rows or live:
                        after = after if rows else max(after, floor)
                    elif run_id and status not in UNFINISHED:
                        data = wire.dumps(
                            {"status": status or "interrupted", "paused": False, "interrupts": []}
                        )
                        yield [Event(0, run_id, "end", (), data)]
                        return
                    elif await self._mark_once(thread_id, feed):
                        read_version = -1
                    continue
                if await self._wait(feed, sent_at):
                    yield []
                    sent_at = time.monotonic()

    async def until_settled(self, thread_id: str, run_id: str) -> AsyncGenerator[Result | None, None]:
        """Ends when the run has. None asks for a keep-alive; its result comes last, if it executed here."""
        with self._listening(thread_id) as feed:
            live: LiveLog | None = None
            read_version, sent_at = -1, time.monotonic()
            while True:
                if live and live.result:
                    yield live.result
                    return
                live = feed.live if feed.live and feed.live.run_id == run_id else None
                if live is None and read_version != feed.version and not self._closed:
                    read_version = feed.version
                    try:
                        if await self._database.read(lambda c: runs.status_of(c, run_id)) not in UNFINISHED:
                            return
                        if await self._mark_once(thread_id, feed):
                            read_version = -1
                    except DatabaseUnavailable:
                        read_version = -1
                        yield None
                        await asyncio.sleep(self._poll_s)
                elif await self._wait(feed, sent_at):
                    yield None
                    sent_at = time.monotonic()

    async def _read(
        self, thread_id: str, run_id: str | None, after: int, created_at: int
    ) -> tuple[RunStatus | None, Sequence[Row]]:
        async def read(connection: Connection) -> tuple[RunStatus | None, Sequence[Row]]:
            if not run_id:
                return None, await log.read_thread(connection, thread_id, created_at, after, _ROWS_AT_ONCE)
            # In this order: if the status is final, the events are complete.
            status = await runs.status_of(connection, run_id)
            return status, await log.read(connection, thread_id, run_id, after, _ROWS_AT_ONCE)

        # Clients of a thread's stream hang up at a run's end, just as this reads. On PostgreSQL, a cancelled
        # statement costs its connection.
        return await asyncio.shield(self._database.read(read))

    async def _wait(self, feed: _Feed, sent_at: float) -> bool:
        """Wait for any news. True, at once, if a keep-alive is due."""
        if self._closed:
            raise ShuttingDown("The server is shutting down.")
        if time.monotonic() - sent_at >= self._keepalive_s * 0.8:
            return True
        feed.waiters.append(waiter := self._database.loop.create_future())
        await waiter
        return False

    async def _mark_once(self, thread_id: str, feed: _Feed) -> bool:
        if not self._shared or feed.marked_at is not None:
            return False
        feed.marked_at = time.monotonic()
        with suppress(DatabaseUnavailable):
            await self._marks.submit(thread_id)
        self._marked.set()
        return True

    async def keep_alive(self) -> None:
        """One timer for all listeners, in place of one for each wait."""
        while True:
            await asyncio.sleep(self._keepalive_s / 5)
            for feed in self._feeds.values():
                feed.wake()

    async def poll(self) -> None:
        """Notice what other instances have stored, with one query for all listeners."""
        while self._shared:
            # Beside a run that executes here, a marked feed may have a listener who waits for another run.
            remote = {
                thread_id: feed
                for thread_id, feed in self._feeds.items()
                if feed.live is None or (feed.marked_at is not None and feed.listeners)
            }
            if remote:
                with suppress(DatabaseUnavailable):
                    await self._poll_once(remote)
            # Without a broker, a stream from another instance would otherwise arrive a second at a time.
            busy = not self._wakeups.connected and any(
                feed.live is None and feed.head and feed.head[0] for feed in remote.values()
            )
            await asyncio.sleep(min(_BUSY_POLL_S, self._poll_s))
            if not busy:
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._poll_s - _BUSY_POLL_S):
                        await self._marked.wait()
            self._marked.clear()

    async def _poll_once(self, feeds: dict[str, _Feed]) -> None:
        heads = await self._database.read(lambda connection: log.heads(connection, list(feeds)))
        moment, stale = time.monotonic(), []
        for thread_id, feed in feeds.items():
            is_new = feed.head is not None and not feed.head[2]
            if (head := heads.get(thread_id, (0, 0, 0))) != feed.head:
                feed.head = head
                self.changed(thread_id)
            if (
                head[2]
                and feed.marked_at is not None
                and (is_new or moment - feed.marked_at > log.WATCH_S / 2)
            ):
                feed.marked_at = moment
                stale.append(thread_id)
        if stale:
            answers = await self._database.write(lambda connection: self._mark(connection, stale))
            for thread_id, locked in zip(stale, answers, strict=True):
                if locked:
                    feeds[thread_id].marked_at = moment - log.WATCH_S

    async def _mark(self, connection: Connection, thread_ids: Sequence[str]) -> list[Locked | None]:
        marked = await log.watch(connection, list(thread_ids), self._instance_id)
        taken = await threads.skipped(connection, list(set(thread_ids).difference(marked)))
        return [Locked() if thread_id in taken else None for thread_id in thread_ids]

    @contextmanager
    def _listening(self, thread_id: str) -> Iterator[_Feed]:
        feed = self._feeds.setdefault(thread_id, _Feed())
        feed.listeners += 1
        try:
            yield feed
        finally:
            feed.listeners -= 1
            self._drop_if_unused(thread_id, feed)

    def _drop_if_unused(self, thread_id: str, feed: _Feed) -> None:
        if not feed.listeners and feed.live is None:
            del self._feeds[thread_id]
