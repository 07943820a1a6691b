"""PostgreSQL and Redis are reached in the ways that hosts offer them."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
import redis as redis_client

from tests.faults.cluster import ONCE, PROJECT, SHORT_LEASE, executor_first
from tests.faults.listener import Listener
from tests.support import Postgres, Redis, eventually, free_port, query, run_graphdock
from tests.support.certificate import Certificate

PASSWORD = "p@ss/w:rd%40 #?"
USER = f"app:{quote(PASSWORD, safe='')}"


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return Certificate(tmp_path_factory.mktemp("tls") / "authority.pem")


@pytest.fixture(scope="module")
def managed(certificate):
    """As a host runs it: TLS and a password are required, and the role can create no extension."""
    with Postgres(certificate) as postgres:
        query(postgres.url(), f"CREATE ROLE app LOGIN PASSWORD '{PASSWORD}'")
        query(postgres.url(), "CREATE DATABASE app OWNER app")
        yield postgres


@pytest.fixture
def upgrade(managed, certificate, tmp_path):
    """Runs `db upgrade` into a new schema with these variables; returns its result, and whether it worked."""

    def upgrade(**variables):
        port, schema = managed.port, f"s{uuid.uuid4().hex}"
        stranger = Certificate(tmp_path / "stranger.pem").path
        places = {"at": f"127.0.0.1:{port}", "dead": f"127.0.0.1:{free_port()}", "port": port}
        fields = {"user": USER, "authority": certificate.path, "stranger": stranger, **places}
        env = {name: value.format(**fields) for name, value in variables.items()}
        result = run_graphdock("db", "upgrade", cwd=PROJECT, env=env | {"DATABASE_SCHEMA": schema})
        return result, bool(
            query(managed.url("app"), "SELECT 1 FROM pg_tables WHERE schemaname = $1", schema)
        )

    return upgrade


@pytest.mark.parametrize(
    "url",
    [
        "postgres://{user}@{at}/app",
        "postgresql+asyncpg://{user}@{at}/app?ssl=require",
        "postgresql+psycopg://{user}@{at}/app?sslmode=require&channel_binding=require",
        "postgresql://{user}@{at}/app?sslmode=verify-full&sslrootcert={authority}&connect_timeout=10&keepalives=1",
        "postgresql://{user}@{dead},{at}/app?target_session_attrs=read-write",
        "postgresql://{user}@/app?host=127.0.0.1&port={port}&options=-c%20statement_timeout%3D60000",
    ],
)
def test_a_url_as_a_host_hands_it_out_works(upgrade, url):
    result, migrated = upgrade(DATABASE_URL=url)
    assert (result.returncode, migrated) == (0, True), result.stdout


def test_the_postgres_variables_stand_for_a_url(upgrade):
    parts = {"HOST": "127.0.0.1", "PORT": "{port}", "USER": "app", "PASSWORD": PASSWORD, "DB": "app"}
    result, migrated = upgrade(**{f"POSTGRES_{name}": value for name, value in parts.items()})
    assert (result.returncode, migrated) == (0, True), result.stdout


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://app:wrong-secret@{at}/app", "password authentication failed"),
        ("postgresql://{user}@{at}/absent", '"absent" does not exist'),
        ("postgresql://{user}@{at}/app?sslmode=disable", "no encryption"),
        ("postgresql://{user}@{at}/app?sslmode=verify-full&sslrootcert={stranger}", "certificate"),
    ],
)
def test_a_wrong_url_is_refused_with_its_cause_and_without_its_password(upgrade, url, cause):
    result, migrated = upgrade(DATABASE_URL=url)
    assert (result.returncode, migrated) == (1, False)
    assert cause in " ".join(result.stdout.split())
    assert not any(text in result.stdout for text in ("wrong-secret", PASSWORD, USER, "Traceback"))


def test_a_server_works_over_verified_tls_and_outlives_its_connections(make_cluster, managed, certificate):
    options = f"sslmode=verify-full&sslrootcert={certificate.path}"
    cluster = make_cluster({"DATABASE_URI": f"postgres://{USER}@127.0.0.1:{managed.port}/app?{options}"})
    server = cluster.start()
    run = cluster.submit(server, hold="three")
    run.wait_until_stored(server, "three")

    assert query(
        managed.url(), "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'app'"
    )
    run.release()

    run.assert_finished(server)
    assert PASSWORD not in server.log
    assert USER not in server.log


def test_two_instances_behind_pgbouncer_migrate_run_stream_and_take_over(
    make_cluster, pgbouncer, postgres_database
):
    cluster = make_cluster({"DATABASE_URL": pgbouncer.url(postgres_database.url), **SHORT_LEASE})
    servers = cluster.start_many(2)
    with ThreadPoolExecutor(10) as threads:
        runs = list(threads.map(lambda n: cluster.submit(servers[n % 2]), range(40)))
    for run in runs:
        run.assert_finished(servers[0])

    run = cluster.submit(servers[0], hold="three")
    victim, survivor = executor_first(run.wait_for("started", "three"), servers)
    listener = Listener(run, survivor)
    run.wait_until_stored(survivor, "three")
    victim.kill()
    run.release()
    run.assert_finished(survivor, ONCE | {"three": 2})
    listener.assert_complete()


def woken_only_by_redis(cluster, env: dict) -> list:
    """An API instance and a worker that poll too seldom for any test to pass by polling."""
    env = {**env, "POSTGRES_POLL_INTERVAL_SECONDS": 3600}
    servers = [cluster.start(env, flags=["--role", role], wait=False) for role in ("api", "worker")]
    for server in servers:
        server.wait_ready()
    return servers


def assert_they_wake_each_other(cluster, api, worker) -> None:
    # An instance sends no wake-up until it has heard that its own subscription stands.
    eventually(lambda: all(server.http.get("/ready").json()["failing"] == [] for server in (api, worker)))
    run = cluster.submit(api, "ticker")
    listener = Listener(run, api)
    listener.wait_for_more(5)
    api.client.runs.cancel(run.thread_id, run.run_id, wait=True)
    assert listener.finish().events[-1]["data"] == {"status": "interrupted"}


def test_redis_over_tls_carries_wake_ups_under_the_prefix_and_stores_nothing(cluster, certificate):
    with Redis("requirepass s3cret", certificate=certificate) as redis:
        url = f"rediss://:s3cret@127.0.0.1:{redis.port}/0?ssl_ca_certs={certificate.path}"
        with redis_client.from_url(url) as client, client.pubsub(ignore_subscribe_messages=True) as tap:
            tap.psubscribe("*")
            env = {**redis.env, "REDIS_URL": url, "REDIS_CHANNEL_PREFIX": "blue:"}
            api, worker = woken_only_by_redis(cluster, env)
            eventually(lambda: redis.subscribers(url) >= 3)

            assert_they_wake_each_other(cluster, api, worker)

            tap.get_message(timeout=1)
            channels = {message["channel"] for message in iter(lambda: tap.get_message(timeout=0.2), None)}
            assert channels
            assert all(channel.startswith(b"blue:") for channel in channels)
            assert client.dbsize() == 0
            assert "s3cret" not in api.log


def test_instances_follow_sentinel_to_a_new_master(cluster, private_redis):
    watch = [
        f"sentinel monitor main 127.0.0.1 {private_redis.port} 1",
        "sentinel down-after-milliseconds main 1000",
    ]
    with (
        Redis(f"replicaof 127.0.0.1 {private_redis.port}") as replica,
        redis_client.from_url(replica.url) as client,
    ):
        eventually(lambda: client.info("replication")["master_link_status"] == "up")
        with Redis(*watch, sentinel=True) as sentinel:
            url = f"redis+sentinel://127.0.0.1:{free_port()},127.0.0.1:{sentinel.port}/main/0"
            api, worker = woken_only_by_redis(cluster, {**sentinel.env, "REDIS_URL": url})
            eventually(lambda: private_redis.subscribers() >= 2)
            assert_they_wake_each_other(cluster, api, worker)

            private_redis.kill()

            eventually(lambda: replica.subscribers() >= 2)
            assert_they_wake_each_other(cluster, api, worker)
