"""With tracing and metrics off, the log still tells how each run ended."""

import re
import subprocess
import sys

import pytest

from tests.support import eventually
from tests.telemetry.runs import PROJECT, WEATHER, finish, logged


@pytest.fixture(scope="module")
def server(module_serve):
    return module_serve(PROJECT)


def test_nothing_of_tracing_or_metrics_is_imported_or_served(server):
    modules = server.client.runs.wait(None, "tasks", input={"do": "list modules"})["result"]
    # LangSmith's client, which LangGraph imports, and the project's FastAPI load parts of OpenTelemetry.
    listing = [
        sys.executable,
        "-c",
        "import fastapi, langgraph.graph, langsmith.client, sys; print(*sys.modules)",
    ]
    theirs = subprocess.run(listing, capture_output=True, text=True, check=True).stdout.split()
    ours = set(modules) - set(theirs)
    assert "graphdock.server" in ours
    assert not {name for name in ours if name.startswith(("opentelemetry", "openinference", "prometheus"))}
    assert server.http.get("/metrics").status_code == 404


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("", {"event": "Run succeeded", "level": "info", "status": "success"}),
        ("pause", {"event": "Run paused", "level": "info", "status": "paused"}),
        ("fail", {"event": "Run failed", "level": "warning", "status": "error", "error": "ValueError"}),
    ],
)
def test_in_production_a_runs_end_is_a_json_line_with_its_ids(server, task, expected):
    run = finish(server, "tasks", {"do": task}, {"x-request-id": "request-1"})
    [line] = eventually(lambda: [line for line in logged(server, run) if "status" in line])
    ids = {"request_id": "request-1", "thread_id": run["thread_id"], "graph_id": "tasks"}
    assert (expected | ids).items() <= line.items()


def test_tracing_without_its_extra_stops_the_start_and_names_it(serve):
    files = {"absent/openinference.py": "raise ModuleNotFoundError('openinference')"}
    env = {"OTEL_CONSOLE_EXPORT": "true", "PYTHONPATH": "absent"}
    server = serve(PROJECT, files=files, env=env, wait=False)
    assert server.wait() == 1
    assert "graphdock[otel]" in server.log


def test_under_dev_a_runs_end_is_one_line_of_text(serve):
    server = serve(PROJECT, command="dev", flags=["--no-reload", "--no-browser"])
    run = finish(server, "agent", WEATHER)
    server.wait_for_log("Run succeeded")
    [line] = [line for line in server.log.splitlines() if f"run_id={run['run_id']}" in line]
    assert re.match(
        r"\d\d:\d\d:\d\d \[info *\] Run succeeded .*status=success ms=[\d.]+ graph_id=agent ", line
    )
