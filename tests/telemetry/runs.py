"""Running the test project's graphs, and reading what a server says of them."""

import json
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

PROJECT = Path(__file__).with_name("project")
WEATHER = {"messages": [{"role": "user", "content": "Weather?"}]}


def start(server, graph, given, headers=None, thread_id=None, **options) -> dict:
    thread_id = thread_id or server.client.threads.create()["thread_id"]
    body = {"assistant_id": graph, "input": given, **options}
    return (
        server.http.post(f"/threads/{thread_id}/runs", json=body, headers=headers).raise_for_status().json()
    )


def join(server, run) -> dict:
    server.client.runs.join(run["thread_id"], run["run_id"])
    return run


def finish(server, graph, given, headers=None, **options) -> dict:
    return join(server, start(server, graph, given, headers, **options))


def start_hanging(server, executor=None, headers=None) -> dict:
    """A run whose first attempt has begun on `executor`, and will not end by itself."""
    run, executor = start(server, "tasks", {"do": "hang once"}, headers), executor or server
    executor.wait_until((executor.folder / f"{run['run_id']}.started").exists)
    return run


def logged(server, run) -> list[dict]:
    lines = [json.loads(line) for line in server.log.splitlines() if line.startswith("{")]
    return [line for line in lines if line.get("run_id") == run["run_id"]]


class Scrape:
    def __init__(self, server, path="/metrics"):
        self.text = server.http.get(path).raise_for_status().text
        self.samples = [
            each for family in text_string_to_metric_families(self.text) for each in family.samples
        ]

    def __call__(self, name, **labels) -> float:
        """The sum of the series that have these labels."""
        return sum(s.value for s in self.samples if s.name == name and labels.items() <= s.labels.items())
