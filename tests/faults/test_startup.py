"""Instances start in any order and in any role, and say what they are waiting for."""

from tests.faults.cluster import sql
from tests.support import eventually, query, run_graphdock


def test_instances_that_start_together_migrate_once(make_cluster, private_postgres):
    url = private_postgres.create_database()
    query(url, "CREATE TABLE created (name text)")
    query(
        url,
        """CREATE FUNCTION record() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO public.created SELECT object_identity FROM pg_event_trigger_ddl_commands()
                WHERE command_tag IN ('CREATE SCHEMA', 'CREATE TABLE');
            -- Slow, so that the others arrive while the first is still at work.
            IF tg_tag = 'CREATE SCHEMA' THEN PERFORM pg_sleep(2); END IF;
        END $$""",
    )
    query(url, "CREATE EVENT TRIGGER record ON ddl_command_end EXECUTE FUNCTION record()")
    cluster = make_cluster({"DATABASE_URL": url})

    # They find PostgreSQL down, so that they all get in at the same moment.
    private_postgres.stop()
    servers = [cluster.start(wait=False) for _ in range(3)]
    for server in servers:
        server.wait_for_log("Waiting for PostgreSQL")
    private_postgres.start()

    for server in servers:
        server.wait_ready()
        cluster.submit(server).assert_finished(servers[0])
    created = query(url, "SELECT name FROM created")
    assert len(created) == len(set(created)) > 5


def test_a_server_waits_for_a_late_postgres_and_says_so(make_cluster, private_postgres):
    cluster = make_cluster({"DATABASE_URL": private_postgres.url()})
    private_postgres.stop()
    server = cluster.start(ready_path="/live")

    ready = server.http.get("/ready")
    assert (ready.status_code, ready.json()["failing"]) == (503, ["database"])
    assert server.http.post("/threads", json={}).status_code == 503
    assert not list(server.folder.rglob("*.db"))

    private_postgres.start()
    server.wait_ready()
    cluster.submit(server).assert_finished(server)


def test_a_server_that_is_waiting_for_postgres_stops_on_sigterm(make_cluster, private_postgres):
    private_postgres.stop()
    server = make_cluster({"DATABASE_URL": private_postgres.url()}).start(ready_path="/live")
    assert server.stop() == 0


def test_with_migrations_off_and_the_schema_behind_the_start_fails_and_says_what_to_run(either):
    server = either.start({"RUN_MIGRATIONS_ON_STARTUP": "false"}, wait=False)
    assert server.wait() != 0
    assert "graphdock db upgrade" in server.log
    assert "Traceback" not in server.log

    upgrade = run_graphdock("db", "upgrade", cwd=server.folder, env=server.env)
    assert upgrade.returncode == 0, upgrade.stdout
    server.start()
    either.submit(server).assert_finished(server)


def test_the_tables_of_another_application_are_left_alone(cluster, postgres_database):
    query(postgres_database.url, "CREATE TABLE threads AS SELECT 'theirs' AS owner")
    server = cluster.start({"DATABASE_SCHEMA": "agents"})
    cluster.submit(server).assert_finished(server)
    others = "SELECT schemaname, tablename FROM pg_tables WHERE schemaname IN ('public', 'graphdock')"
    assert sql(server, others) == [("public", "threads")]
    assert sql(server, "SELECT * FROM public.threads") == [("theirs",)]


def test_an_api_instance_executes_nothing_and_a_worker_serves_only_probes(cluster):
    api = cluster.start(flags=["--role", "api"])
    run = cluster.submit(api)
    worker = cluster.start(flags=["--role", "worker"])

    run.assert_finished(api)
    waited = api.client.runs.wait(None, "steps", input={"tag": "waited"})
    assert waited["pids"] == [worker.pid] * 4
    assert {execution.pid for execution in cluster.executions()} == {worker.pid}
    assert (worker.answers("/live"), worker.answers(f"/threads/{run.thread_id}")) == (200, 404)


def test_a_full_instance_leaves_runs_to_one_with_room(cluster):
    first = cluster.start({"MAX_CONCURRENT_RUNS": 2})
    runs = [cluster.submit(first, hold="one") for _ in range(3)]
    eventually(lambda: len(cluster.executions()) >= 2)
    second = cluster.start()

    assert [run.wait_for("started", "one").pid for run in runs] == [first.pid, first.pid, second.pid]
    cluster.release()
    for run in runs:
        run.assert_finished(first)
