"""The table of routes. A handler's signature says what it takes: `call`, a `body` model, a `query` model, path parts.

It returns a `Response` or any other ASGI app, or a value to send as JSON.
"""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, get_type_hints

from pydantic import TypeAdapter

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])

EVENT_STREAM: Any = object()
"""For `returns`."""


@dataclass
class Route:
    method: str
    """An HTTP method, or `WEBSOCKET`."""
    path: str
    """A part may be `{name}`. The last may be `{name:path}`, which takes the rest."""
    handler: Callable[..., Awaitable[Any]]
    group: str
    """`http.disable_<group>` removes the route. It is also its heading in the API docs."""
    public: bool = False
    """It needs no credential."""
    returns: Any = None
    """The type of a successful reply, for the API docs."""
    status: int = 200
    documented: bool = True

    @cached_property
    def parameters(self) -> list[str]:
        return [part[1:-1].removesuffix(":path") for part in self.path.split("/") if part.startswith("{")]

    @cached_property
    def types(self) -> dict[str, Any]:
        return get_type_hints(self.handler, include_extras=True)

    @cached_property
    def body(self) -> TypeAdapter[Any] | None:
        return TypeAdapter(self.types["body"]) if "body" in self.types else None


class Routes:
    """The routes of one module."""

    def __init__(self, group: str, **defaults: Any) -> None:
        self._defaults: dict[str, Any] = defaults | {"group": group}
        self._routes: list[Route] = []

    def __iter__(self) -> Iterator[Route]:
        return iter(self._routes)

    def add(self, method: str, path: str, **options: Any) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self._routes.append(Route(method, path, handler, **self._defaults | options))
            return handler

        return register

    def get(self, path: str, **options: Any) -> Callable[[Handler], Handler]:
        return self.add("GET", path, **options)

    def post(self, path: str, **options: Any) -> Callable[[Handler], Handler]:
        return self.add("POST", path, **options)

    def put(self, path: str, **options: Any) -> Callable[[Handler], Handler]:
        return self.add("PUT", path, **options)

    def patch(self, path: str, **options: Any) -> Callable[[Handler], Handler]:
        return self.add("PATCH", path, **options)

    def delete(self, path: str, **options: Any) -> Callable[[Handler], Handler]:
        return self.add("DELETE", path, **options)


@dataclass(slots=True)
class _Node:
    children: dict[str, "_Node"] = field(default_factory=dict)
    routes: dict[str, Route] = field(default_factory=dict)


_ANY, _REST = "/any", "/rest"


class Router:
    """Finds a route in as many steps as its path has parts. A literal part beats a variable one."""

    def __init__(self, routes: Iterable[Route]) -> None:
        self.routes = list(routes)
        self._root = _Node()
        for route in self.routes:
            node = self._root
            for part in filter(None, route.path.split("/")):
                key = _REST if part.endswith(":path}") else _ANY if part.startswith("{") else part
                node = node.children.setdefault(key, _Node())
            node.routes.setdefault(route.method, route)

    def match(self, method: str, parts: Sequence[str]) -> tuple[Route, list[str]] | set[str]:
        """The route and its path's values, or else the methods that the path does have."""
        allowed: set[str] = set()
        branches: list[tuple[_Node, int, list[str]]] = [(self._root, 0, [])]
        while branches:
            node, depth, values = branches.pop()
            if depth == len(parts):
                if route := node.routes.get(method):
                    return route, values
                allowed.update(node.routes)
                continue
            part, children = parts[depth], node.children
            if _REST in children:
                branches.append((children[_REST], len(parts), [*values, "/".join(parts[depth:])]))
            if _ANY in children:
                branches.append((children[_ANY], depth + 1, [*values, part]))
            if part in children and "/" not in part:
                branches.append((children[part], depth + 1, values))
        return allowed
