"""Gives the callers that wait at the same time one transaction, with many rows to a statement."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from graphdock.errors import DatabaseUnavailable
from graphdock.storage.database import Connection, Database

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_MOST = 256


class Batcher(Generic[Item, Answer]):
    """`work` answers each item in order; an exception among its answers is raised to that caller alone."""

    def __init__(
        self,
        database: Database,
        work: Callable[[Connection, Sequence[Item]], Awaitable[Sequence[Answer | Exception]]],
        *,
        only_reads: bool = False,
    ) -> None:
        self._only_reads = only_reads
        self._database = database
        self._work = work
        self._waiting: list[tuple[Item, asyncio.Future[Answer]]] = []
        self._task: asyncio.Task[None] | None = None

    def submit(self, item: Item) -> asyncio.Future[Answer]:
        loop = self._database.loop
        future: asyncio.Future[Answer] = loop.create_future()
        self._waiting.append((item, future))
        if self._task is None:
            self._task = loop.create_task(self._drain(), context=contextvars.Context())
        return future

    async def _drain(self) -> None:
        try:
            while self._waiting:
                batch, self._waiting = self._waiting[:_MOST], self._waiting[_MOST:]
                answers = await self._answer([item for item, _ in batch])
                for (_, future), answer in zip(batch, answers, strict=True):
                    if future.done():
                        continue
                    if isinstance(answer, Exception):
                        future.set_exception(answer)
                    else:
                        future.set_result(answer)
        finally:
            self._task = None

    async def _answer(self, items: list[Item]) -> Sequence[Answer | Exception]:
        run = self._database.read if self._only_reads else self._database.write
        try:
            return await run(lambda connection: self._work(connection, items))
        except Exception as error:
            if len(items) == 1 or isinstance(error, DatabaseUnavailable):
                return [error] * len(items)
        # One caller's bad row must not fail the others.
        return [answer for item in items for answer in await self._answer([item])]
