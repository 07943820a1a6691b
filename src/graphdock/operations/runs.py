"""Runs: starting, finding, stopping and following them. Every protocol and every cron starts its runs here."""

import asyncio
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from itertools import groupby, starmap
from typing import Any

from graphdock.auth.authorizer import Authorizer
from graphdock.auth.caller import Caller
from graphdock.auth.scope import EVERYTHING, Scope
from graphdock.engine.dispatcher import Dispatcher
from graphdock.engine.resources import Resources
from graphdock.errors import NotFound, Refused
from graphdock.operations.assistants import Assistants
from graphdock.operations.requests import RunRequest
from graphdock.operations.rules import page_of
from graphdock.operations.run_drafts import RunDrafts
from graphdock.operations.threads import Threads
from graphdock.operations.webhook_policy import WebhookPolicy
from graphdock.records import (
    UNFINISHED,
    Cancel,
    Event,
    Result,
    Run,
    RunStatus,
    Thread,
)
from graphdock.storage import queue, runs, threads
from graphdock.storage.admission import NewRun, ThreadNotFound
from graphdock.storage.checkpoints import results
from graphdock.storage.checkpoints.ledger import Ledger
from graphdock.storage.database import Connection, Work
from graphdock.wire import Json

_CANCEL_AT_ONCE = 100


class Runs:
    def __init__(
        self,
        resources: Resources,
        authorizer: Authorizer,
        dispatcher: Dispatcher,
        threads: Threads,
        assistants: Assistants,
    ) -> None:
        self._resources = resources
        self._database = resources.database
        self._hub = resources.hub
        self._authorizer = authorizer
        self._dispatcher = dispatcher
        self._threads = threads
        self.webhooks = WebhookPolicy(
            resources.settings.webhooks.url, off=resources.settings.http.disable_webhooks
        )
        self._drafts = RunDrafts(resources, authorizer, threads, assistants, self.webhooks)

    async def create(
        self,
        caller: Caller,
        thread_id: str | None,
        request: RunRequest,
        *,
        modes: Sequence[str] | None = None,
        whole_state: bool = False,
        run_id: str | None = None,
        stamps: Json | None = None,
        condition: Work[None] | None = None,
    ) -> Run:
        """Store a run; once this returns, it will be executed. With no thread, the run gets one of its own.

        `modes` replaces the request's `stream_mode`. It may name `dispatch`, and empty it records no state events.
        `stamps` is metadata for the run and for a thread made for it. For `condition`, see `NewRun`.
        """
        new, draft, request = await self._drafts.authorize(
            caller, thread_id, request, modes, whole_state, run_id, stamps
        )
        new.condition = condition
        if thread_id:
            try:
                return await self._dispatcher.submit(new)
            except ThreadNotFound:
                if request.if_not_exists == "reject":
                    raise
        return await self._dispatcher.submit(await self._drafts.with_thread(caller, new, draft, request))

    async def create_batch(
        self, caller: Caller, requests: Sequence[tuple[str | None, RunRequest]]
    ) -> list[Run]:
        """All of the runs are stored or none, so a refused batch can be sent again."""
        page_of(self._resources.settings.limits, len(requests))

        async def prepare(thread_id: str | None, given: RunRequest) -> NewRun:
            new, draft, request = await self._drafts.authorize(caller, thread_id, given)
            with suppress(NotFound):
                if thread_id and (
                    request.if_not_exists == "reject" or await self._threads.get(caller, thread_id)
                ):
                    return new
            return await self._drafts.with_thread(caller, new, draft, request)

        return await self._dispatcher.submit_all(await asyncio.gather(*starmap(prepare, requests)))

    async def get(
        self,
        caller: Caller,
        thread_id: str | None,
        run_id: str,
        *,
        or_gone: bool = False,
        action: str = "read",
    ) -> Run:
        """`or_gone` also finds a stateless run that has ended, for as long as its events are kept."""
        home = thread_id or await self._database.read(lambda c: runs.thread_of(c, run_id))
        scope = await self._threads.scope(caller, action, home, run_id=run_id)
        return await self._database.read(lambda c: runs.get(c, home, run_id, scope, or_gone=or_gone))

    async def annotate(self, caller: Caller, thread_id: str, run_id: str, notes: Json) -> None:
        """Add to the run's metadata."""
        scope = await self._threads.scope(caller, "update", thread_id, run_id=run_id)
        await self._database.write(lambda c: runs.annotate(c, thread_id, run_id, scope, notes))

    async def of_thread(
        self,
        caller: Caller,
        thread_id: str,
        *,
        status: RunStatus | None = None,
        limit: int = 10,
        offset: int = 0,
    ) -> list[Run]:
        """Newest first."""
        page = page_of(self._resources.settings.limits, limit, offset)
        scope = await self._threads.scope(
            caller, "search", thread_id, metadata={}, limit=limit, offset=offset
        )
        # A handler may narrow a search by its `metadata` alone, and return no filter.
        if self._authorizer.enabled:
            await self._threads.get(caller, thread_id)
        return await self._database.read(lambda c: runs.of_thread(c, thread_id, scope, status, page))

    async def delete(self, caller: Caller, thread_id: str, run_id: str, *, force: bool = False) -> None:
        scope = await self._threads.scope(caller, "delete", thread_id, run_id=run_id)
        if force and await self._cancel([thread_id], scope, "interrupt", [run_id]):
            await self._settled(thread_id, run_id)
        await self._database.write(lambda c: runs.delete_if_finished(c, thread_id, run_id, scope))

    async def cancel(
        self, caller: Caller, thread_id: str, run_id: str, action: Cancel = "interrupt", *, wait: bool = False
    ) -> Run:
        """The run as it then stands. A finished run cannot be cancelled, and is not found."""
        scope = await self._threads.scope(caller, "update", thread_id, action=action)
        run = await self._database.read(lambda connection: runs.get(connection, thread_id, run_id, scope))
        if not await self._cancel([thread_id], scope, action, [run_id]):
            raise NotFound("Unfinished run", run_id)
        if wait:
            await self._settled(thread_id, run_id)
        return await self._current(run) or replace(run, status="interrupted", cancel=action)

    async def cancel_many(
        self,
        caller: Caller,
        action: Cancel,
        *,
        thread_id: str | None = None,
        run_ids: Collection[str] | None = None,
        statuses: Sequence[str] = UNFINISHED,
    ) -> None:
        scope = await self._threads.scope(caller, "update", thread_id, action=action)
        if thread_id:
            await self._database.read(lambda connection: threads.get(connection, thread_id, scope))
            await self._cancel([thread_id], scope, action, run_ids, statuses)
            return
        ids = await self._database.read(lambda c: runs.threads_with_runs(c, scope, statuses))
        for start in range(0, len(ids), _CANCEL_AT_ONCE):
            allowed: dict[str, Scope] = {}
            for id_ in ids[start : start + _CANCEL_AT_ONCE]:
                with suppress(Refused):  # a handler may decide by the id, which it was not given above
                    allowed[id_] = await self._threads.scope(caller, "update", id_, action=action)
            for shared, group in groupby(allowed, allowed.__getitem__):
                await self._cancel(list(group), shared, action, run_ids, statuses)

    async def abandon(self, run: Run) -> None:
        """Cancel a run whose client has left. The client must have started it, or fetched it for `update`."""
        await self._cancel([run.thread_id], EVERYTHING, "interrupt", [run.run_id])

    async def _cancel(
        self,
        thread_ids: list[str],
        scope: Scope,
        action: Cancel,
        run_ids: Collection[str] | None,
        statuses: Collection[str] = UNFINISHED,
    ) -> bool:
        async def cancel(connection: Connection) -> bool:
            locked = await threads.lock(connection, thread_ids, scope)
            stopped: list[str] = []
            for thread in locked.values():
                unfinished = thread.active
                stopped += await queue.cancel(connection, thread, action, run_ids, statuses)
                if thread.active < unfinished:  # runs were dropped before they had started
                    await runs.restore_graph_of(connection, thread.thread_id)
            return bool(stopped) or (connection.repeated and bool(locked))

        if stopped := await self._database.write(cancel):
            self._dispatcher.announce()
            for thread_id in thread_ids:
                self._hub.announce(thread_id)
        return stopped

    # The rest take a run or thread that the caller has started or fetched, and so is authorized for.

    def events(self, run: Run, after: int = -1) -> AsyncGenerator[list[Event], None]:
        """The run's events after a position, in batches, up to its `end`. An empty batch asks for a keep-alive."""
        return self._hub.follow(run.thread_id, run.run_id, after)

    def thread_events(self, thread: Thread, after: int = -1) -> AsyncGenerator[list[Event], None]:
        """As `events`, for all of a thread's runs and state updates.

        They end only in `NotFound`, once the thread has been deleted and another has used its id.
        """
        return self._hub.follow(thread.thread_id, None, after, thread.created_at)

    async def result(self, run: Run) -> AsyncGenerator[Result | None, None]:
        """None for each keep-alive that is due, then the run's output."""
        if run.status in UNFINISHED:
            async with aclosing(self._hub.until_settled(run.thread_id, run.run_id)) as waiting:
                async for result in waiting:
                    yield result
                    if result:
                        return
            if not (ended := await self._current(run)):
                yield Result(
                    error={
                        "error": "RunRemoved",
                        "message": "The run was rolled back, or its thread deleted.",
                    }
                )
                return
            run = ended
        yield await self.output(run)

    async def outputs(self, of_thread: Sequence[Run]) -> dict[str, Result]:
        """By run id, for those of one thread's runs that stored one. They share objects: do not change them."""
        if not (blobs := {run.run_id: run.output for run in of_thread if run.output}):
            return {}
        found = await results.unpack_each(self._ledger(of_thread[0]), self._resources.serde, blobs.values())
        return dict(zip(blobs, found, strict=True))

    async def output(self, run: Run, keys: Collection[str] | None = None) -> Result:
        """What a finished run left, of which only `keys` are certain.

        One that was cancelled before it started shows its thread's values.
        """
        if run.output is not None:
            return await results.unpack(self._ledger(run), self._resources.serde, run.output, keys)
        ending: Any = "cancelled" if run.status == "interrupted" else None
        if run.status in UNFINISHED or run.spec.temporary:
            return Result(ending=ending)
        thread = await self._database.read(
            lambda connection: threads.get(connection, run.thread_id, EVERYTHING)
        )
        return Result((await self._threads.values(thread, keys)).values, ending=ending)

    def _ledger(self, run: Run) -> Ledger:
        return Ledger(self._database, Thread(run.thread_id, run.owner, 0, 0, 0))

    async def _settled(self, thread_id: str, run_id: str) -> None:
        async for _ in self._hub.until_settled(thread_id, run_id):
            pass

    async def _current(self, run: Run) -> Run | None:
        try:
            return await self._database.read(
                lambda c: runs.get(c, run.thread_id, run.run_id, EVERYTHING, or_gone=True)
            )
        except NotFound:
            return None
