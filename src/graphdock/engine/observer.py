"""Tells the log, and the metrics and traces that are on, what happens to runs. A failure here fails no run."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import structlog

from graphdock.auth.caller import Caller
from graphdock.auth.secrets import split_secrets
from graphdock.config.settings import Settings
from graphdock.engine.outcome import Outcome
from graphdock.errors import ConfigError
from graphdock.records import Run
from graphdock.storage.progress import Receipt
from graphdock.telemetry.destinations import Destinations, destinations_of
from graphdock.telemetry.ending import End, Status
from graphdock.telemetry.secrets import current_run
from graphdock.wire import Json

if TYPE_CHECKING:
    from graphdock.telemetry.metrics import Metrics
    from graphdock.telemetry.traces import RunTrace, Tracing
    from graphdock.telemetry.usage import Usage

log = structlog.get_logger("graphdock.runs")

_LINES: dict[Status, str] = {
    "success": "Run succeeded",
    "paused": "Run paused",
    "error": "Run failed",
    "timeout": "Run timed out",
    "interrupted": "Run cancelled",
    "handed_over": "Run handed over",
    "lost": "Run left to a later attempt",
}


class Observer:
    def __init__(
        self, metrics: "Metrics | None" = None, tracing: "Tracing | None" = None, run_name: str | None = None
    ) -> None:
        self.metrics, self.tracing, self.run_name = metrics, tracing, run_name

    def recovered(self, count: int) -> None:
        if self.metrics:
            self.metrics.recovered(count)

    def ticked(self, lag_s: float) -> None:
        if self.metrics:
            self.metrics.ticked(lag_s)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        if self.tracing:
            self.tracing.start()
        try:
            yield
        finally:
            if self.tracing:
                await asyncio.to_thread(self.tracing.close)


class Watch:
    """One attempt. Build it in the attempt's own context, from which the graph's task inherits it."""

    def __init__(self, observer: Observer, run: Run, waited_s: float) -> None:
        structlog.contextvars.bind_contextvars(
            run_id=run.run_id, thread_id=run.thread_id, graph_id=run.graph_id
        )
        if request_id := run.private.get("request_id"):
            structlog.contextvars.bind_contextvars(request_id=request_id)
        current_run.set(run)
        self._observer, self._run, self._began = observer, run, time.monotonic()
        self._usage: Usage | None = None
        self._trace: RunTrace | None = None
        if observer.metrics or observer.tracing:
            try:
                self._measure(waited_s if run.attempt == 1 else None)
            except Exception:
                log.exception("The run cannot be observed")

    def _measure(self, waited_s: float | None) -> None:
        from graphdock.telemetry.usage import Usage

        metrics, tracing, graph_id = self._observer.metrics, self._observer.tracing, self._run.graph_id
        if metrics:
            metrics.claimed(graph_id, waited_s)
        self._usage = Usage(partial(metrics.used, graph_id) if metrics else None)
        self._trace = tracing.begin(self._run, waited_s) if tracing else None

    def traced(self, caller: Caller) -> Caller:
        """`caller`, so that a run which this one starts is its child in the trace."""
        return replace(caller, trace={**caller.trace, **self._trace.headers}) if self._trace else caller

    def named(self, config: Json) -> Json:
        return {"run_name": name} | config if (name := self._observer.run_name) else config

    def ended(self, outcome: Outcome, receipt: Receipt) -> None:
        end = End(
            _status(outcome, receipt), time.monotonic() - self._began, outcome.error, outcome.output.values
        )
        facts: Json = {"ms": round(end.seconds * 1000, 1)}
        if end.error:
            facts["error"] = end.error["error"]
        if self._run.attempt > 1:
            facts["attempt"] = self._run.attempt
        if usage := self._usage:
            end = end._replace(
                first_token_s=usage.first_token_at and usage.first_token_at - self._began,
                input_tokens=usage.input_tokens,
                output_tokens=usage.output_tokens,
            )
        if end.input_tokens or end.output_tokens:
            facts |= {"input_tokens": end.input_tokens, "output_tokens": end.output_tokens}
        (log.warning if end.error else log.info)(_LINES[end.status], status=end.status, **facts)
        try:
            if self._observer.metrics:
                self._observer.metrics.ended(self._run.graph_id, end)
            if self._trace:
                self._trace.end(end)
        except Exception:
            log.exception("The run cannot be observed")


def _status(outcome: Outcome, receipt: Receipt) -> Status:
    if not receipt.held:
        return "lost"
    if receipt.cancel == "rollback":
        return "interrupted"
    if outcome.status in ("pending", "running"):
        return "handed_over"
    return "paused" if outcome.paused else outcome.status


def prepare_tracing(settings: Settings) -> Destinations:
    """Call it before the project is imported: LangSmith reads its variables only once."""
    destinations = destinations_of(settings)
    os.environ.update(destinations.langsmith)
    for warning in destinations.warnings:
        log.warning(warning)
    return destinations


def load_observer(
    settings: Settings, destinations: Destinations, instance_id: str, graph_ids: Iterable[str]
) -> Observer:
    metrics = tracing = None
    if settings.metrics.enabled and settings.http.disable_meta:
        log.warning("ENABLE_PROMETHEUS_METRICS has no effect, because http.disable_meta removes /metrics.")
    elif settings.metrics.enabled:
        from graphdock.telemetry.metrics import Metrics

        metrics = Metrics(graph_ids)
    if destinations.need_spans:
        try:
            from graphdock.telemetry.traces import Tracing
        except ModuleNotFoundError:
            raise ConfigError("Tracing needs the `otel` extra: install graphdock[otel].") from None
        tracing = Tracing(settings.traces, destinations, instance_id, lambda keys: split_secrets(keys)[0])
        for collector in destinations.collectors:
            log.info(f"Traces go to {collector.name} at {collector.host}")
    return Observer(metrics, tracing, destinations.run_name)
