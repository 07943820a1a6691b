"""An instance that is frozen is replaced and fenced; one whose loop is blocked keeps its runs."""

import signal
import time

import pytest

from tests.faults.cluster import ONCE, SHORT_LEASE, SHORT_LEASE_S, STEPS, executor_first, stored_rows
from tests.faults.listener import Listener
from tests.support import eventually


@pytest.fixture
def replaced(cluster):
    """A run whose instance is frozen in step three, and the instance that now executes that step."""
    servers = cluster.start_many(2, SHORT_LEASE)
    run = cluster.submit(servers[0], hold="three", chatty=True)
    frozen, successor = executor_first(run.wait_for("started", "three"), servers)
    run.wait_until_stored(successor, "three")
    frozen.signal(signal.SIGSTOP)
    assert run.wait_for("started", "three", times=2).pid == successor.pid
    return run, frozen, successor


def thaw(run, frozen):
    """Its node is free to finish at once, and it shuts down in order, so it tries every write that it has."""
    run.cluster.release(frozen.pid)
    frozen.signal(signal.SIGCONT)
    eventually(lambda: frozen.pid in [e.pid for e in run.seen("finished", "three") + run.seen("cancelled")])
    frozen.wait_ready()
    frozen.stop()


def test_an_instance_thawed_while_its_successor_works_writes_no_checkpoint_and_no_event(replaced):
    run, frozen, successor = replaced
    thaw(run, frozen)
    assert (run.status(successor), run.state(successor)["next"]) == ("running", ["three"])
    run.release()

    assert run.outcome(successor) == "success"
    assert run.log(successor) == run.whole_log
    assert [e.step for e in run.seen("started") if e.pid == successor.pid] == ["three", "four"]
    writers = [frozen.pid, frozen.pid, successor.pid, successor.pid]
    history = successor.client.threads.get_history(run.thread_id, limit=100)
    assert [state["values"].get("pids", []) for state in history] == [writers[:n] for n in (4, 3, 2, 1, 0, 0)]
    replay = Listener(run, successor)
    replay.assert_complete()
    pids = [data["pid"] for data in replay.custom]
    assert set(pids[pids.index(successor.pid) :]) == {successor.pid}
    assert [data["pid"] for data in replay.custom if data["step"] == "four"] == [successor.pid]


def test_an_instance_thawed_after_its_successor_finished_changes_no_row(replaced):
    run, frozen, successor = replaced
    run.cluster.release(successor.pid)
    run.assert_finished(successor, ONCE | {"three": 2})
    before = stored_rows(successor)

    thaw(run, frozen)

    assert stored_rows(successor) == before


def test_a_node_that_blocks_its_loop_for_longer_than_the_lease_runs_once(cluster):
    servers = cluster.start_many(2, SHORT_LEASE)
    run = cluster.submit(servers[0], hold="one", block="three")
    blocked, other = executor_first(run.wait_for("started", "one"), servers)
    run.release()
    run.wait_for("started", "three")

    time.sleep(2.5 * SHORT_LEASE_S)
    assert run.status(other) == "running"
    cluster.release(f"{run.tag}-loop")

    run.assert_finished(other)
    assert "graphs.py" in blocked.log


def test_a_hung_run_ends_at_its_deadline_and_the_next_one_starts(either):
    server = either.start({"BG_JOB_TIMEOUT_SECS": 3})
    hung = either.submit(server, hold="three")
    follower = either.submit(server, thread_id=hung.thread_id)

    assert (hung.outcome(server), follower.outcome(server)) == ("timeout", "success")
    hung.wait_for("cancelled", "three")
    assert follower.log(server) == hung.whole_log[:3] + follower.whole_log
    assert hung.starts == dict.fromkeys(STEPS[:3], 1)


def test_another_instance_enforces_the_deadline_of_a_run_that_blocks_its_loop(cluster):
    servers = cluster.start_many(2, SHORT_LEASE | {"BG_JOB_TIMEOUT_SECS": 4})
    run = cluster.submit(servers[0], hold="one", block="three")
    blocked, other = executor_first(run.wait_for("started", "one"), servers)
    run.release()

    assert run.outcome(other) == "timeout"
    before = run.log(other)
    cluster.release(f"{run.tag}-loop")
    run.wait_for("finished", "three")
    blocked.stop()

    assert (run.status(other), run.log(other)) == ("timeout", before)
