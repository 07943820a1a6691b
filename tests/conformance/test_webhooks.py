"""The POST that reports the end of a run."""

from tests.conformance.support import EMPTY, pick
from tests.support import PATIENCE


def test_webhook_receives_the_finished_run_with_its_values(client, thread, webhook):
    url, bodies = webhook
    run = client.runs.create(thread, "steps", input=EMPTY, webhook=url)
    body = bodies.get(timeout=PATIENCE)
    assert pick(body, "run_id", "thread_id") == (run["run_id"], thread)
    assert pick(body, "status", "values") == ("success", {"log": ["a", "b", "c"]})
