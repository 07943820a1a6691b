"""The JSON Schema of a user's state or context class. A field that has none allows any value."""

import dataclasses
import inspect
import warnings
from functools import lru_cache
from types import UnionType
from typing import Annotated, Any, NotRequired, Required, Union, get_args, get_origin

from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema
from typing_extensions import ReadOnly, TypedDict, get_type_hints, is_typeddict

from graphdock.wire import Json


class _Lenient(GenerateJsonSchema):
    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Json:
        return {}


def is_record(kind: Any) -> bool:
    """Whether `kind` is a class with named fields."""
    if get_origin(kind) is not None or not isinstance(kind, type):
        return False
    return is_typeddict(kind) or dataclasses.is_dataclass(kind) or issubclass(kind, BaseModel)


# Bounded, because a factory may make a new class at each call.
@lru_cache(maxsize=256)
def json_schema(kind: type) -> Json:
    """The result is shared: do not change it."""
    if (schema := _derived(kind)) is not None:
        return schema
    schema = _derived(_describable(kind, ())) or {"type": "object"}
    for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
        if isinstance(field.default, str | int | float | None) and field.name in schema.get("properties", {}):
            schema["properties"][field.name]["default"] = field.default
    return schema


def _derived(kind: Any) -> Json | None:
    with warnings.catch_warnings(action="ignore"):
        try:
            return TypeAdapter(kind).json_schema(schema_generator=_Lenient)
        except Exception:
            return None


def _describable(kind: Any, above: tuple[type, ...]) -> Any:
    """`kind` without what pydantic refuses: arbitrary classes, and `typing.TypedDict` before 3.12."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Required, NotRequired, ReadOnly):
        return _describable(arguments[0], above)
    if _derived(kind) is not None:
        return kind
    if origin is Annotated:
        return Annotated[(_describable(arguments[0], above), *arguments[1:])]
    if is_record(kind) and kind not in above:
        return _as_typed_dict(kind, (*above, kind))
    if not arguments:
        return Any
    members = tuple(_describable(argument, above) for argument in arguments)
    rebuilt = (Union if origin is UnionType else origin)[members]
    return rebuilt if _derived(rebuilt) is not None else Any


def _as_typed_dict(kind: Any, above: tuple[type, ...]) -> Any:
    try:
        hints = get_type_hints(kind, include_extras=True)
    except NameError:
        hints = dict.fromkeys(kind.__annotations__, Any)
    fields = {}
    for name, hint in hints.items():
        wrapper: Any = Required if _is_required(kind, name, hint) else NotRequired
        fields[name] = wrapper[_describable(hint, above)]
    make: Any = TypedDict
    return make(kind.__name__, fields)


def _is_required(kind: Any, name: str, hint: Any) -> bool:
    if is_typeddict(kind):
        # `__required_keys__` is blind to these markers under `from __future__ import annotations`.
        marker = get_origin(get_args(hint)[0] if get_origin(hint) is Annotated else hint)
        return marker is Required or (marker is not NotRequired and name in kind.__required_keys__)
    parameter = inspect.signature(kind).parameters.get(name)
    return parameter is not None and parameter.default is parameter.empty
