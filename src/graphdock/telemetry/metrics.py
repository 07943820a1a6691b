"""What `/metrics` shows. No label takes its values from a client without a bound on how many.

Under `--workers`, each process counts into a file of a shared folder, and any of them answers with the sum.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Summary
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector

from graphdock.records import Backlog
from graphdock.telemetry.ending import FINAL, End
from graphdock.telemetry.workers import FOLDER_VARIABLE

_SHORT_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_LONG_S = (*_SHORT_S, 120, 300, 900, 3600)
_MOST_MODELS = 100


class _RouteSeries(NamedTuple):
    requests: Counter
    seconds: Histogram
    received: Summary
    sent: Summary


class Metrics:
    def __init__(self, graph_ids: Iterable[str]) -> None:
        prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
        self._graph_ids = list(graph_ids)
        self._registry = registry = CollectorRegistry()
        self._models: set[str] = set()
        self._routes: dict[tuple[str, str, int], _RouteSeries] = {}

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, registry=registry)

        def seconds(name: str, meaning: str, *labels: str, buckets: Sequence[float] = _LONG_S) -> Histogram:
            return Histogram(name, meaning, labels, registry=registry, buckets=buckets)

        self._runs = counter("graphdock_runs", "Runs that have ended.", "graph_id", "status")
        self._handed_over = counter("graphdock_runs_handed_over", "Runs given back to the queue.", "graph_id")
        self._recovered = counter("graphdock_runs_recovered", "Runs taken from a lost instance.")
        self.cron_ticks = counter("graphdock_cron_ticks", "Ticks of crons.", "outcome")
        self.webhooks = counter("graphdock_webhook_tries", "Tries at delivering a webhook.", "outcome")
        self.expired_threads = counter("graphdock_threads_swept", "Expired threads swept.", "strategy")
        self._tokens = counter("graphdock_runs_tokens", "Tokens used.", "graph_id", "model", "direction")
        self._duration = seconds("graphdock_runs_duration_seconds", "From claim to end.", "graph_id")
        self._wait = seconds("graphdock_runs_queue_wait_seconds", "From due to first claim.", "graph_id")
        self._first_token = seconds("graphdock_runs_first_token_seconds", "From claim to token.", "graph_id")
        self._lag = seconds("graphdock_event_loop_lag_seconds", "Lateness of a timer.", buckets=_SHORT_S)
        self._executing = Gauge(
            "graphdock_runs_executing", "Runs executing here.", registry=registry, multiprocess_mode="livesum"
        )
        self._requests = counter("http_requests", "Requests answered.", "handler", "method", "status")
        self._latency = seconds(
            "http_request_duration_seconds",
            "To the reply's last byte.",
            "handler",
            "method",
            buckets=_SHORT_S,
        )
        self._received = Summary(
            "http_request_size_bytes", "Bodies declared.", ["handler"], registry=registry
        )
        self._sent = Summary("http_response_size_bytes", "Bodies sent.", ["handler"], registry=registry)
        # `rate()` misses the first event of a series that did not exist before it.
        for outcome in ("fired", "skipped"):
            self.cron_ticks.labels(outcome)
        for outcome in ("delivered", "retried", "given_up"):
            self.webhooks.labels(outcome)
        for strategy in ("delete", "keep_latest"):
            self.expired_threads.labels(strategy)
        for graph_id in self._graph_ids:
            for status in FINAL:
                self._runs.labels(graph_id, status)
            for family in (self._handed_over, self._duration, self._wait, self._first_token):
                family.labels(graph_id)

    def claimed(self, graph_id: str, waited_s: float | None) -> None:
        self._executing.inc()
        if waited_s is not None:
            self._wait.labels(graph_id).observe(waited_s)

    def used(self, graph_id: str, model: str, input_tokens: int, output_tokens: int) -> None:
        if len(self._models) < _MOST_MODELS:
            self._models.add(model)
        name = model[:100] if model in self._models else "other"
        self._tokens.labels(graph_id, name, "input").inc(input_tokens)
        self._tokens.labels(graph_id, name, "output").inc(output_tokens)

    def ended(self, graph_id: str, end: End) -> None:
        self._executing.dec()
        if end.first_token_s is not None:
            self._first_token.labels(graph_id).observe(end.first_token_s)
        if end.status in FINAL:
            self._runs.labels(graph_id, end.status).inc()
            self._duration.labels(graph_id).observe(end.seconds)
        elif end.status == "handed_over":
            self._handed_over.labels(graph_id).inc()

    def recovered(self, count: int) -> None:
        self._recovered.inc(count)

    def ticked(self, lag_s: float) -> None:
        self._lag.observe(lag_s)

    def answered(
        self, handler: str, method: str, status: int, seconds: float, received: int, sent: int
    ) -> None:
        if (series := self._routes.get((handler, method, status))) is None:
            series = self._routes[handler, method, status] = _RouteSeries(
                self._requests.labels(handler, method, status),
                self._latency.labels(handler, method),
                self._received.labels(handler),
                self._sent.labels(handler),
            )
        series.requests.inc()
        series.seconds.observe(seconds)
        series.received.observe(received)
        series.sent.observe(sent)

    def render(self, backlog: Sequence[Backlog] | None) -> bytes:
        """Prometheus's text format. `backlog` is None if the database did not answer."""
        if os.getenv(FOLDER_VARIABLE):
            counted = list(MultiProcessCollector(None).collect())  # type: ignore[no-untyped-call]
        else:
            # The default registry holds the process's figures, and the project's own metrics.
            counted = [*prometheus_client.REGISTRY.collect(), *self._registry.collect()]
        families = {family.name: family for family in (*counted, *self._queue(backlog))}
        return prometheus_client.generate_latest(_Page(families.values()))  # type: ignore[arg-type,unused-ignore]

    def _queue(self, backlog: Sequence[Backlog] | None) -> Iterator[Metric]:
        yield GaugeMetricFamily("graphdock_database_up", "Whether the queue was read.", backlog is not None)
        if backlog is None:
            return
        rows = {row.graph_id: row for row in (*map(Backlog, self._graph_ids), *backlog)}
        for name, field, meaning in (
            ("queued", "queued", "Runs that could start now"),
            ("deferred", "deferred", "Runs that wait for their time or their thread"),
            ("running", "running", "Runs that an instance holds"),
            ("oldest_queued_seconds", "oldest_s", "How long the oldest queued run has been due"),
        ):
            family = GaugeMetricFamily(
                f"graphdock_runs_{name}", f"{meaning}, in the whole database.", labels=["graph_id"]
            )
            for graph_id, row in rows.items():
                family.add_metric([graph_id], getattr(row, field))
            yield family


class _Page(NamedTuple):
    families: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families
