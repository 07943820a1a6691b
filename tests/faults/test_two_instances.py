"""It makes no difference which instance a request reaches, with Redis or without."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langgraph_sdk import get_sync_client

from tests.faults.cluster import ONCE, Cluster, Run, executor_first
from tests.faults.listener import Listener
from tests.support import alternating, eventually


@pytest.fixture(scope="module", params=["polling", "redis"])
def pair(request, postgres, make_servers, tmp_path_factory):
    env = {"DATABASE_URL": postgres.create_database()}
    if request.param == "redis":
        env |= request.getfixturevalue("redis").env
    with make_servers() as serve:
        cluster = Cluster(serve, tmp_path_factory.mktemp("ledger"), env)
        yield cluster, cluster.start_many(2)


def race(cluster, servers, strategy: str, **input) -> tuple[list[Run], list[int]]:
    """Twenty runs sent to one thread at once: those acknowledged, oldest first, and the other statuses."""
    thread_id, together = servers[0].client.threads.create()["thread_id"], threading.Barrier(20)
    bodies = [cluster.request(options={"multitask_strategy": strategy}, **input) for _ in range(20)]

    def send(n):
        together.wait()
        return servers[n % 2].http.post(f"/threads/{thread_id}/runs", json=bodies[n])

    with ThreadPoolExecutor(20) as threads:
        replies = list(threads.map(send, range(20)))
    accepted = [(r.json(), body) for r, body in zip(replies, bodies, strict=True) if r.status_code == 200]
    accepted.sort(key=lambda pair: pair[0]["created_at"])
    runs = [Run(cluster, body["input"]["tag"], thread_id, run["run_id"]) for run, body in accepted]
    return runs, [reply.status_code for reply in replies if reply.status_code != 200]


def assert_never_two_at_once(cluster, runs) -> None:
    tags = {run.tag for run in runs}
    order = [execution.tag for execution in cluster.executions() if execution.tag in tags]
    assert order == sorted(order, key=[run.tag for run in runs].index)


def test_one_clients_turns_alternate_between_the_instances_behind_the_balancer(pair):
    _, servers = pair
    thread_id = servers[0].client.threads.create()["thread_id"]
    with (
        alternating(*(server.port for server in servers)) as url,
        get_sync_client(url=url, api_key=None) as client,
    ):
        turns = [client.runs.wait(thread_id, "steps", input={"tag": "turn"}) for _ in range(4)]
    assert turns[-1]["pids"][::4] == [server.pid for server in servers] * 2


def test_racing_runs_that_enqueue_all_execute_once_in_order(pair):
    cluster, servers = pair
    runs, refusals = race(cluster, servers, "enqueue")
    assert refusals == []
    assert {run.outcome(servers[0]) for run in runs} == {"success"}
    assert runs[0].log(servers[1]) == [entry for run in runs for entry in run.whole_log]
    assert [run.starts for run in runs] == [ONCE] * 20
    assert_never_two_at_once(cluster, runs)


def test_of_racing_runs_that_reject_exactly_one_is_admitted(pair):
    cluster, servers = pair
    [winner], refusals = race(cluster, servers, "reject", hold="three")
    assert refusals == [409] * 19
    winner.release()
    winner.assert_finished(servers[1])
    assert len(servers[0].client.runs.list(winner.thread_id)) == 1


def test_of_racing_runs_that_interrupt_the_newest_finishes_on_what_the_others_stored(pair):
    cluster, servers = pair
    runs, refusals = race(cluster, servers, "interrupt", hold="three")
    *losers, winner = runs
    assert refusals == []
    assert {run.outcome(servers[0]) for run in losers} == {"interrupted"}
    winner.release()
    assert (winner.outcome(servers[1]), winner.starts) == ("success", ONCE)
    log = winner.log(servers[0])
    kept = [run.whole_log[: min(3, sum(entry.startswith(run.tag) for entry in log))] for run in losers]
    assert log == [entry for entries in (*kept, winner.whole_log) for entry in entries]
    assert_never_two_at_once(cluster, runs)


def test_of_racing_runs_that_roll_back_only_the_newest_leaves_a_trace(pair):
    cluster, servers = pair
    runs, refusals = race(cluster, servers, "rollback", hold="three")
    winner = runs[-1]
    assert refusals == []
    winner.release()
    winner.assert_finished(servers[1])
    assert [run["run_id"] for run in servers[0].client.runs.list(winner.thread_id)] == [winner.run_id]
    history = servers[0].client.threads.get_history(winner.thread_id, limit=100)
    assert {state["metadata"]["run_id"] for state in history} == {winner.run_id}
    assert_never_two_at_once(cluster, runs)


def test_a_cancel_sent_to_the_other_instance_stops_the_node(pair):
    cluster, servers = pair
    run = cluster.submit(servers[0], hold="three")
    executor, other = executor_first(run.wait_for("started", "three"), servers)

    other.client.runs.cancel(run.thread_id, run.run_id, wait=True)

    assert run.status(other) == "interrupted"
    assert [execution.pid for execution in run.seen("cancelled", "three")] == [executor.pid]
    assert run.log(other) == run.whole_log[:3]


def test_a_client_that_reconnects_every_few_events_to_alternating_instances_gets_each_once(pair):
    cluster, servers = pair
    run = cluster.submit(servers[0], "ticker")
    listener = Listener(run, *servers, every=7)
    eventually(lambda: listener.connections > 20)
    run.release()

    listener.assert_complete()
    assert listener.ticks == list(range(run.state(servers[1])["values"]["ticks"]))
    assert run.starts == {"tick": 1}


def test_deleting_a_thread_on_the_other_instance_stops_its_node(pair):
    cluster, servers = pair
    run = cluster.submit(servers[0], hold="three")
    executor, other = executor_first(run.wait_for("started", "three"), servers)
    listeners = [Listener(run, server) for server in servers]
    eventually(lambda: all(listener.custom for listener in listeners))

    other.client.threads.delete(run.thread_id)

    run.wait_for("cancelled", "three")
    assert executor.answers(f"/threads/{run.thread_id}") == 404
    for listener in listeners:
        assert listener.finish().events[-1]["data"] != {"status": "success"}
