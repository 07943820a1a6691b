"""A span for each attempt at a run, with OpenInference's spans of its nodes, models and tools below it.

Every span that starts within an attempt, the project's own too, leaves with the run's ids and without its secrets.
No other span leaves.
"""

import json
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from importlib.metadata import version
from typing import Any
from weakref import WeakValueDictionary

from langchain_core.tracers.context import register_configure_hook
from openinference.instrumentation import OITracer, TraceConfig
from openinference.instrumentation.langchain import LangChainInstrumentor
from openinference.instrumentation.langchain._tracer import OpenInferenceTracer
from opentelemetry import context, trace
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import Event, ReadableSpan, Span, SpanLimits, SpanProcessor, TracerProvider
from opentelemetry.trace import Status, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from graphdock import wire
from graphdock.config.observability import Traces
from graphdock.records import Run
from graphdock.telemetry.destinations import Destinations
from graphdock.telemetry.ending import End
from graphdock.telemetry.export import Export
from graphdock.telemetry.secrets import secrets_of
from graphdock.wire import Json

Public = Callable[[Json], Json]
"""A mapping without its credential-like keys."""

_MOST_ATTRIBUTES = 10_000
"""A model's span has several for each message. At the standard 128, a long chat would lose its token counts."""
_SETTINGS = ("metadata", "llm.invocation_parameters")

_current: ContextVar["RunTrace | None"] = ContextVar("graphdock_trace", default=None)
register_configure_hook(_current, inheritable=True)


class Tracing:
    def __init__(self, traces: Traces, destinations: Destinations, instance_id: str, public: Public) -> None:
        # It logs a traceback for each attribute that it cannot fill, as when a message is a plain string.
        logging.getLogger(OpenInferenceTracer.__module__).setLevel(logging.CRITICAL)
        ours = {"service.name": traces.service_name or "graphdock", "service.instance.id": instance_id}
        resource = Resource.create(ours).merge(OTELResourceDetector().detect())
        is_limited = os.getenv("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT") or os.getenv("OTEL_ATTRIBUTE_COUNT_LIMIT")
        limits = SpanLimits(max_span_attributes=None if is_limited else _MOST_ATTRIBUTES)
        self._provider = TracerProvider(resource=resource, span_limits=limits, shutdown_on_exit=False)
        self._export = Export(traces, destinations, resource)
        self._provider.add_span_processor(_Finisher(self._export, public))
        self._tracer = OITracer(self._provider.get_tracer("graphdock", version("graphdock")), TraceConfig())
        self._run_name = destinations.run_name
        self._public = public

    def start(self) -> None:
        """Take the project's own spans too, unless it has set up tracing by itself."""
        is_unset = isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
        if is_unset and not LangChainInstrumentor().is_instrumented_by_opentelemetry:
            trace.set_tracer_provider(self._provider)

    def close(self) -> None:
        self._export.close()

    def begin(self, run: Run, waited_s: float | None) -> "RunTrace":
        """Trace all that happens from now on in the current context."""
        return RunTrace(self._tracer, run, self._run_name or run.graph_id, waited_s, self._public)


class RunTrace(OpenInferenceTracer):
    """One for each attempt, so that what a cancelled graph leaves open ends with it."""

    # On a thread, as the library has it, every token would cost two switches.
    run_inline = True

    def __init__(self, tracer: Any, run: Run, name: str, waited_s: float | None, public: Public) -> None:
        super().__init__(tracer, separate_trace_from_runtime_context=False)
        private = run.private
        claimed = run.spec.config["configurable"].get("user_id") or private["trace"].get("user")
        user = str(claimed) if claimed and not private["signed_in"] else run.owner
        ids = {key: getattr(run, key) for key in ("run_id", "thread_id", "graph_id", "assistant_id")}
        self.stamps = {
            "user.id": user,
            "session.id": run.thread_id,
            "langfuse.user.id": user,
            "langfuse.session.id": run.thread_id,
            "langfuse.trace.name": name,
            **{f"graphdock.{key}": value for key, value in ids.items()},
            **{f"langfuse.trace.metadata.{key}": value for key, value in ids.items()},
        }
        self.secrets = secrets_of(run)
        _current.set(self)
        propagator = TraceContextTextMapPropagator()
        self._span = tracer.start_span(
            name, propagator.extract(private["trace"]), openinference_span_kind="agent"
        )
        context.attach(trace.set_span_in_context(self._span))
        self.headers: dict[str, str] = {}
        """What makes another run a child of this one."""
        propagator.inject(self.headers)
        if self._span.is_recording():
            self._describe(run, waited_s, public(run.metadata))

    def _describe(self, run: Run, waited_s: float | None, metadata: Json) -> None:
        self._set_json("input", run.spec.command or run.spec.input)
        self._span.set_attributes(
            {"metadata": wire.dumps(metadata).decode(), "graphdock.attempt": run.attempt}
        )
        if waited_s is not None:
            self._span.set_attribute("graphdock.queue_wait_s", waited_s)
        for key, value in metadata.items():
            if isinstance(value, str | int | float):
                self._span.set_attribute(f"langfuse.trace.metadata.{key}", str(value))

    def _set_json(self, side: str, value: Any) -> None:
        if value is not None:
            self._span.set_attribute(f"{side}.value", wire.dumps(value).decode())
            self._span.set_attribute(f"{side}.mime_type", "application/json")

    def on_llm_new_token(self, *_: Any, **__: Any) -> Any:
        """The library would keep every token in memory, and put none in a span."""

    def end(self, end: End) -> None:
        for run_id in list(self._spans_by_run):
            if abandoned := self._spans_by_run.pop(run_id, None):
                abandoned.end()
        span = self._span
        if span.is_recording():
            self._set_json("output", end.output)
            # Not `llm.token_count`, which a viewer would add to that of the models' spans.
            span.set_attribute("graphdock.tokens.input", end.input_tokens)
            span.set_attribute("graphdock.tokens.output", end.output_tokens)
            span.set_attribute("graphdock.status", end.status)
            if end.first_token_s is not None:
                span.set_attribute("graphdock.first_token_s", end.first_token_s)
            if end.error:
                span.set_status(StatusCode.ERROR, f"{end.error['error']}: {end.error['message']}")
            else:
                span.set_status(StatusCode.OK)
        span.end()


class _Finisher(SpanProcessor):
    """The only way from a span to the exporters."""

    def __init__(self, export: Export, public: Public) -> None:
        self._export = export
        self._public = public
        self._runs: WeakValueDictionary[int, RunTrace] = WeakValueDictionary()

    def on_start(self, span: Span, parent_context: context.Context | None = None) -> None:
        if run := _current.get():
            self._runs[span.context.span_id] = run

    def on_end(self, span: ReadableSpan) -> None:
        # Outside a run nobody knows the secrets, and FastAPI has a span, with its query, for every request.
        if not (run := self._runs.pop(span.context.span_id, None)):
            return
        hide = run.secrets.hide

        def cleaned(attributes: Any) -> dict[str, Any]:
            return {
                key: hide(self._without_credentials(value) if key in _SETTINGS else value)
                for key, value in (attributes or {}).items()
            }

        events = [
            Event(event.name, cleaned(event.attributes), event.timestamp)
            for event in span.events
            if not (span.status.is_ok and _is_control_flow(event))
        ]
        status = Status(span.status.status_code, hide(span.status.description))
        self._export.send(span, cleaned(span.attributes) | run.stamps, events, status)

    def _without_credentials(self, text: Any) -> Any:
        # A length limit may have cut the JSON short, and a project's own span may hold anything.
        with suppress(ValueError, TypeError):
            if isinstance(value := json.loads(text), dict):
                return wire.dumps(self._public(value)).decode()
        return text


def _is_control_flow(event: Event) -> bool:
    """LangGraph pauses, and jumps to a parent graph, by raising."""
    return str((event.attributes or {}).get("exception.type")).startswith("langgraph.errors.")
