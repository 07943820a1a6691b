"""The store, for callers over HTTP. Replies show stored namespaces, which may have the caller's prefix."""

from typing import Annotated, Any, Literal

from langgraph.store.base import (
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    SearchItem,
    SearchOp,
)
from pydantic import Field

from graphdock.auth.authorizer import Authorizer
from graphdock.auth.caller import Caller
from graphdock.auth.namespaces import Namespace
from graphdock.engine.resources import Resources
from graphdock.errors import Invalid
from graphdock.operations.requests import Limit, Offset, Request
from graphdock.operations.rules import page_of
from graphdock.wire import Json


class ItemAddress(Request):
    namespace: list[str]
    key: str


class ItemPut(ItemAddress):
    namespace: Annotated[list[str], Field(min_length=1)]
    value: Json
    index: Literal[False] | list[str] | None = None
    """The paths to embed in place of `store.index.fields`; false for none."""
    ttl: Annotated[float, Field(gt=0)] | None = None
    """Minutes."""


class ItemSearch(Request):
    namespace_prefix: list[str] = []
    filter: Json | None = None
    query: str | None = None
    limit: Limit = 10
    offset: Offset = 0
    refresh_ttl: bool | None = None


class NamespaceSearch(Request):
    prefix: list[str] = []
    suffix: list[str] = []
    max_depth: Limit | None = None
    limit: Limit = 100
    offset: Offset = 0


class Store:
    def __init__(self, resources: Resources, authorizer: Authorizer) -> None:
        self._store = resources.store
        self._options = resources.settings.store
        self._limits = resources.settings.limits
        self._authorizer = authorizer

    async def put(self, caller: Caller, request: ItemPut) -> None:
        namespace, value = await self._authorize(caller, "put", request, request.namespace)
        ttl = value["ttl"] or self._options.ttl.default_ttl
        await self._do(PutOp(namespace, value["key"], value["value"], value["index"], ttl))

    async def get(self, caller: Caller, request: ItemAddress, refresh_ttl: bool | None = None) -> Item | None:
        namespace, value = await self._authorize(caller, "get", request, request.namespace)
        item: Item | None = await self._do(GetOp(namespace, value["key"], self._refreshes(refresh_ttl)))
        return item

    async def delete(self, caller: Caller, request: ItemAddress) -> None:
        namespace, value = await self._authorize(caller, "delete", request, request.namespace)
        await self._do(PutOp(namespace, value["key"], None))

    async def search(self, caller: Caller, request: ItemSearch) -> list[SearchItem]:
        page_of(self._limits, request.limit)
        prefix, value = await self._authorize(caller, "search", request, request.namespace_prefix)
        if value["query"] and not self._options.index:
            raise Invalid("query: semantic search is off. store.index in the config file turns it on.")
        options = {name: value[name] for name in ("filter", "limit", "offset", "query")}
        found: list[SearchItem] = await self._do(
            SearchOp(prefix, **options, refresh_ttl=self._refreshes(request.refresh_ttl))
        )
        return found

    async def namespaces(self, caller: Caller, request: NamespaceSearch) -> list[Namespace]:
        page_of(self._limits, request.limit)
        prefix, value = await self._authorize(caller, "list_namespaces", request, request.prefix)
        conditions = (
            MatchCondition("prefix", prefix),
            MatchCondition("suffix", tuple(value["suffix"] or ())),
        )
        found: list[Namespace] = await self._do(
            ListNamespacesOp(conditions, value["max_depth"], value["limit"], value["offset"])
        )
        return found

    async def _authorize(
        self, caller: Caller, action: str, request: Request, namespace: list[str]
    ) -> tuple[Namespace, Json]:
        """The stored namespace, and the request's fields as the auth handler leaves them."""
        value = vars(request) | {"namespace": namespace}
        return await self._authorizer.store_namespace(caller, action, value), value

    def _refreshes(self, asked: bool | None) -> bool:
        return self._options.ttl.refresh_on_read if asked is None else asked

    async def _do(self, op: Op) -> Any:
        return (await self._store.abatch([op]))[0]
