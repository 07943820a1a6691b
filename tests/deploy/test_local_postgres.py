"""`dev --postgres`."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest

from graphdock.cli.local_postgres import local_postgres
from graphdock.config.load import load_settings
from graphdock.errors import ConfigError, Unavailable
from tests.deploy.support import FakeDocker, run, write_files
from tests.support import clean_environment, free_port, query, require
from tests.support.process import is_listening

FILES = {
    "aegra.json": {"graphs": {"agent": "./graph.py:graph"}},
    "graph.py": "from langgraph.graph import *\n"
    "graph = StateGraph(MessagesState).add_node('a', lambda state: {}).add_edge(START, 'a')",
}


@pytest.fixture
def project():
    """Not under pytest's own folder: under root, PostgreSQL runs as a user who may not enter that."""
    folder = Path(tempfile.mkdtemp(prefix="graphdock-test-"))
    folder.chmod(0o755)
    write_files(folder, FILES)
    yield folder
    shutil.rmtree(folder)


def settings_of(project, **variables):
    return load_settings(project / "aegra.json", command="dev", postgres=True, environ=variables)


def use_docker(monkeypatch, folder, *, engine):
    docker = FakeDocker(folder, engine=engine)
    monkeypatch.setenv("PATH", docker.env["PATH"])
    return docker


def test_with_no_engine_local_programs_serve_and_keep_the_data(project, tmp_path, serve):
    path = f"{FakeDocker(tmp_path, engine=False).env['PATH']}:{require('initdb').parent}"
    (project / ".graphdock").mkdir(0o700)  # as a plain `dev` leaves it
    # As in Aegra's template: a server that is not there.
    env = {"PATH": path, "POSTGRES_HOST": "127.0.0.1", "POSTGRES_PORT": free_port()}
    server = serve(command="dev", config=project / "aegra.json", flags=["--postgres", "--no-reload"], env=env)
    try:
        thread = server.client.threads.create()["thread_id"]
        url = (project / ".graphdock/postgres/postgres.env").read_text().partition("DATABASE_URL=")[2].strip()
        assert query(url, "SELECT thread_id FROM graphdock.threads") == [(thread,)]
        with pytest.raises(Exception, match="password authentication failed"):
            query(url.replace("postgres:", "postgres:x", 1), "SELECT 1")

        server.kill()
        server.flags.remove("--no-reload")
        server.start()

        assert server.client.threads.get(thread)["thread_id"] == thread
    finally:
        server.stop()
    assert not is_listening(int(url.rpartition(":")[2].partition("/")[0]))


def test_with_an_engine_compose_runs_it_on_loopback(project, tmp_path, monkeypatch):
    docker = use_docker(monkeypatch, tmp_path, engine=True)

    with local_postgres(settings_of(project), None) as url:
        assert docker.compose_calls == ["up --detach --wait"]
        with pytest.raises(ConfigError, match="Stop it first"), local_postgres(settings_of(project), None):
            pass

    assert docker.compose_calls == ["up --detach --wait", "stop"]
    folder = project / ".graphdock/postgres"
    text = run(require("docker-compose"), "config", "--format", "json", cwd=folder, env=clean_environment())
    service = json.loads(text)["services"]["postgres"]
    [port], password = service["ports"], service["environment"]["POSTGRES_PASSWORD"]
    assert service["image"].startswith("pgvector/")
    assert url == f"postgresql://postgres:{password}@{port['host_ip']}:{port['published']}/postgres"
    assert port["host_ip"] == "127.0.0.1"


def test_data_in_docker_is_not_replaced_by_an_empty_local_server(project, tmp_path, monkeypatch):
    use_docker(monkeypatch, tmp_path, engine=True)
    with local_postgres(settings_of(project), None):
        pass

    use_docker(monkeypatch, tmp_path, engine=False)

    with pytest.raises(Unavailable, match="in a Docker volume"), local_postgres(settings_of(project), None):
        pass


def test_a_running_server_that_the_settings_name_is_used_as_it_is(project, tmp_path, monkeypatch, postgres):
    docker = use_docker(monkeypatch, tmp_path, engine=True)

    with local_postgres(settings_of(project, DATABASE_URL=postgres.url()), None) as url:
        assert (url, docker.compose_calls) == (postgres.url(), [])


def test_a_compose_file_of_the_users_starts_its_postgres_service(project, tmp_path, monkeypatch):
    docker = use_docker(monkeypatch, tmp_path, engine=True)

    with local_postgres(settings_of(project, POSTGRES_DB="shop"), project / "compose.yaml") as url:
        assert url.endswith("/shop")
        assert docker.compose_calls == ["up --detach --wait postgres"]
