"""`/store`."""

from datetime import datetime
from typing import NotRequired

from langgraph.store.base import Item
from typing_extensions import TypedDict

from graphdock.operations.store import ItemAddress, ItemPut, ItemSearch, NamespaceSearch
from graphdock.web import responses
from graphdock.web.call import Call, Query, validated
from graphdock.web.responses import Response
from graphdock.web.routing import Routes
from graphdock.wire import Json

routes = Routes("store")


class StoreItem(TypedDict):
    namespace: list[str]
    key: str
    value: Json
    created_at: datetime
    updated_at: datetime
    score: NotRequired[float | None]


class StoreItems(TypedDict):
    items: list[StoreItem]


class Namespaces(TypedDict):
    namespaces: list[list[str]]


class ItemQuery(Query):
    namespace: str = ""
    """Its labels, joined with dots."""
    key: str | None = None
    refresh_ttl: bool | None = None

    def address(self) -> ItemAddress:
        labels = self.namespace.split(".") if self.namespace else []
        return validated(ItemAddress.model_validate, {"namespace": labels, "key": self.key})


def _view(item: Item) -> Json:
    times = {
        name: getattr(item, name).isoformat(timespec="microseconds") for name in ("created_at", "updated_at")
    }
    return item.dict() | times


@routes.put("/store/items", status=204)
async def put_item(call: Call, body: ItemPut) -> Response:
    """Replaces the whole value."""
    await call.ops.store.put(call.caller, body)
    return responses.no_content()


@routes.get("/store/items", returns=StoreItem | None)
async def get_item(call: Call, query: ItemQuery) -> Json | None:
    """A missing item is `null`."""
    item = await call.ops.store.get(call.caller, query.address(), query.refresh_ttl)
    return _view(item) if item else None


@routes.delete("/store/items", status=204)
async def delete_item(call: Call, query: ItemQuery) -> Response:
    """`namespace` and `key` come in a JSON body, or else in the query."""
    body = await call.json()
    address = query.address() if query.key and not body else validated(ItemAddress.model_validate, body)
    await call.ops.store.delete(call.caller, address)
    return responses.no_content()


@routes.post("/store/items/search", returns=StoreItems)
async def search_items(call: Call, body: ItemSearch) -> Json:
    """The newest first, or with `query` the most similar."""
    return {"items": [_view(item) for item in await call.ops.store.search(call.caller, body)]}


@routes.post("/store/namespaces", returns=Namespaces)
async def list_namespaces(call: Call, body: NamespaceSearch) -> Json:
    """In `prefix` and `suffix`, `*` is any one label."""
    return {"namespaces": await call.ops.store.namespaces(call.caller, body)}
