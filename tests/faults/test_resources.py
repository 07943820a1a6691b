"""Clients cannot make the server hold memory or connections; storage is given back, never corrupted."""

import os
from contextlib import ExitStack, contextmanager

import psutil
import pytest

from tests.conformance.support import frames
from tests.faults.cluster import sql, stored_rows, tables
from tests.support import eventually

FROM_THE_START = {"Last-Event-ID": "-1"}


@pytest.mark.timeout(240)
def test_a_client_that_stops_reading_a_200_mb_stream_costs_the_server_under_64_mb(either):
    server = either.start()
    assert either.submit(server, "ticker", ticks=3, padding=200_000).outcome(server) == "success"
    process = psutil.Process(server.pid)
    memory = [process.memory_info().rss]
    run = either.submit(server, "ticker", ticks=1000, padding=200_000)

    def finished():
        memory.append(process.memory_info().rss)
        return run.status(server) == "success"

    with server.http.stream("GET", f"{run.path}/stream", headers=FROM_THE_START) as stalled:
        eventually(finished, 120)
        ticks = []
        for event in frames(stalled, 100):
            memory.append(process.memory_info().rss)
            if event["event"] == "custom":
                ticks.append((event["data"]["tick"], len(event["data"]["padding"])))

    assert max(memory) - memory[0] < 64e6
    assert ticks == [(tick, 200_000) for tick in range(1000)]
    assert run.starts == {"tick": 1}


def test_300_idle_streams_hold_no_database_connection(cluster):
    servers = cluster.start_many(2, {"DATABASE_POOL_SIZE": 1})
    runs = [cluster.submit(servers[0], hold="three") for _ in range(30)]
    activity = """SELECT state FROM pg_stat_activity
        WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()"""

    with ExitStack() as stack:
        streams = []
        for n in range(300):
            path = f"{runs[n // 10].path}/stream"
            response = stack.enter_context(servers[n % 2].http.stream("GET", path, headers=FROM_THE_START))
            streams.append(frames(response, 100))
        for stream in streams:
            assert next(stream)["event"] == "metadata"

        # Each instance has its one pooled connection and its heartbeat's, and they are free for other work.
        assert len(sql(servers[0], activity)) <= 4
        eventually(lambda: set(sql(servers[0], activity)) == {("idle",)})
        for server in servers:
            cluster.submit(server).assert_finished(server)

        cluster.release()
        for stream in streams:
            steps = [event["data"]["step"] for event in stream if event["event"] == "custom"]
            assert steps == ["one", "two", "three", "four"]
    for run in runs:
        run.assert_finished(servers[1])


def test_deleting_a_thread_busy_or_idle_leaves_no_row_of_it(either):
    server = either.start()
    bystander = either.submit(server)
    bystander.assert_finished(server)
    before = stored_rows(server)
    idle, paused = either.submit(server), either.submit(server, "questions")
    busy = either.submit(server, hold="three", chatty=True)
    queued = either.submit(server, thread_id=busy.thread_id)
    assert (idle.outcome(server), paused.outcome(server)) == ("success", "success")
    busy.wait_until_stored(server, "three")
    assert stored_rows(server) != before

    for run in (idle, paused, busy):
        server.client.threads.delete(run.thread_id)

    assert stored_rows(server) == before
    busy.wait_for("cancelled", "three")
    server.stop()
    assert stored_rows(server) == before
    assert queued.starts == {}


@contextmanager
def sqlite_cannot_grow(server):
    """The kernel refuses to extend the files, which needs no privileges, unlike a small file system."""
    if not hasattr(psutil, "RLIMIT_FSIZE"):
        pytest.skip("only Linux can limit the files of a running process")
    process = psutil.Process(server.pid)
    soft, hard = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (1_000_000, hard))
    yield
    process.rlimit(psutil.RLIMIT_FSIZE, (soft, hard))


@contextmanager
def postgres_reports_a_full_disk(server):
    """Every write fails with the error that PostgreSQL gives when it cannot extend a table."""
    body = "BEGIN RAISE disk_full USING MESSAGE = 'could not extend file'; END"
    sql(server, f"CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$ {body} $$")
    for table in tables(server):
        sql(
            server, f"CREATE TRIGGER no_room BEFORE INSERT ON {table} FOR EACH ROW EXECUTE FUNCTION no_room()"
        )
    yield
    for table in tables(server):
        sql(server, f"DROP TRIGGER no_room ON {table}")


def test_a_full_disk_gives_clear_errors_and_corrupts_nothing(either, database):
    # Heartbeats cannot be written either, and a run whose lease has lapsed takes no further step.
    server = either.start({"BG_JOB_MAX_RETRIES": 0, "LEASE_DURATION_SECONDS": 600})
    run = either.submit(server, hold="three")
    run.wait_until_stored(server, "three")
    acknowledged = {run.thread_id}

    with (postgres_reports_a_full_disk if database.url else sqlite_cannot_grow)(server):
        for size in (100_000, 0):
            metadata = {"filler": os.urandom(size).hex()}
            while (reply := server.http.post("/threads", json={"metadata": metadata})).is_success:
                acknowledged.add(reply.json()["thread_id"])
                assert len(acknowledged) < 200
            assert reply.status_code == 503
            assert "disk is full" in reply.json()["detail"]
        run.release()
        run.wait_for("finished", "four")
        server.wait_for_log("disk is full")
        assert (run.status(server), run.log(server)) == ("running", run.whole_log[:3])
        ready = server.http.get("/ready")
        assert (ready.status_code, ready.json()["database"]) == (503, "unwritable")
        assert server.answers("/live") == 200

    server.wait_ready()
    run.assert_finished(server)
    server.kill()
    server.start()
    run.assert_finished(server)
    assert {thread["thread_id"] for thread in server.client.threads.search(limit=1000)} == acknowledged
    if not database.url:
        assert sql(server, "PRAGMA integrity_check") == [("ok",)]
