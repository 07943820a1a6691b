import re

import psutil
import pytest

from tests.support import ROOT, eventually
from tests.telemetry.runs import PROJECT, WEATHER, Scrape, finish, join, start, start_hanging

ON = {"ENABLE_PROMETHEUS_METRICS": "true"}


@pytest.fixture(scope="module")
def server(module_serve):
    return module_serve(PROJECT, env=ON | {"WORKER_COUNT": "1", "N_JOBS_PER_WORKER": "1"})


def growth(server):
    before = Scrape(server)
    return lambda name, **labels: Scrape(server)(name, **labels) - before(name, **labels)


def test_runs_are_counted_by_how_they_end(server):
    grown = growth(server)
    for task in ("", "", "pause", "fail"):
        finish(server, "tasks", {"do": task})
    for action in ("interrupt", "rollback"):
        run = start_hanging(server)
        server.client.runs.cancel(run["thread_id"], run["run_id"], action=action, wait=True)
    eventually(lambda: grown("graphdock_runs_duration_seconds_count", graph_id="tasks") == 6)
    expected = {"success": 2, "paused": 1, "error": 1, "interrupted": 2, "timeout": 0}
    assert {status: grown("graphdock_runs_total", status=status) for status in expected} == expected
    assert Scrape(server)("graphdock_runs_executing") == 0


def test_tokens_are_counted_whether_or_not_the_model_streams(server):
    grown = growth(server)
    finish(server, "agent", WEATHER)
    finish(server, "agent", WEATHER, stream_mode=["messages-tuple"])
    finish(server, "tasks", {"do": "own callbacks"})
    tokens = {"graph_id": "agent", "model": "scripted-1"}
    assert grown("graphdock_runs_tokens_total", **tokens, direction="input") == 28
    assert grown("graphdock_runs_tokens_total", **tokens, direction="output") == 12
    assert grown("graphdock_runs_tokens_total", graph_id="tasks") == 10
    assert grown("graphdock_runs_first_token_seconds_count") == 1


def test_the_queue_tells_runs_that_lack_a_slot_from_those_that_are_not_due(server):
    running = start_hanging(server)
    grown = growth(server)
    queued = start(server, "tasks", {"do": ""})
    behind = start(server, "tasks", {"do": ""}, thread_id=running["thread_id"])
    later = start(server, "tasks", {"do": ""}, after_seconds=3600)
    now = Scrape(server)
    expected = {"running": 1, "executing": 1, "queued": 1, "deferred": 2}
    assert {name: now(f"graphdock_runs_{name}") for name in expected} == expected
    for run in (later, running):
        server.client.runs.cancel(run["thread_id"], run["run_id"])
    for run in (queued, behind):
        join(server, run)
    assert grown("graphdock_runs_queue_wait_seconds_count") == 2
    assert grown("graphdock_runs_queue_wait_seconds_sum") > now("graphdock_runs_oldest_queued_seconds") > 0
    assert [Scrape(server)(f"graphdock_runs_{name}") for name in expected] == [0, 0, 0, 0]


def test_requests_are_counted_by_route_and_a_client_cannot_add_labels(server):
    grown = growth(server)
    replies = [server.http.get(f"/threads/chosen-{number}") for number in range(3)]
    server.http.get("/chosen/path")
    server.http.request("PROPFIND", "/threads")
    server.http.post("/threads", content=b"{}")
    route = {"handler": "/threads/{thread_id}"}
    assert grown("http_requests_total", **route, method="GET", status="404") == 3
    assert grown("http_request_duration_seconds_count", **route) == 3
    assert grown("http_response_size_bytes_sum", **route) == sum(len(reply.content) for reply in replies)
    assert grown("http_request_size_bytes_sum", handler="/threads") == 2
    assert grown("http_requests_total", handler="none") == 2
    assert not re.search("chosen|PROPFIND", Scrape(server).text)


def test_a_custom_route_is_counted_by_its_pattern(server):
    server.http.get("/orders/7").raise_for_status()
    assert Scrape(server)("http_requests_total", handler="/orders/{number}", status="200") == 1


def test_a_node_that_blocks_the_loop_shows_as_lag(server):
    grown = growth(server)
    finish(server, "tasks", {"do": "block"})
    eventually(lambda: grown("graphdock_event_loop_lag_seconds_sum") >= 0.3)


def test_the_projects_own_metrics_are_served_too(server):
    finish(server, "tasks", {"do": "own metric"})
    assert Scrape(server)("orders_total") == 1


def test_the_manual_lists_exactly_our_metrics(server):
    finish(server, "agent", WEATHER)
    served = re.findall(r"^# TYPE ((?:graphdock|http)_\w+)", Scrape(server).text, re.MULTILINE)
    manual = (ROOT / "docs/observability.md").read_text()
    assert set(re.findall(r"`((?:graphdock|http)_\w+)", manual)) == set(served)


def test_metrics_import_no_tracing(server):
    modules = server.client.runs.wait(None, "tasks", input={"do": "list modules"})["result"]
    assert "prometheus_client" in modules and "openinference" not in modules


def test_a_run_that_a_crash_left_counts_as_recovered(server):
    run = start_hanging(server)
    server.kill()
    server.start()
    join(server, run)
    now = Scrape(server)
    assert (now("graphdock_runs_recovered_total"), now("graphdock_runs_total", status="success")) == (1, 1)


def test_any_worker_answers_for_all_and_no_count_falls_when_they_die(serve, postgres_database):
    lease = {"LEASE_DURATION_SECONDS": "4", "HEARTBEAT_INTERVAL_SECONDS": "0.25"}
    server = serve(PROJECT, database=postgres_database, env=ON | lease, flags=["--workers", "2"])
    for _ in range(3):
        finish(server, "agent", WEATHER)
    run = start_hanging(server)
    eventually(lambda: Scrape(server)("graphdock_runs_total") == 3)
    for worker in psutil.Process(server.pid).children():
        worker.kill()
    server.wait_ready()
    join(server, run)
    eventually(lambda: Scrape(server)("graphdock_runs_total") == 4)
    expected = {"total": 4, "tokens_total": 60, "recovered_total": 1, "executing": 0}
    for _ in range(10):
        now = Scrape(server)
        assert {name: now(f"graphdock_runs_{name}") for name in expected} == expected


def test_a_worker_serves_metrics_also_while_its_database_is_away(serve, private_postgres):
    config = {"graphs": {"tasks": "./graphs.py:tasks"}, "http": {"mount_prefix": "/agents"}}
    env = ON | {"DATABASE_URL": private_postgres.url()}
    server = serve(PROJECT, files={"aegra.json": config}, env=env, flags=["--role", "worker"])
    assert 'graphdock_runs_queued{graph_id="tasks"} 0' in Scrape(server, "/agents/metrics").text
    private_postgres.kill()
    now = Scrape(server)
    assert "graphdock_database_up 0" in now.text and "graphdock_runs_queued" not in now.text
    assert now("http_requests_total", handler="/metrics") == 1
