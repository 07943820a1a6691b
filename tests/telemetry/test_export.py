from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter
from opentelemetry.trace import SpanContext, TraceFlags

from graphdock.telemetry.export import Outlet

SAMPLED = SpanContext(1, 1, is_remote=False, trace_flags=TraceFlags(TraceFlags.SAMPLED))


class Names(SpanExporter):
    def __init__(self):
        self.exported = []

    def export(self, spans):
        self.exported += [span.name for span in spans]


def test_a_queue_holds_only_so_much_text_and_has_room_again_once_it_is_sent(monkeypatch):
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "600000")
    outlet = Outlet(exporter := Names(), Resource({}), most_held=100)
    for name in "abc":
        outlet.put(ReadableSpan(name, SAMPLED), 40)
    outlet.queue.force_flush()
    outlet.put(ReadableSpan("d", SAMPLED), 100)
    outlet.queue.shutdown()
    assert exporter.exported == ["a", "b", "d"]
