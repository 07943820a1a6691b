"""The project's own app, `http.app`, and what its routes are."""

import re
from dataclasses import dataclass
from typing import Any

from fastapi import FastAPI, routing
from starlette.applications import Starlette
from starlette.routing import Mount, WebSocketRoute

from graphdock.config.settings import Settings
from graphdock.errors import ConfigError
from graphdock.project.modules import load_object


@dataclass(frozen=True, slots=True)
class CustomRoute:
    path: str
    pattern: re.Pattern[str]
    methods: frozenset[str] | None
    """`WEBSOCKET` counts as one. None takes any."""
    dependencies: tuple[Any, ...]

    @property
    def catches_all(self) -> bool:
        return self.path.startswith("/{")

    def matches(self, method: str, path: str) -> bool:
        return (self.methods is None or method in self.methods) and self.pattern.match(path) is not None

    def __str__(self) -> str:
        return f"{'|'.join(sorted((self.methods or {'*'}) - {'HEAD'}) or ['HEAD'])} {self.path}"


def load_app(spec: str, settings: Settings) -> Starlette:
    app = load_object(spec, settings.root, key="http.app")
    if not isinstance(app, Starlette):
        raise ConfigError(f"http.app: {spec} is a {type(app).__name__}, not a FastAPI or Starlette app.")
    return app


def docs_paths(app: Starlette) -> set[str]:
    """The pages that FastAPI adds by itself."""
    if not isinstance(app, FastAPI) or not app.openapi_url:
        return set()
    oauth_url = app.docs_url and app.swagger_ui_oauth2_redirect_url
    return {path for path in (app.openapi_url, app.docs_url, app.redoc_url, oauth_url) if path}


def routes_of(app: Starlette) -> list[CustomRoute]:
    """Those that the project wrote, from nested routers too. A mount is one route."""
    # Older releases of FastAPI lack this function, and flatten included routers themselves.
    flatten: Any = getattr(routing, "iter_route_contexts", iter)
    found, generated = [], docs_paths(app)
    for route in flatten(app.routes):
        original, path = getattr(route, "original_route", route), getattr(route, "path", None)
        if path is None or (path in generated and not hasattr(route, "dependant")):
            continue
        methods = {"WEBSOCKET"} if isinstance(original, WebSocketRoute) else getattr(route, "methods", None)
        found.append(
            CustomRoute(
                f"{path}/{{path}}" if isinstance(original, Mount) else path,
                route.path_regex,
                frozenset(methods) if methods else None,
                tuple(_calls_in(getattr(route, "dependant", None))),
            )
        )
    return found


def _calls_in(dependant: Any) -> list[Any]:
    if dependant is None:
        return []
    return [dependant.call, *(call for inner in dependant.dependencies for call in _calls_in(inner))]
