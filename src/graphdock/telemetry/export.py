"""The way out for spans. Each collector has a bounded queue and a thread, so none delays a run or another."""

import logging
import threading
import time
from collections.abc import Mapping

import structlog
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter
from opentelemetry.trace import Status
from opentelemetry.util.re import parse_env_headers
from opentelemetry.util.types import AttributeValue

from graphdock.config.observability import Traces
from graphdock.telemetry.destinations import Collector, Destinations

log = structlog.get_logger(__name__)

_FLUSH_S = 2


class Export:
    def __init__(self, traces: Traces, destinations: Destinations, resource: Resource) -> None:
        # It warns of each retry, and then logs the batch's failure as an error.
        logging.getLogger("opentelemetry.exporter").setLevel(logging.ERROR)
        written = traces.otlp_headers.get_secret_value() if traces.otlp_headers else ""
        standard = parse_env_headers(written, liberal=True)
        self._outlets = [
            (BatchSpanProcessor(_exporter(collector, standard)), _for_project(resource, collector.project))
            for collector in destinations.collectors
        ]
        if destinations.console:
            self._outlets.append((BatchSpanProcessor(ConsoleSpanExporter()), resource))

    def send(
        self,
        span: ReadableSpan,
        attributes: Mapping[str, AttributeValue],
        events: list[Event],
        status: Status,
    ) -> None:
        """Queue `span`, with these in place of its own."""
        for queue, resource in self._outlets:
            queue.on_end(
                ReadableSpan(
                    name=span.name,
                    context=span.context,
                    parent=span.parent,
                    resource=resource,
                    attributes=attributes,
                    events=events,
                    links=span.links,
                    kind=span.kind,
                    status=status,
                    start_time=span.start_time,
                    end_time=span.end_time,
                    instrumentation_scope=span.instrumentation_scope,
                )
            )

    def close(self) -> None:
        """Send what is queued. The library would wait 30 s for each collector that does not answer."""
        closing = [threading.Thread(target=queue.shutdown, daemon=True) for queue, _ in self._outlets]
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
