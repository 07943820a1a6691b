"""After `kill -9`, every acknowledged run ends, and no stored step is executed again."""

import time

from tests.faults.cluster import ONCE, SHORT_LEASE, STEPS, Run, executor_first
from tests.faults.listener import Listener
from tests.support import eventually


def test_a_run_killed_in_its_third_step_finishes_after_a_restart_and_its_stream_resumes(either):
    server = either.start(SHORT_LEASE)
    run = either.submit(server, hold="three")
    listener = Listener(run, server, reconnect=True)
    run.wait_until_stored(server, "three")
    eventually(lambda: len(listener.custom) == 3)

    server.kill()
    run.release()
    server.start()

    run.assert_finished(server, ONCE | {"three": 2})
    listener.assert_complete()
    assert [data["step"] for data in listener.custom] == ["one", "two", "three", "three", "four"]


def test_another_instance_takes_over_within_twelve_seconds_by_default(cluster):
    servers = cluster.start_many(2)
    run = cluster.submit(servers[0], hold="three")
    victim, survivor = executor_first(run.wait_for("started", "three"), servers)
    listener = Listener(run, survivor)
    run.wait_until_stored(survivor, "three")

    killed_at = time.time()
    victim.kill()
    run.release()

    takeover = run.wait_for("started", "three", times=2)
    assert takeover.pid == survivor.pid
    assert takeover.at - killed_at < 12
    run.assert_finished(survivor, ONCE | {"three": 2})
    listener.assert_complete()


def test_eighty_running_and_queued_runs_survive_the_death_of_every_instance(cluster, redis_env):
    servers = cluster.start_many(2, SHORT_LEASE | redis_env)
    running = [cluster.submit(servers[n % 2], hold="three") for n in range(40)]
    queued = [cluster.submit(servers[n // 20], thread_id=run.thread_id) for n, run in enumerate(running)]
    for run in running:
        run.wait_until_stored(servers[0], "three")
    assert {run.status(servers[0]) for run in queued} == {"pending"}

    for server in servers:
        server.kill()
    cluster.release()
    servers = cluster.start_many(2, SHORT_LEASE | redis_env)

    for first, second in zip(running, queued, strict=True):
        assert (first.outcome(servers[0]), second.outcome(servers[1])) == ("success", "success")
        assert second.log(servers[0]) == first.whole_log + second.whole_log
        assert (first.starts, second.starts) == (ONCE | {"three": 2}, ONCE)


def test_an_answer_survives_a_crash_and_does_not_answer_the_next_question(either):
    server = either.start(SHORT_LEASE)
    asked = either.submit(server, "questions", hold="first")
    assert asked.outcome(server) == "success"
    created = server.client.runs.create(asked.thread_id, "questions", command={"resume": "yes"})
    run = Run(either, asked.tag, asked.thread_id, created["run_id"])
    run.wait_for("started", "first")

    server.kill()
    run.release()
    server.start()

    assert run.outcome(server) == "success"
    assert run.log(server) == [f"{run.tag}:input", {"first": "yes"}]
    assert [pause["value"] for pause in run.state(server)["interrupts"]] == ["second"]
    assert run.starts == {"first": 2}


def test_a_run_that_keeps_killing_its_instance_fails_at_the_retry_limit_and_frees_its_thread(either):
    server = either.start(SHORT_LEASE | {"BG_JOB_MAX_RETRIES": 1})
    poison = either.submit(server, hold="two", crash="three")
    follower = either.submit(server, thread_id=poison.thread_id)
    poison.wait_until_stored(server, "two")

    poison.release()
    server.wait()
    server.start(wait=False)
    server.wait()
    server.start()

    assert (poison.outcome(server), follower.outcome(server)) == ("error", "success")
    assert (poison.starts["one"], poison.starts["three"], follower.starts) == (1, 2, ONCE)
    assert follower.log(server)[-5:] == follower.whole_log
    assert server.client.runs.join(poison.thread_id, poison.run_id)["__error__"]["message"]


def test_a_cancel_sent_after_the_instance_died_is_obeyed_and_the_run_is_not_retried(cluster):
    servers = cluster.start_many(2, SHORT_LEASE)
    run = cluster.submit(servers[0], hold="three")
    victim, survivor = executor_first(run.wait_for("started", "three"), servers)
    follower = cluster.submit(survivor, thread_id=run.thread_id)
    run.wait_until_stored(survivor, "three")

    victim.kill()
    survivor.client.runs.cancel(run.thread_id, run.run_id)

    assert (run.outcome(survivor), follower.outcome(survivor)) == ("interrupted", "success")
    assert run.starts == dict.fromkeys(STEPS[:3], 1)
    assert follower.log(survivor) == run.whole_log[:3] + follower.whole_log


def test_a_run_that_keeps_killing_its_instance_does_not_use_up_the_retries_of_its_neighbour(either):
    server = either.start(SHORT_LEASE | {"BG_JOB_MAX_RETRIES": 1})
    poison, neighbour = either.submit(server, hold="two", crash="three"), either.submit(server, hold="two")
    for run in (poison, neighbour):
        run.wait_until_stored(server, "two")

    poison.release()
    server.wait()
    server.start(wait=False)
    server.wait()
    neighbour.release()
    server.start()

    assert (poison.outcome(server), neighbour.outcome(server)) == ("error", "success")
