"""The body of a webhook."""

from graphdock.protocols.sdk import views
from graphdock.records import Result, Run, iso, now
from graphdock.wire import Json


def webhook_body(run: Run, result: Result) -> Json:
    return {
        **views.run(run, result),
        "values": views.output(Result(result.values, result.interrupts)),
        "run_started_at": run.started_at and iso(run.started_at),
        "run_ended_at": iso(run.updated_at),
        "webhook_sent_at": iso(now()),
        **({"error": result.error} if result.error else {}),
    }
