"""SIGTERM to the command's own pid: no run is lost or marked failed, and no process is left."""

import signal

import psutil

from tests.faults.cluster import ONCE, SHORT_LEASE
from tests.faults.listener import Listener
from tests.support import eventually

# With no retry allowed, a hand-over that counted as a crash would fail its run.
DRAIN = {"WORKER_DRAIN_TIMEOUT": 5, "BG_JOB_MAX_RETRIES": 0}


def family(server) -> list[psutil.Process]:
    command = psutil.Process(server.pid)
    return [command, *command.children(recursive=True)]


def assert_gone(processes: list[psutil.Process]) -> None:
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    eventually(lambda: not any(map(alive, processes)))


def terminate(server) -> None:
    server.signal(signal.SIGTERM)
    eventually(lambda: server.answers("/ready") != 200)


def test_short_runs_finish_and_long_ones_pass_to_another_instance(cluster):
    leaving = cluster.start(DRAIN)
    last_step, mid_way, long = (cluster.submit(leaving, hold=step) for step in ("four", "two", "three"))
    for run, step in ((last_step, "four"), (mid_way, "two"), (long, "three")):
        run.wait_for("started", step)
    queued = cluster.submit(leaving, thread_id=long.thread_id)
    many_steps = cluster.submit(leaving, "laps", options={"config": {"recursion_limit": 10_000}})
    staying, processes = cluster.start(DRAIN), family(leaving)
    short_stream, cut_stream = Listener(last_step, leaving), Listener(long, leaving)
    rejoining = Listener(long, leaving, staying, reconnect=True)
    eventually(lambda: short_stream.custom and cut_stream.custom and rejoining.custom)

    terminate(leaving)
    last_step.release()
    mid_way.release()

    assert leaving.wait() == 0
    assert_gone(processes)
    last_step.assert_finished(staying)
    assert {execution.pid for execution in last_step.seen("started")} == {leaving.pid}
    short_stream.assert_complete()
    mid_way.assert_finished(staying)
    assert long.wait_for("started", "three", times=2).pid == staying.pid
    long.release()
    assert (long.outcome(staying), queued.outcome(staying)) == ("success", "success")
    assert queued.log(staying) == long.whole_log + queued.whole_log
    assert (long.starts, queued.starts) == (ONCE | {"three": 2}, ONCE)
    eventually(lambda: many_steps.seen("started")[-1].pid == staying.pid)
    many_steps.release()
    assert many_steps.outcome(staying) == "success"
    assert [execution.step for execution in many_steps.seen("started")] == many_steps.log(staying)[1:]
    assert not cut_stream.finish().closed_cleanly
    assert "end" not in cut_stream.names
    rejoining.assert_complete()
    assert [data["step"] for data in rejoining.custom] == ["one", "two", "three", "three", "four"]


def test_the_only_instance_picks_its_unfinished_runs_up_after_a_restart(either):
    server = either.start(DRAIN | {"WORKER_DRAIN_TIMEOUT": 0.5})
    run = either.submit(server, hold="three", options={"durability": "exit"})
    run.wait_for("started", "three")

    assert server.stop() == 0
    run.release()
    server.start()

    run.assert_finished(server, ONCE | {"three": 2})


def test_workers_share_a_port_replace_each_other_and_all_stop_on_one_signal(cluster):
    env = {"MAX_CONCURRENT_RUNS": 1, "LEASE_DURATION_SECONDS": 4, "WORKER_DRAIN_TIMEOUT": 0.5}
    server = cluster.start(env, flags=["--workers", 2])
    runs = [cluster.submit(server, hold="three") for _ in range(2)]
    for run in runs:
        run.wait_until_stored(server, "three")
    workers = [run.wait_for("started", "three").pid for run in runs]
    assert len(set(workers)) == 2

    [victim] = [process for process in family(server) if process.pid == workers[0]]
    victim.kill()
    assert runs[0].wait_for("started", "three", times=2).pid not in workers
    processes = family(server)
    assert server.stop() == 0
    assert_gone(processes)

    cluster.release()
    successor = cluster.start()
    runs[0].assert_finished(successor, ONCE | {"three": 3})
    runs[1].assert_finished(successor, ONCE | {"three": 2})


def test_workers_do_not_outlive_a_killed_command(cluster):
    server = cluster.start(flags=["--workers", 2])
    processes = family(server)
    assert len(processes) >= 3
    server.signal(signal.SIGKILL)
    assert_gone(processes)


def test_a_sync_node_that_never_returns_does_not_keep_the_process_alive(make_cluster):
    cluster = make_cluster(DRAIN | {"WORKER_DRAIN_TIMEOUT": 0.5})
    server = cluster.start()
    run = cluster.submit(server, "synchronous")
    run.wait_for("started", "wait")

    assert server.stop() == 0
    run.release()
    server.start()

    assert run.outcome(server) == "success"
    assert run.log(server) == [f"{run.tag}:input", f"{run.tag}:wait"]


def test_an_instance_stops_while_postgres_is_away_and_its_run_is_resumed(make_cluster, private_postgres):
    cluster = make_cluster(
        {"DATABASE_URL": private_postgres.url(), "WORKER_DRAIN_TIMEOUT": 0.5, **SHORT_LEASE}
    )
    server = cluster.start()
    run = cluster.submit(server, hold="three")
    run.wait_until_stored(server, "three")
    private_postgres.stop()

    assert server.stop() == 0
    private_postgres.start()
    run.release()
    server.start()

    run.assert_finished(server, ONCE | {"three": 2})
