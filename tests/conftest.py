"""Fixtures for every suite. A service starts when a test first asks for it, once in each pytest process."""

import uuid
from contextlib import contextmanager

import hypothesis
import pytest

from tests.support import Database, PgBouncer, Postgres, Redis, Servers
from tests.support.programs import UNAVAILABLE

DATABASES = ["sqlite", "postgres"]
SERVERS = pytest.StashKey[list]()
LOG_STARTS = pytest.StashKey[dict]()

# The same examples every time, and no limit on how long one may take.
hypothesis.settings.load_profile("ci")


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def postgres():
    """Shared, so never stop it: `private_postgres` is for that."""
    with Postgres() as service:
        yield service


@pytest.fixture(scope="session")
def pgvector(postgres):
    """Ask for this too if a test needs the extension in the shared PostgreSQL."""
    postgres.require_pgvector()


@pytest.fixture(scope="session")
def pgbouncer(postgres):
    with PgBouncer(postgres) as service:
        yield service


@pytest.fixture(scope="session")
def redis():
    """Shared, so never stop it: `private_redis` is for that."""
    with Redis() as service:
        yield service


@pytest.fixture
def redis_env(redis):
    """The variables that connect instances through the shared Redis, under a prefix of their own."""
    return {**redis.env, "REDIS_CHANNEL_PREFIX": f"{uuid.uuid4().hex}:"}


@pytest.fixture
def private_postgres():
    with Postgres() as service:
        yield service


@pytest.fixture
def private_redis():
    with Redis() as service:
        yield service


@contextmanager
def empty_database(request, kind: str):
    if kind == "sqlite":
        yield Database()
        return
    postgres = request.getfixturevalue("postgres")
    url = postgres.create_database()
    yield Database(url)
    postgres.drop_database(url)


@pytest.fixture(params=DATABASES)
def database(request):
    with empty_database(request, request.param) as database:
        yield database


@pytest.fixture(params=DATABASES, scope="module")
def module_database(request):
    with empty_database(request, request.param) as database:
        yield database


@pytest.fixture
def postgres_database(request):
    with empty_database(request, "postgres") as database:
        yield database


@pytest.fixture(scope="session")
def make_servers(request, tmp_path_factory):
    """`with make_servers() as serve:` in a fixture that needs servers for exactly its own life."""
    return lambda: Servers(tmp_path_factory, request.config.stash[SERVERS])


@pytest.fixture
def serve(make_servers):
    with make_servers() as servers:
        yield servers


@pytest.fixture(scope="module")
def module_serve(make_servers):
    with make_servers() as servers:
        yield servers


@pytest.fixture
def client(server):
    """For a suite that has a `server`."""
    return server.client


@pytest.fixture
def thread(client):
    return client.threads.create()["thread_id"]


def pytest_configure(config):
    config.stash[SERVERS] = []


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under xdist a file stays on one worker, so its servers start once, unless a test names a group."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}.{item.path.stem}"))
    return (yield)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    item.stash[LOG_STARTS] = {server: server.log_path.stat().st_size for server in item.config.stash[SERVERS]}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """A failure shows what each server logged during the test."""
    report = yield
    if report.failed:
        for server in item.config.stash[SERVERS]:
            start = item.stash.get(LOG_STARTS, {}).get(server, 0)
            if lines := server.log_path.read_bytes()[start:].decode(errors="replace").splitlines():
                report.sections.append((f"Captured log of {server.log_path}", "\n".join(lines[-80:])))
    return report


def pytest_terminal_summary(terminalreporter):
    reasons = [report.longrepr[2] for report in terminalreporter.stats.get("skipped", [])]
    for reason in sorted({reason for reason in reasons if UNAVAILABLE in reason}):
        line = f"{reasons.count(reason)} TESTS DID NOT RUN. {reason.removeprefix('Skipped: ')}"
        terminalreporter.write_line(line, yellow=True, bold=True)
