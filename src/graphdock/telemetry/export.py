"""The way out for spans. Each collector has a bounded queue and a thread, so none delays a run or another."""

import logging
import threading
import time
import weakref
from collections.abc import Mapping

import structlog
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter, SpanExporter
from opentelemetry.trace import Status
from opentelemetry.util.re import parse_env_headers
from opentelemetry.util.types import AttributeValue

from graphdock.config.observability import Traces
from graphdock.telemetry.destinations import Collector, Destinations

log = structlog.get_logger(__name__)

_FLUSH_S = 2
_MOST_HELD = 128_000_000
"""Characters. The library bounds only the number of spans, and each may hold a whole conversation."""
_WARN_EVERY_S = 60


class Outlet:
    """The queue to one exporter."""

    def __init__(self, exporter: SpanExporter, resource: Resource, most_held: int = _MOST_HELD) -> None:
        self.queue = BatchSpanProcessor(exporter)
        self.resource = resource
        self._room = most_held
        self._lock = threading.RLock()
        self._quiet_until = 0.0

    def put(self, span: ReadableSpan, size: int) -> None:
        if size <= self._room:
            self._make_room(-size)
            # The queue lets go of a span when it has been sent, has failed, or is pushed out.
            weakref.finalize(span, self._make_room, size)
            self.queue.on_end(span)
        elif time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + _WARN_EVERY_S
            log.warning("Spans are dropped, because a collector is too far behind")

    def _make_room(self, size: int) -> None:
        with self._lock:
            self._room += size


class Export:
    def __init__(self, traces: Traces, destinations: Destinations, resource: Resource) -> None:
        # It warns of each retry, and then logs the batch's failure as an error.
        logging.getLogger("opentelemetry.exporter").setLevel(logging.ERROR)
        written = traces.otlp_headers.get_secret_value() if traces.otlp_headers else ""
        standard = parse_env_headers(written, liberal=True)
        self._outlets = [
            Outlet(_exporter(collector, standard), _for_project(resource, collector.project))
            for collector in destinations.collectors
        ]
        if destinations.console:
            self._outlets.append(Outlet(ConsoleSpanExporter(), resource))

    def send(
        self,
        span: ReadableSpan,
        attributes: Mapping[str, AttributeValue],
        events: list[Event],
        status: Status,
    ) -> None:
        """Queue `span`, with these in place of its own."""
        size = sum(len(value) for value in attributes.values() if isinstance(value, str))
        for outlet in self._outlets:
            copy = ReadableSpan(
                name=span.name,
                context=span.context,
                parent=span.parent,
                resource=outlet.resource,
                attributes=attributes,
                events=events,
                links=span.links,
                kind=span.kind,
                status=status,
                start_time=span.start_time,
                end_time=span.end_time,
                instrumentation_scope=span.instrumentation_scope,
            )
            outlet.put(copy, size)

    def close(self) -> None:
        """Send what is queued. The library would wait 30 s for each collector that does not answer."""
        closing = [threading.Thread(target=outlet.queue.shutdown, daemon=True) for outlet in self._outlets]
        for thread in closing:
            thread.start()
        deadline = time.monotonic() + _FLUSH_S
        for thread in closing:
            thread.join(max(0, deadline - time.monotonic()))
        if any(thread.is_alive() for thread in closing):
            log.warning("A collector does not answer, and its last spans are dropped")


def _exporter(collector: Collector, standard: Mapping[str, str]) -> OTLPSpanExporter:
    if collector.headers is None:
        return OTLPSpanExporter(collector.url, headers=dict(standard))
    # The library adds the standard headers to every exporter's. They are the generic collector's credentials.
    return OTLPSpanExporter(collector.url, headers={**dict.fromkeys(standard, ""), **collector.headers})


def _for_project(resource: Resource, project: str | None) -> Resource:
    return resource.merge(Resource({"openinference.project.name": project})) if project else resource
