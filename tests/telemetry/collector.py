"""A receiver of OTLP over HTTP, on loopback."""

import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support import eventually


@dataclass
class Post:
    path: str
    headers: dict
    body: bytes


@dataclass
class Span:
    name: str
    trace_id: str
    span_id: str
    parent_id: str
    attributes: dict
    resource: dict
    error: str | None
    events: list[str]

    @property
    def kind(self):
        return self.attributes.get("openinference.span.kind")


class Collector(ThreadingHTTPServer):
    """While `answering` is clear, it takes requests and never replies."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.posts: list[Post] = []
        self.answering = threading.Event()
        self.answering.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A server that the test has stopped no longer reads its reply."""

    def spans(self) -> list[Span]:
        return [
            _span(span, group.resource)
            for post in list(self.posts)
            for group in ExportTraceServiceRequest.FromString(post.body).resource_spans
            for scope in group.scope_spans
            for span in scope.spans
        ]

    def of_run(self, run_id: str, attempts: int = 1) -> list[Span]:
        """In the order of their ends, once the attempts' own spans have come."""

        def complete():
            spans = [span for span in self.spans() if span.attributes.get("graphdock.run_id") == run_id]
            return sum("graphdock.status" in span.attributes for span in spans) >= attempts and spans

        return eventually(complete)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.posts.append(Post(self.path, {k.lower(): v for k, v in self.headers.items()}, body))
        self.server.answering.wait()
        self._reply(b"")

    def do_GET(self):
        """LangSmith's client asks what its server can do."""
        self._reply(b"{}")

    def _reply(self, body):
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def _values(attributes) -> dict:
    return {item.key: getattr(item.value, item.value.WhichOneof("value")) for item in attributes}


def _span(span, resource) -> Span:
    return Span(
        span.name,
        span.trace_id.hex(),
        span.span_id.hex(),
        span.parent_span_id.hex(),
        _values(span.attributes),
        _values(resource.attributes),
        span.status.message if span.status.code == span.status.STATUS_CODE_ERROR else None,
        [event.name for event in span.events],
    )
