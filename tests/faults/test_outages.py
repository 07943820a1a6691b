"""While PostgreSQL or Redis is away, runs wait. Afterwards nothing is lost, doubled or executed again."""

import signal
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

from tests.faults.listener import Listener
from tests.support import eventually

# Past the lease (8 s), a request's patience (8 s) and the limit for a statement (30 s).
LONGER_THAN_EVERY_TIMEOUT = 35


@contextmanager
def crashed(postgres):
    postgres.stop()
    yield
    postgres.start()


@contextmanager
def unresponsive(postgres):
    """Connections stay open and nothing answers, as when the network drops packets."""
    postgres.signal(signal.SIGSTOP)
    backends = psutil.Process(postgres.pid).children()

    def signal_backends(number):
        for backend in backends:
            with suppress(psutil.NoSuchProcess):
                backend.send_signal(number)

    try:
        signal_backends(signal.SIGSTOP)
        yield
    finally:
        signal_backends(signal.SIGCONT)
        postgres.signal(signal.SIGCONT)


def assert_every_tick_once(run, server, listeners) -> None:
    assert run.outcome(server) == "success"
    assert run.starts == {"tick": 1}
    ticks = list(range(run.state(server)["values"]["ticks"]))
    for listener in [*listeners, Listener(run, server)]:
        listener.assert_complete()
        assert listener.ticks == ticks


def outage(away, seconds):
    name = f"{away.__name__}-{seconds}s"
    return pytest.param(away, seconds, id=name, marks=pytest.mark.xdist_group(name))


@pytest.mark.timeout(240)
@pytest.mark.parametrize(
    ("away", "seconds"),
    [
        outage(crashed, 5),
        outage(crashed, LONGER_THAN_EVERY_TIMEOUT),
        outage(unresponsive, LONGER_THAN_EVERY_TIMEOUT),
    ],
)
def test_runs_and_streams_outlast_postgres_being_away(make_cluster, private_postgres, away, seconds):
    cluster = make_cluster({"DATABASE_URL": private_postgres.url(), "BG_JOB_MAX_RETRIES": 0})
    servers = cluster.start_many(2)
    streaming = cluster.submit(servers[0], "ticker")
    ends_meanwhile = cluster.submit(servers[1], hold="two")
    queued = cluster.submit(servers[0], thread_id=ends_meanwhile.thread_id)
    waits = cluster.submit(servers[1], hold="three")
    listeners = [Listener(streaming, server) for server in servers]
    for listener in listeners:
        listener.wait_for_more(5)
    ends_meanwhile.wait_for("started", "two")
    waits.wait_for("started", "three")

    with away(private_postgres):
        back_at = time.monotonic() + seconds
        ends_meanwhile.release()
        if seconds == LONGER_THAN_EVERY_TIMEOUT:
            ready, refused = servers[0].http.get("/ready"), servers[0].http.post("/threads", json={})
            assert (ready.status_code, refused.status_code, servers[0].answers("/live")) == (503, 503, 200)
            assert ready.json()["failing"] == ["database"]
            assert "PostgreSQL" in refused.json()["detail"]
        time.sleep(max(0, back_at - time.monotonic()))

    for server, listener in zip(servers, listeners, strict=True):
        server.wait_ready()
        listener.wait_for_more(5)
    assert (ends_meanwhile.outcome(servers[0]), queued.outcome(servers[0])) == ("success", "success")
    cluster.release()
    assert_every_tick_once(streaming, servers[1], listeners)
    waits.assert_finished(servers[0])
    assert queued.log(servers[0]) == ends_meanwhile.whole_log + queued.whole_log
    assert set(ends_meanwhile.starts.values()) == set(queued.starts.values()) == {1}


def test_redis_restarted_empty_in_mid_stream_loses_and_doubles_no_event(cluster, private_redis):
    servers = cluster.start_many(2, private_redis.env)
    run = cluster.submit(servers[0], "ticker")
    listeners = [Listener(run, server) for server in servers]

    def all_hear_more():
        for listener in listeners:
            listener.wait_for_more(20)

    all_hear_more()
    private_redis.kill()
    all_hear_more()
    eventually(lambda: servers[0].http.get("/ready").json()["failing"] == ["redis"])
    assert (servers[0].answers("/ready"), servers[0].answers("/live")) == (200, 200)
    cluster.submit(servers[1]).assert_finished(servers[0])
    private_redis.start()
    eventually(lambda: private_redis.subscribers() >= 2)
    all_hear_more()
    run.release()

    assert_every_tick_once(run, servers[1], listeners)
