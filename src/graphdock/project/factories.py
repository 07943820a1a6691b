"""Graph factories: functions that build a graph from a run's config, its `ServerRuntime`, both or neither."""

import asyncio
import inspect
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    asynccontextmanager,
    contextmanager,
)
from typing import Any, Literal, get_args, get_origin, get_type_hints

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph_sdk.runtime import ServerRuntime, _ExecutionRuntime, _ReadRuntime

from graphdock.config.section import alternatives
from graphdock.errors import BadRequest, ConfigError, GraphdockError
from graphdock.project.introspection import typed_context
from graphdock.wire import Json

Access = Literal["threads.create_run", "threads.read", "threads.update", "assistants.read"]
AnyGraph = Pregel[Any, Any, Any, Any]


def as_graph(value: Any) -> AnyGraph | None:
    if isinstance(value, StateGraph):
        return value.compile()
    return value if isinstance(value, Pregel) else None


class Factory:
    """Each use gets its own call, so no user sees a graph that was built for another.

    The exception is a factory with no parameter that holds no resource, which is called once.
    """

    def __init__(self, function: Callable[..., Any], key: str) -> None:
        self._function = function
        self._key = key
        self._context_type: Any = None
        self._parameters = self._read_signature()
        self._shared: AnyGraph | None = None
        self._first_call = asyncio.Lock()
        self._may_share = not self._parameters

    @asynccontextmanager
    async def open(
        self, access: Access, config: Any, context: Json, user: Any, store: Any
    ) -> AsyncIterator[AnyGraph]:
        async with AsyncExitStack() as resources:
            try:
                graph = await self._graph(resources, self._arguments(access, config, context, user, store))
            except Exception as error:
                # A run reports its own error. Any other caller would get a bare 500.
                if access == "threads.create_run" or isinstance(error, GraphdockError):
                    raise
                raise BadRequest(
                    f"The factory of {self._key} raised {type(error).__name__}: {error}"
                ) from error
            yield graph

    async def _graph(self, resources: AsyncExitStack, arguments: Json) -> AnyGraph:
        if self._may_share and self._shared is None:
            async with self._first_call:
                if self._may_share and self._shared is None:
                    graph = await self._build(resources, arguments)
                    self._shared = graph if self._may_share else None
                    return graph
        return self._shared or await self._build(resources, arguments)

    async def _build(self, resources: AsyncExitStack, arguments: Json) -> AnyGraph:
        positional = [
            arguments.pop(name) for name, (_, by_position) in self._parameters.items() if by_position
        ]
        made = self._function(*positional, **arguments)
        if inspect.isawaitable(made):
            made = await made
        if (graph := as_graph(made)) is None:
            self._may_share = False
            made = await _enter(made, resources)
            graph = as_graph(made)
        if graph is None:
            raise BadRequest(
                f"The factory of {self._key} gave a {type(made).__name__}. It must give a graph."
            )
        return graph

    def _arguments(self, access: Access, config: Any, context: Json, user: Any, store: Any) -> Json:
        def runtime() -> Any:
            if access != "threads.create_run":
                return _ReadRuntime(access_context=access, user=user, store=store)
            typed = typed_context(self._context_type, context)
            return _ExecutionRuntime(access_context=access, user=user, store=store, context=typed)

        return {
            name: runtime() if role == "runtime" else config for name, (role, _) in self._parameters.items()
        }

    def _read_signature(self) -> dict[str, tuple[str, bool]]:
        """For each parameter that we fill: what it gets, and whether only by position."""
        try:
            parameters = inspect.signature(self._function).parameters.values()
        except ValueError:
            raise ConfigError(f"{self._key}: {self._function!r} is not a graph or a graph factory.") from None
        filled: dict[str, tuple[str, bool]] = {}
        for parameter in parameters:
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                continue
            role = self._role_of(parameter)
            if any(role == taken for taken, _ in filled.values()):
                if parameter.default is not parameter.empty:
                    continue
                raise ConfigError(
                    f"{self._key}: the factory has a parameter `{parameter.name}` that the server "
                    "cannot fill. "
                    "A factory takes `config`, `runtime: ServerRuntime`, both or neither."
                )
            if role:
                filled[parameter.name] = role, parameter.kind is parameter.POSITIONAL_ONLY
        return filled

    def _role_of(self, parameter: inspect.Parameter) -> str | None:
        name, written = parameter.name.strip("_"), str(parameter.annotation)
        for kind in alternatives(self._resolved(parameter.annotation)):
            if ServerRuntime in (kind, get_origin(kind)):
                self._context_type = next(iter(get_args(kind)), None)
                return "runtime"
        if "ServerRuntime" in written or name == "runtime":
            return "runtime"
        if "RunnableConfig" in written or name in ("config", "cfg") or parameter.default is parameter.empty:
            return "config"
        return None

    def _resolved(self, annotation: Any) -> Any:
        """One annotation at a time, since another may name what is imported only for type checking."""
        function = inspect.unwrap(getattr(self._function, "func", self._function))
        names = {"ServerRuntime": ServerRuntime, **vars(sys.modules.get(function.__module__, sys))}
        try:
            return get_type_hints(type("Holder", (), {"__annotations__": {"it": annotation}}), names, names)[
                "it"
            ]
        except Exception:
            return None


async def _enter(made: Any, resources: AsyncExitStack) -> Any:
    """What a context manager or a generator gives. It is closed with `resources`."""
    if isinstance(made, AbstractAsyncContextManager):
        return await resources.enter_async_context(made)
    if isinstance(made, AbstractContextManager):
        return resources.enter_context(made)
    if inspect.isasyncgen(made):
        return await resources.enter_async_context(asynccontextmanager(lambda: made)())
    if inspect.isgenerator(made):
        return resources.enter_context(contextmanager(lambda: made)())
    return made
