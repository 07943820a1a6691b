"""The project's graphs. All are imported at start-up, so that a broken one stops it."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from types import ModuleType
from typing import Any

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from graphdock.config.settings import Settings
from graphdock.errors import ConfigError, NotFound
from graphdock.project.factories import Access, AnyGraph, Factory, as_graph
from graphdock.project.modules import attribute_of, load_module, prepare_imports
from graphdock.wire import Json


class Graphs:
    def __init__(
        self, sources: Mapping[str, AnyGraph | Factory], descriptions: Mapping[str, str | None] | None = None
    ) -> None:
        self._sources = dict(sources)
        self._descriptions = dict(descriptions or {})
        self.ids = tuple(sources)
        """In the order of the config file."""

    def __contains__(self, graph_id: object) -> bool:
        return graph_id in self._sources

    def is_factory(self, graph_id: str) -> bool:
        return isinstance(self._sources.get(graph_id), Factory)

    def description(self, graph_id: str) -> str | None:
        return self._descriptions.get(graph_id)

    def open(
        self, graph_id: str, *, access: Access, config: Any, context: Json, user: Any, store: Any
    ) -> AbstractAsyncContextManager[AnyGraph]:
        """The graph for one use. It may be shared: copy it before setting anything on it."""
        source = self._sources.get(graph_id)
        if source is None:
            raise NotFound("Graph", graph_id)
        if isinstance(source, Factory):
            return source.open(access, config, context, user, store)
        return nullcontext(source)


def load_graphs(settings: Settings) -> Graphs:
    """Call it outside an event loop: a project's module may use `asyncio.run` as it is imported."""
    prepare_imports(settings)
    sources = {}
    for graph_id, entry in settings.graphs.items():
        key = f"graphs.{graph_id}"
        sources[graph_id] = _source(*load_module(entry.path, settings.root, key=key), key)
    return Graphs(sources, {graph_id: entry.description for graph_id, entry in settings.graphs.items()})


def _source(module: ModuleType, name: str, key: str) -> AnyGraph | Factory:
    try:
        value = attribute_of(module, name, key=key)
    except ConfigError as error:
        raise ConfigError(f"{error}{_graphs_in(module)}") from None
    try:
        graph = as_graph(value)
    except Exception as error:
        raise ConfigError(f"{key}: `{name}` in {module.__file__} does not compile: {error}") from error
    if graph is not None:
        return graph
    if callable(value):
        return Factory(value, key)
    raise ConfigError(
        f"{key}: `{name}` in {module.__file__} is a {type(value).__name__}. Name a compiled graph, a "
        "StateGraph, "
        f"an @entrypoint, or a function that returns one.{_graphs_in(module)}"
    )


def _graphs_in(module: ModuleType) -> str:
    found = [name for name, value in vars(module).items() if isinstance(value, Pregel | StateGraph)]
    return f" Graphs found there: {', '.join(found)}." if found else ""
