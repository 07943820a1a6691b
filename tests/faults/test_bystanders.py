"""What is wrong with one run or one thread holds up no other, and ends."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import asyncpg
import pytest

from tests.faults.cluster import Cluster, sql
from tests.support import eventually

LATER = {"after_seconds": 3600}


@pytest.fixture(scope="module")
def shared(module_serve, module_database, tmp_path_factory):
    return Cluster(module_serve, tmp_path_factory.mktemp("ledger"), module_database.env)


@pytest.fixture(scope="module")
def server(shared):
    return shared.start()


def blob(server, data: bytes) -> str:
    return f"'\\x{data.hex()}'" if "DATABASE_URL" in server.env else f"x'{data.hex()}'"


def make_due(server, run, change: str) -> None:
    sql(server, f"UPDATE gd.runs SET {change}, not_before = 0, ready_at = 0 WHERE run_id = '{run.run_id}'")


@pytest.mark.parametrize(("column", "data"), [("spec", b"other key"), ("spec", b"\0{"), ("private", b"\0[]")])
def test_a_run_that_cannot_be_read_fails_alone_and_says_why(shared, server, column, data):
    damaged = shared.submit(server, options=LATER)
    follower = shared.submit(server, thread_id=damaged.thread_id)
    make_due(server, damaged, f"{column} = {blob(server, data)}")

    shared.submit(server, options={"after_seconds": 0.01}).assert_finished(server)
    follower.assert_finished(server)
    assert (damaged.status(server), damaged.starts) == ("error", {})
    error = server.http.get(f"{damaged.path}/join").json()["__error__"]
    assert error["error"] == "Unreadable"
    assert "damaged" in error["message"]
    assert len(server.client.runs.list(damaged.thread_id)) == 2


def test_a_cron_that_cannot_be_read_stops_no_other(shared, server):
    bodies = [shared.request() | {"schedule": "@yearly"} for _ in range(2)]
    damaged, sound = (server.http.post("/runs/crons", json=body).json()["cron_id"] for body in bodies)
    sql(server, f"UPDATE gd.crons SET payload = {blob(server, b'other key')} WHERE cron_id = '{damaged}'")
    sql(server, "UPDATE gd.crons SET due_at = 0")

    eventually(lambda: bodies[1]["input"]["tag"] in [execution.tag for execution in shared.executions()])
    server.wait_for_log("A cron cannot be read")
    for cron_id in (damaged, sound):
        server.client.crons.delete(cron_id)


def test_a_run_on_a_damaged_thread_ends(shared, server):
    first = shared.submit(server)
    first.assert_finished(server)
    for table, column in (("threads", "state"), ("checkpoints", "data")):
        where = f"thread_id = '{first.thread_id}'"
        sql(server, f"UPDATE gd.{table} SET {column} = {blob(server, b'other key')} WHERE {where}")

    assert shared.submit(server, thread_id=first.thread_id).outcome(server) == "error"
    assert server.client.threads.get(first.thread_id)["error"]["error"] == "Unreadable"


def test_a_run_is_rolled_back_on_a_thread_whose_history_is_damaged(shared, server):
    first = shared.submit(server)
    first.assert_finished(server)
    run = shared.submit(server, thread_id=first.thread_id, hold="three")
    run.wait_until_stored(server, "three")
    sql(server, f"UPDATE gd.writes SET data = {blob(server, b'other key')} WHERE run_id = '{first.run_id}'")

    server.client.runs.cancel(run.thread_id, run.run_id, action="rollback")

    eventually(lambda: server.answers(run.path) == 404)
    assert server.client.threads.get(run.thread_id)["values"]["log"] == first.whole_log


def test_a_node_whose_write_the_database_always_refuses_is_not_tried_for_ever(shared, server):
    run = shared.submit(server, "refused", options=LATER)
    make_due(server, run, "refusals = 19")

    assert (run.outcome(server), run.starts) == ("error", {"refuse": 1})
    assert "disk is full" in server.client.threads.get(run.thread_id)["error"]["message"]


def test_a_run_that_rests_between_refused_writes_can_be_cancelled(shared, server):
    run = shared.submit(server, "refused", options=LATER)
    make_due(server, run, "refusals = 18")
    server.wait_for_log("is tried again")

    server.client.runs.cancel(run.thread_id, run.run_id)

    assert (run.outcome(server), run.starts) == ("interrupted", {"refuse": 1})


def test_only_refusals_count_towards_that_limit(shared, server):
    run = shared.submit(server, "refused", options=LATER)
    make_due(server, run, "attempt = 30, refusals = 8")

    counted = f"SELECT refusals FROM gd.runs WHERE run_id = '{run.run_id}'"
    eventually(lambda: sql(server, counted)[0][0] > 8)

    server.client.runs.cancel(run.thread_id, run.run_id)
    assert run.outcome(server) == "interrupted"


def test_an_outage_does_not_fail_a_run_that_is_at_that_limit(shared, server):
    run = shared.submit(server, "cut_off", options=LATER)
    make_due(server, run, "refusals = 19")

    assert (run.outcome(server), run.starts) == ("success", {"miss": 3})


@contextmanager
def locked(url: str, thread_id: str):
    with asyncio.Runner() as runner:
        connection = runner.run(asyncpg.connect(url))
        try:
            lock = f"SELECT 1 FROM graphdock.threads WHERE thread_id = '{thread_id}' FOR UPDATE"
            runner.run(connection.execute(f"BEGIN; {lock}"))
            yield
        finally:
            runner.run(connection.close())


@pytest.mark.parametrize("module_database", ["postgres"], indirect=True)
def test_a_locked_thread_holds_up_only_its_own_runs(shared, server, module_database):
    stuck = shared.submit(server, hold="three")
    stuck.wait_until_stored(server, "three")

    with ThreadPoolExecutor() as pool, locked(module_database.url, stuck.thread_id):
        queued = pool.submit(shared.submit, server, thread_id=stuck.thread_id)
        stuck.release()
        stuck.wait_for("finished", "four")
        for options in ({}, {"after_seconds": 0.01}):
            bystander = shared.submit(server, options=options)
            assert server.http.get(f"{bystander.path}/join").json()["log"] == bystander.whole_log
        assert (stuck.status(server), queued.done()) == ("running", False)

    assert (stuck.outcome(server), queued.result().outcome(server)) == ("success", "success")
    assert stuck.log(server) == stuck.whole_log + queued.result().whole_log
