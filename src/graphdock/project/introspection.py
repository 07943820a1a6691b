"""What a graph says of itself: its context's fields, its schemas, its drawing and its subgraphs."""

import dataclasses
import inspect
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from pydantic import AliasChoices, BaseModel
from typing_extensions import is_typeddict

from graphdock import wire
from graphdock.errors import BadRequest
from graphdock.project.json_schemas import is_record, json_schema
from graphdock.wire import Json


def fit_context(graph: Any, context: Json) -> Json:
    """`context` cut to the fields of the graph's context schema, because a dataclass raises on any other."""
    return _cut(graph.context_schema, context) if graph.context_schema is not None else context


def typed_context(kind: Any, context: Json) -> Any:
    """`context` as an instance of `kind`, made the way LangGraph makes it for a node."""
    if not is_record(kind):
        return context
    return kind(**_cut(kind, context))


def _cut(kind: Any, context: Json) -> Json:
    names = _field_names(kind)
    return (
        dict(context) if names is None else {name: value for name, value in context.items() if name in names}
    )


# Bounded, because a factory may make a new class at each call.
@lru_cache(maxsize=256)
def _field_names(kind: Any) -> frozenset[str] | None:
    """None if any name will do."""
    if is_typeddict(kind):
        return frozenset(kind.__annotations__)
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        if kind.model_config.get("extra") == "allow":
            return None
        names = set(kind.model_fields)
        for field in kind.model_fields.values():
            alias = field.validation_alias
            for choice in alias.choices if isinstance(alias, AliasChoices) else [alias] if alias else []:
                names.add(choice if isinstance(choice, str) else str(choice.path[0]))
        return frozenset(names)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return frozenset(inspect.signature(kind).parameters)
    return None


def schemas(graph: Any) -> Json:
    """The SDK's `GraphSchema`, with the graph's own name as `graph_id`. What cannot be derived is None.

    The schemas are shared: do not change them.
    """
    builder = getattr(graph, "builder", None)
    output = _schema(getattr(builder, "output_schema", None), lambda: graph.get_output_jsonschema())
    context = _schema(getattr(graph, "context_schema", None), lambda: None)
    return {
        "graph_id": getattr(graph, "name", None),
        "input_schema": input_schema(graph),
        "output_schema": output,
        "state_schema": _schema(getattr(builder, "state_schema", None), lambda: output),
        "config_schema": context,
        "context_schema": context,
    }


def input_schema(graph: Any) -> Any:
    kind = getattr(getattr(graph, "builder", None), "input_schema", None)
    return _schema(kind, lambda: graph.get_input_jsonschema())


def _schema(kind: Any, otherwise: Callable[[], Any]) -> Any:
    try:
        return json_schema(kind) if is_record(kind) else wire.plain(otherwise())
    except Exception:
        return None


async def drawing(graph: Any, xray: bool | int = False) -> Json:
    """The nodes and edges, with subgraphs expanded to the depth `xray`."""
    return wire.plain((await drawable(graph, xray)).to_json())  # type: ignore[no-any-return]


async def drawable(graph: Any, xray: bool | int = False) -> Any:
    try:
        return await graph.aget_graph(xray=xray)
    except Exception as error:
        raise BadRequest(f"The graph cannot be drawn: {type(error).__name__}: {error}") from error


async def subgraphs(graph: Any, namespace: str | None = None, recurse: bool = False) -> Json:
    """The schemas of each subgraph, by namespace."""
    return {
        name: schemas(child)
        async for name, child in graph.aget_subgraphs(namespace=namespace, recurse=recurse)
    }
