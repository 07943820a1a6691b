"""Adds what the project says to the API's OpenAPI document: its own routes, and `auth.openapi`."""

from typing import Any

from graphdock import wire
from graphdock.config.auth import Auth
from graphdock.wire import Json

_BEARER = {"securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}}, "security": [{"bearer": []}]}


def with_project(document: Json, custom: Json, auth: Auth) -> Json:
    custom = _renamed(custom, document["components"]["schemas"])
    paths = dict(document["paths"])
    for path, operations in custom.get("paths", {}).items():
        paths[path] = paths.get(path, {}) | operations
    # Without a scheme, the page has no field for a credential.
    given = auth.openapi if "securitySchemes" in auth.openapi or not auth.enabled else _BEARER | auth.openapi
    components = _merged(custom.get("components", {}), {"securitySchemes": given.get("securitySchemes", {})})
    added = {name: given[name] for name in ("security", "paths") if name in given}
    return _merged(document | {"paths": paths}, added | {"components": components})  # type: ignore[no-any-return]


def _renamed(custom: Json, taken: Json) -> Json:
    """`custom` with other names for those of its models that the API has too, such as `Thread`."""
    text = wire.dumps(custom)
    schemas = custom.get("components", {}).get("schemas", {})
    clashes = schemas.keys() & taken.keys()
    for name in clashes:
        text = text.replace(f'/schemas/{name}"'.encode(), f'/schemas/app.{name}"'.encode())
    renamed: Json = wire.loads(text)
    for name in clashes:
        renamed["components"]["schemas"][f"app.{name}"] = renamed["components"]["schemas"].pop(name)
    return renamed


def _merged(base: Any, over: Any) -> Any:
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {name: _merged(base.get(name), value) for name, value in over.items()}
    return over
