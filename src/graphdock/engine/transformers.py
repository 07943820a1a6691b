"""Runs the stream transformers that a graph was compiled with, as LangGraph's `astream_events(version="v3")` does.

Only what they let through is recorded. The run is settled from the graph's own parts, which is why that method
will not do: it shows nothing else. Its pieces are imported late, because LangGraph is retiring them, and a graph
that has transformers comes from a release that has them.
"""

import copy
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from graphdock import wire
from graphdock.engine.parts import INTERRUPT, Dispatched, Emit, Parts
from graphdock.wire import Json

# These only build views for a caller in the same process. `create_agent` adds two of them to every agent.
_PASSIVE = (
    "langgraph.stream.transformers",
    "langgraph.prebuilt._tool_call_transformer",
    "langchain.agents._subagent_transformer",
)


def has_transformers(graph: Any) -> bool:
    factories = getattr(graph, "stream_transformers", ())
    return any(getattr(factory, "__module__", None) not in _PASSIVE for factory in factories)


async def transformed(
    graph: Any, input: Any, config: Json, parts: Parts, emit: Emit, **options: Any
) -> AsyncGenerator[str, None]:
    """Gives the graph's parts to `parts`, and yields their modes."""
    from langgraph._internal._config import patch_configurable
    from langgraph._internal._constants import CONFIG_KEY_STREAM_MESSAGES_V2
    from langgraph.pregel.main import _collect_stream_modes
    from langgraph.stream import transformers as own
    from langgraph.stream._convert import convert_to_protocol_event
    from langgraph.stream._mux import StreamMux

    builtin = (
        own.ValuesTransformer,
        own.MessagesTransformer,
        own.LifecycleTransformer,
        own.SubgraphTransformer,
    )
    mux = StreamMux(factories=[*builtin, *graph.stream_transformers], is_async=True)
    mux._events._wire(_Recorder(parts.hand_over(), emit).record)
    # A mode that no transformer asks for is not shown: its author had no reason to redact it.
    modes = _collect_stream_modes(mux)
    options["stream_mode"] = list({*options["stream_mode"], *modes})
    # Transformers get the state as its schema's class, and the run's settling as it is stored.
    graph, typed = copy.copy(graph), getattr(graph, "_output_mapper", None)
    graph._output_mapper = None
    in_blocks = patch_configurable(config, {CONFIG_KEY_STREAM_MESSAGES_V2: True})  # type: ignore[arg-type]
    try:
        async with aclosing(graph.astream(input, in_blocks, version="v2", **options)) as stream:
            async for part in stream:
                mode, data = part["type"], part["data"]
                if isinstance(data, Dispatched):
                    sent = wire.loads(data.data)
                    part |= {"ns": data.namespace, "data": {"name": sent["name"], "payload": sent["data"]}}
                else:
                    parts.take((part["ns"], mode, _with_interrupts(data, part.get("interrupts"))))
                if mode == "values" and isinstance(data, dict):
                    part["data"] = typed(data) if typed else dict(data)
                if mode in modes:
                    await mux.apush(convert_to_protocol_event(part))
                yield mode
        await mux.aclose()
    except BaseException as error:
        await mux.afail(error)
        raise


class _Recorder:
    def __init__(self, shown: Parts, emit: Emit) -> None:
        self._shown = shown
        self._emit = emit
        self._replies: dict[str, str] = {}
        """The id of the message that each model call is streaming."""

    def record(self, event: Any) -> None:
        method, params = event["method"], event["params"]
        namespace, data = tuple(params["namespace"]), params["data"]
        if method.startswith("custom:"):
            self._emit(
                "dispatch", namespace, wire.dumps({"name": method.removeprefix("custom:"), "data": data})
            )
        elif method == "messages" and isinstance(data[0], dict):
            self._block(namespace, *data)
        elif method in self._shown.recorded and not (method == "messages" and data[0] is None):
            self._shown.take((namespace, method, _with_interrupts(data, params.get("interrupts"))))

    def _block(self, namespace: tuple[str, ...], event: Json, metadata: Json) -> None:
        call = metadata["run_id"]
        reply = self._replies.setdefault(call, event.get("id") or f"lc_run--{call}")
        self._emit("blocks", namespace, wire.dumps([event, reply, metadata.get("langgraph_node")]))


def _with_interrupts(values: Any, interrupts: Any) -> Any:
    if not interrupts:
        return values
    return (values if isinstance(values, dict) else wire.plain(values)) | {INTERRUPT: interrupts}
