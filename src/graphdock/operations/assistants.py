"""Assistants: a graph with settings, in versions."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from graphdock.auth.authorizer import Authorizer
from graphdock.auth.caller import Caller
from graphdock.auth.scope import EVERYTHING, Scope
from graphdock.engine.resources import Resources
from graphdock.engine.run_config import config_for
from graphdock.errors import Conflict, NotFound
from graphdock.operations.requests import AssistantCreate, AssistantFilter, AssistantSearch, AssistantUpdate
from graphdock.operations.rules import check_id, mirrored, page_of, search_value
from graphdock.operations.threads import Threads
from graphdock.project import introspection
from graphdock.records import Assistant, default_assistant_id, new_id, now
from graphdock.storage import assistants
from graphdock.storage.database import Connection
from graphdock.wire import Json


class Assistants:
    def __init__(self, resources: Resources, authorizer: Authorizer, threads: Threads) -> None:
        self._resources = resources
        self._database = resources.database
        self._graphs = resources.graphs
        self._limits = resources.settings.limits
        self._authorizer = authorizer
        self._threads = threads
        self._default_ids = {default_assistant_id(graph_id) for graph_id in resources.graphs.ids}

    async def register_defaults(self) -> None:
        """The server's own act at start-up."""
        moment, graphs = now(), self._graphs
        defaults = [
            Assistant(
                assistant_id=default_assistant_id(id_),
                owner=None,
                version=1,
                graph_id=id_,
                name=id_,
                description=graphs.description(id_),
                created_at=moment - n,
                updated_at=moment,
                metadata={"created_by": "system"},
                config={},
                context={},
            )
            for n, id_ in enumerate(graphs.ids)
        ]
        await self._database.write(partial(assistants.register_defaults, defaults=defaults))

    def resolve(self, assistant_or_graph_id: str) -> str:
        return (
            default_assistant_id(assistant_or_graph_id)
            if assistant_or_graph_id in self._graphs
            else assistant_or_graph_id
        )

    async def scope_for_use(self, caller: Caller, assistant_id: str) -> Scope:
        """Anyone may use a default assistant. Using any other is reading it."""
        return (
            EVERYTHING
            if assistant_id in self._default_ids
            else await self._scope(caller, "read", assistant_id)
        )

    async def get_for_use(self, caller: Caller, assistant_or_graph_id: str) -> Assistant:
        assistant_id = self.resolve(assistant_or_graph_id)
        return await self._get(assistant_id, await self.scope_for_use(caller, assistant_id))

    async def get(self, caller: Caller, assistant_or_graph_id: str) -> Assistant:
        assistant_id = self.resolve(assistant_or_graph_id)
        return await self._get(assistant_id, await self._scope(caller, "read", assistant_id))

    async def create(self, caller: Caller, request: AssistantCreate) -> Assistant:
        assistant_id = check_id(self._limits, "assistant_id", request.assistant_id or new_id())
        config, context = mirrored(request.config, request.context)
        value: Json = dict(request) | {"assistant_id": assistant_id, "config": config, "context": context}
        await self._authorizer.authorize(caller, "assistants", "create", value)
        self._require_graph(request.graph_id)
        moment = now()
        assistant = Assistant(
            assistant_id=assistant_id,
            owner=caller.user.identity,
            version=1,
            graph_id=request.graph_id,
            name=request.name or "Untitled",
            description=request.description,
            created_at=moment,
            updated_at=moment,
            metadata=value["metadata"] or {},
            config=value["config"] or {},
            context=value["context"] or {},
        )
        if assistant_id not in self._graphs and await self._database.write(
            partial(assistants.insert_if_absent, assistant=assistant)
        ):
            return assistant
        if request.if_exists == "raise":
            raise Conflict(f"Assistant {assistant_id!r} already exists.")
        return await self.get(caller, assistant_id)

    async def update(self, caller: Caller, assistant_id: str, request: AssistantUpdate) -> Assistant:
        assistant_id = self.resolve(assistant_id)
        config, context = mirrored(request.config, request.context)
        value: Json = dict(request) | {"assistant_id": assistant_id, "config": config, "context": context}
        scope = await self._authorizer.authorize(caller, "assistants", "update", value)
        if request.graph_id:
            self._require_graph(request.graph_id)

        def change(old: Assistant) -> Assistant:
            fields = {
                name: value[name] for name in ("graph_id", "name", "description") if value[name] is not None
            }
            if request.config is not None:
                fields |= {"config": value["config"], "context": value["context"]}
            elif request.context is not None:
                kept = {name: item for name, item in old.config.items() if name != "configurable"}
                fields |= {"config": kept | value["config"], "context": value["context"]}
            return replace(old, metadata=old.metadata | (value["metadata"] or {}), **fields)

        return await self._database.write(
            partial(assistants.add_version, assistant_id=assistant_id, scope=scope, at=now(), change=change)
        )

    async def set_latest(self, caller: Caller, assistant_id: str, version: int) -> Assistant:
        assistant_id = self.resolve(assistant_id)
        scope = await self._scope(caller, "update", assistant_id, version=version)
        return await self._database.write(lambda c: assistants.set_latest(c, assistant_id, scope, version))

    async def versions(
        self, caller: Caller, assistant_id: str, metadata: Json | None, limit: int, offset: int
    ) -> list[Assistant]:
        assistant_id, page = self.resolve(assistant_id), page_of(self._limits, limit, offset, "version")
        scope = await self._scope(caller, "read", assistant_id)
        return await self._database.read(
            lambda c: assistants.versions(c, assistant_id, scope, metadata, page)
        )

    async def delete(self, caller: Caller, assistant_id: str, *, delete_threads: bool = False) -> None:
        assistant_id = self.resolve(assistant_id)
        scope = await self._scope(caller, "delete", assistant_id)

        async def check(connection: Connection) -> None:
            await assistants.get(connection, assistant_id, scope, lock=True)
            if assistant_id in self._default_ids:
                raise Conflict(
                    "A graph's default assistant cannot be deleted. Remove the graph from the config file."
                )

        async def delete(connection: Connection) -> None:
            if not connection.repeated or await assistants.get_many(connection, [assistant_id]):
                await check(connection)
                await assistants.delete(connection, assistant_id)

        if delete_threads:
            await self._database.write(check)
            await self._threads.delete_matching(caller, {"assistant_id": assistant_id})
        await self._database.write(delete)

    async def search(self, caller: Caller, request: AssistantSearch) -> tuple[list[Assistant], bool]:
        """A page, and whether another follows."""
        page = page_of(self._limits, request.limit, request.offset, request.sort_by, request.sort_order)
        query, one_more = await self._query(caller, request), replace(page, limit=page.limit + 1)
        found = await self._database.read(lambda connection: assistants.search(connection, query, one_more))
        return found[: page.limit], len(found) > page.limit

    async def visible(self, caller: Caller, words: Sequence[str] = ()) -> list[Assistant]:
        """All that a search would find, oldest first. Those without `words` in their name may be left out."""
        query = await self._query(caller, AssistantFilter())
        return await self._database.read(lambda connection: assistants.oldest_first(connection, query, words))

    async def count(self, caller: Caller, request: AssistantFilter) -> int:
        return await self._database.read(partial(assistants.count, query=await self._query(caller, request)))

    @asynccontextmanager
    async def graph_of(self, caller: Caller, assistant: Assistant) -> AsyncIterator[Any]:
        """The graph of an assistant that the caller has fetched, for looking at."""
        ids = {"graph_id": assistant.graph_id, "assistant_id": assistant.assistant_id}
        async with self._graphs.open(
            assistant.graph_id,
            access="assistants.read",
            config=config_for(caller, assistant.config, ids),
            context=assistant.context,
            user=caller.user if caller.signed_in else None,
            store=self._resources.store,
        ) as graph:
            yield graph

    async def schemas(self, caller: Caller, assistant_id: str) -> Json:
        assistant = await self.get_for_use(caller, assistant_id)
        async with self.graph_of(caller, assistant) as graph:
            return introspection.schemas(graph) | {"graph_id": assistant.graph_id}

    async def drawing(self, caller: Caller, assistant_id: str, xray: bool | int = False) -> Json:
        async with self.graph_of(caller, await self.get_for_use(caller, assistant_id)) as graph:
            return await introspection.drawing(graph, xray)

    async def subgraphs(
        self, caller: Caller, assistant_id: str, namespace: str | None, recurse: bool
    ) -> Json:
        async with self.graph_of(caller, await self.get_for_use(caller, assistant_id)) as graph:
            return await introspection.subgraphs(graph, namespace, recurse)

    async def _get(self, assistant_id: str, scope: Scope) -> Assistant:
        return await self._database.read(lambda connection: assistants.get(connection, assistant_id, scope))

    async def _scope(self, caller: Caller, action: str, assistant_id: str, **more: Any) -> Scope:
        return await self._authorizer.authorize(
            caller, "assistants", action, {"assistant_id": assistant_id, **more}
        )

    async def _query(self, caller: Caller, request: AssistantFilter) -> assistants.Query:
        value = search_value(request)
        scope = await self._authorizer.authorize(caller, "assistants", "search", value)
        return assistants.Query(
            scope,
            graph_ids=list(self._graphs.ids),
            metadata=value["metadata"],
            graph_id=value["graph_id"],
            name=value["name"],
            description=value["description"],
        )

    def _require_graph(self, graph_id: str) -> None:
        if graph_id not in self._graphs:
            raise NotFound("Graph", graph_id)
