"""Threads: their records, search and copies."""

import asyncio
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any

from graphdock import wire
from graphdock.auth.authorizer import Authorizer
from graphdock.auth.caller import Caller
from graphdock.auth.scope import EVERYTHING, AllOf, Has, Scope
from graphdock.engine.dispatcher import Dispatcher
from graphdock.engine.resources import Resources
from graphdock.errors import Conflict, Invalid, NotFound, Unreadable
from graphdock.operations.requests import ThreadCreate, ThreadFilter, ThreadSearch, ThreadUpdate, Ttl
from graphdock.operations.rules import check_id, page_of, search_value
from graphdock.records import SECOND, Page, Result, Thread, new_id, now
from graphdock.storage import threads
from graphdock.storage.batcher import Batcher
from graphdock.storage.checkpoints import results
from graphdock.storage.checkpoints.ledger import Ledger
from graphdock.storage.database import Connection
from graphdock.storage.matching import contains
from graphdock.wire import Json

_SCAN = 500


class Threads:
    def __init__(self, resources: Resources, authorizer: Authorizer, dispatcher: Dispatcher) -> None:
        self._resources = resources
        self._database = resources.database
        self._limits = resources.settings.limits
        self._authorizer = authorizer
        self._dispatcher = dispatcher
        self._inserts: Batcher[Thread, bool] = Batcher(self._database, threads.insert_if_absent)

    async def scope(self, caller: Caller, action: str, thread_id: str | None, /, **more: Any) -> Scope:
        return await self._authorizer.authorize(caller, "threads", action, {"thread_id": thread_id, **more})

    def new_record(
        self, caller: Caller, thread_id: str | None, metadata: Json | None, ttl: Ttl | None = None
    ) -> Thread:
        """Every thread starts here."""
        moment = now()
        thread_id = check_id(self._limits, "thread_id", thread_id) if thread_id else new_id()
        return Thread(
            thread_id=thread_id,
            owner=caller.user.identity,
            created_at=moment,
            updated_at=moment,
            state_updated_at=moment,
            metadata=metadata or {},
            **self._expiry(ttl),
        )

    def _expiry(self, ttl: Ttl | None) -> dict[str, Any]:
        default = self._resources.settings.checkpointer.ttl
        minutes = (ttl and ttl.ttl) or (default and default.default_ttl)
        if not minutes:
            if ttl and ttl.strategy:
                raise Invalid(
                    "ttl: a strategy needs `ttl`, in minutes, unless checkpointer.ttl sets a default."
                )
            return {}
        strategy = (ttl and ttl.strategy) or (default.strategy if default else "delete")
        return {
            "ttl_minutes": minutes,
            "ttl_strategy": strategy,
            "expires_at": now() + int(minutes * 60 * SECOND),
        }

    async def authorized_record(self, caller: Caller, request: ThreadCreate) -> Thread:
        """The thread that the caller may create, as the auth handler leaves it. Nothing is stored."""
        value: Json = {
            "thread_id": request.thread_id or new_id(),
            "metadata": request.metadata,
            "if_exists": request.if_exists,
        }
        if request.ttl:
            value["ttl"] = request.ttl.model_dump(exclude_none=True)
        await self._authorizer.authorize(caller, "threads", "create", value)
        ttl = Ttl.model_validate(value["ttl"]) if value.get("ttl") else None
        return self.new_record(caller, request.thread_id or value["thread_id"], value["metadata"], ttl)

    async def create(self, caller: Caller, request: ThreadCreate) -> tuple[Thread, bool]:
        """The thread, and whether it is new. `States.create_thread` also applies `supersteps`."""
        thread = await self.authorized_record(caller, request)
        if await self._inserts.submit(thread):
            return thread, True
        if request.if_exists == "raise":
            raise Conflict(f"Thread {thread.thread_id!r} already exists.")
        return await self.get(caller, thread.thread_id), False

    async def get(self, caller: Caller, thread_id: str, action: str = "read") -> Thread:
        scope = await self.scope(caller, action, thread_id)
        return await self._database.read(lambda connection: threads.get(connection, thread_id, scope))

    async def values(
        self, thread: Thread, keys: Collection[str] | None = None, first: int | None = None
    ) -> Result:
        """The values, interrupts and error of a thread that the caller has fetched.

        Only `keys` are certain, and of their lists only the `first` items.
        """
        if thread.state is None:
            return Result()
        try:
            return await results.unpack(
                Ledger(self._database, thread), self._resources.serde, thread.state, keys, first
            )
        except Unreadable as error:  # one such thread must not fail a whole page
            return Result(error={"error": "Unreadable", "message": str(error)})

    async def update(self, caller: Caller, thread_id: str, request: ThreadUpdate) -> Thread:
        value = {"thread_id": thread_id, "metadata": request.metadata}
        scope = await self._authorizer.authorize(caller, "threads", "update", value)
        metadata: Any = value["metadata"] or {}
        expiry = self._expiry(request.ttl) if request.ttl else {}

        async def update(connection: Connection) -> Thread:
            ttl = expiry
            if ttl and request.ttl and not request.ttl.strategy:
                old = await threads.get(connection, thread_id, scope, lock=True)
                ttl = ttl | {"ttl_strategy": old.ttl_strategy or ttl["ttl_strategy"]}
            return await threads.update(connection, thread_id, scope, metadata, **ttl)

        return await self._database.write(update)

    async def copy(self, caller: Caller, thread_id: str) -> Thread:
        scope = await self.scope(caller, "read", thread_id)
        source = await self._database.read(lambda connection: threads.get(connection, thread_id, scope))
        # While the next handler decides, the id can go to another user's thread.
        scope = replace(scope, owner=source.owner)
        target = await self.authorized_record(caller, ThreadCreate(metadata=dict(source.metadata)))
        return await self._database.write(
            lambda connection: threads.copy(connection, thread_id, scope, target), bulk=True
        )

    async def delete(self, caller: Caller, thread_id: str) -> None:
        if not await self.delete_in_scope([thread_id], await self.scope(caller, "delete", thread_id)):
            raise NotFound("Thread", thread_id)

    async def delete_matching(self, caller: Caller, metadata: Json) -> None:
        """Delete the threads with this metadata that the caller can find, each with the right to delete it."""
        query, _ = await self.authorized_query(caller, ThreadFilter(metadata=metadata))
        kept = 0
        while found := await self._database.read(
            partial(threads.search, query=query, page=Page(_SCAN, kept))
        ):
            by_scope: list[tuple[Scope, list[str]]] = []
            for thread in found:
                scope = await self.scope(caller, "delete", thread.thread_id)
                if not by_scope or by_scope[-1][0] != scope:
                    by_scope.append((scope, []))
                by_scope[-1][1].append(thread.thread_id)
            kept += len(found) - sum([await self.delete_in_scope(ids, scope) for scope, ids in by_scope])

    async def delete_in_scope(self, thread_ids: list[str], scope: Scope) -> int:
        """How many were deleted."""
        deleted: dict[tuple[str, int], Thread] = {}

        async def delete(connection: Connection) -> None:
            nonlocal deleted
            locked = await threads.lock(connection, thread_ids, scope)
            found = {(thread.thread_id, thread.created_at): thread for thread in locked.values()}
            if not connection.repeated:  # by the time of a repeat, a new thread may have taken an id
                deleted = found
            await threads.delete(connection, [found[key] for key in found if key in deleted])

        await self._database.write(delete, bulk=True)
        for thread in deleted.values():
            if thread.active:
                self._resources.hub.announce(thread.thread_id)
                self._dispatcher.announce()
        return len(deleted)

    async def discard_if_unused(self, made: Thread) -> None:
        """Undo the caller's `create`, unless another request has come to rely on the thread."""

        async def discard(connection: Connection) -> None:
            thread = (await threads.lock(connection, [made.thread_id], EVERYTHING)).get(made.thread_id)
            if thread and thread.created_at == made.created_at and threads.is_unused(thread):
                await threads.delete(connection, [thread])

        await self._database.write(discard)

    async def search(self, caller: Caller, request: ThreadSearch) -> list[Thread]:
        page = page_of(self._limits, request.limit, request.offset, request.sort_by, request.sort_order)
        query, unindexed = await self.authorized_query(caller, request)
        if unindexed:
            return (await self._scan(query, unindexed, page, page.offset + page.limit))[page.offset :]
        return await self._database.read(lambda connection: threads.search(connection, query, page))

    async def count(self, caller: Caller, request: ThreadFilter) -> int:
        query, unindexed = await self.authorized_query(caller, request)
        if unindexed:
            return len(await self._scan(query, unindexed, Page(), None))
        return await self._database.read(lambda connection: threads.count(connection, query))

    async def authorized_query(self, caller: Caller, request: ThreadFilter) -> tuple[threads.Query, Json]:
        """What SQL can match, and the part of the `values` filter that it cannot."""
        value: Json = search_value(request) | {"values": request.values or {}}
        scope = await self._authorizer.authorize(caller, "threads", "search", value)
        values = value["values"] or {}
        scalars = (
            {}
            if self._database.blobs.cipher
            else {k: v for k, v in values.items() if results.is_scalar(k, v)}
        )
        ids = None if value["ids"] is None else list(map(str, value["ids"]))
        query = threads.Query(
            scope,
            metadata=value["metadata"],
            scalars=scalars,
            ids=ids,
            status=value["status"],
            text=request.text,
            waiting=request.waiting,
        )
        return query, {key: item for key, item in values.items() if key not in scalars}

    async def scope_of_search(self, caller: Caller) -> Scope:
        """The threads that the caller can find. A handler may narrow a search by its `metadata` and `ids` too."""
        query, _ = await self.authorized_query(caller, ThreadFilter())
        scope = replace(query.scope, thread_ids=None if query.ids is None else tuple(query.ids))
        if not query.metadata:
            return scope
        return replace(scope, filter=AllOf(tuple(filter(None, (scope.filter, Has(query.metadata))))))

    async def _scan(self, query: threads.Query, wanted: Json, order: Page, most: int | None) -> list[Thread]:
        matches: list[Thread] = []
        page = replace(order, limit=_SCAN, offset=0)
        while found := await self._database.read(partial(threads.search, query=query, page=page)):
            for thread in found:
                if contains(wire.plain((await self.values(thread, wanted)).values), wanted):
                    matches.append(thread)
                    if len(matches) == most:
                        return matches
            page = replace(page, after=(getattr(found[-1], page.sort_by), found[-1].thread_id))
            await asyncio.sleep(0)
        return matches
