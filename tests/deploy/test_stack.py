"""`up` and `down`. The real Compose reads the files; a stand-in for `docker` records the calls."""

import json
import stat

import pytest

from tests.deploy.support import FakeDocker, on_terminal, run, write_files
from tests.support import clean_environment, require, run_graphdock

CONFIG = {"name": "My Shop", "graphs": {"agent": "./graph.py:graph"}}


@pytest.fixture
def project(tmp_path):
    dotenv = "OPENAI_API_KEY=sk-1\nDATABASE_URL=postgresql://db.example/live\nREDIS_BROKER_ENABLED=false\n"
    write_files(tmp_path / "shop", {"aegra.json": CONFIG, "graph.py": "", "auth.py": "", ".env": dotenv})
    return tmp_path / "shop"


@pytest.fixture
def docker(tmp_path):
    return FakeDocker(tmp_path / "bin")


def services(project):
    text = run(require("docker-compose"), "config", "--format", "json", cwd=project, env=clean_environment())
    return json.loads(text)["services"]


def test_up_starts_a_stack_whose_only_open_port_is_the_api_on_loopback(project, docker):
    done = run_graphdock("up", cwd=project, env=docker.env)

    assert "http://127.0.0.1:2026, for this machine only" in done.stdout
    assert docker.compose_calls == ["up --detach --wait --build"]
    stack = services(project)
    published = {name: service["ports"] for name, service in stack.items() if "ports" in service}
    assert published.keys() == {"api"}
    assert [port["host_ip"] for port in published["api"]] == ["127.0.0.1"]
    assert {name: wait["condition"] for name, wait in stack["api"]["depends_on"].items()} == {
        "postgres": "service_healthy",
        "redis": "service_healthy",
    }
    api = stack["api"]["environment"]
    postgres = stack["postgres"]["environment"]["POSTGRES_PASSWORD"]
    assert len(postgres) == 48
    assert api["DATABASE_URL"] == f"postgresql://postgres:{postgres}@postgres:5432/postgres"
    assert stack["redis"]["environment"]["REDISCLI_AUTH"] in api["REDIS_URL"]
    assert (api["OPENAI_API_KEY"], api["REDIS_BROKER_ENABLED"]) == ("sk-1", "true")


def test_passwords_stay_the_same_and_out_of_git(project, docker):
    run_graphdock("dockerfile", "--compose", cwd=project)
    passwords = project / ".compose/passwords.env"
    first = passwords.read_text()

    run_graphdock("up", "postgres", "--no-build", cwd=project, env=docker.env)

    assert docker.compose_calls == ["up --detach --wait --no-build postgres"]
    assert passwords.read_text() == first
    assert stat.S_IMODE(passwords.stat().st_mode) == 0o600
    run("git", "init", cwd=project)
    assert "passwords" not in run("git", "status", "--porcelain", "--untracked-files", cwd=project)


def test_the_port_is_open_to_other_machines_only_while_there_is_auth(project, docker):
    write_files(project, {"aegra.json": CONFIG | {"auth": {"path": "./auth.py:auth"}}})
    run_graphdock("up", cwd=project, env=docker.env)
    assert "host_ip" not in services(project)["api"]["ports"][0]

    write_files(project, {"aegra.json": CONFIG})
    run_graphdock("up", cwd=project, env=docker.env)
    assert services(project)["api"]["ports"][0]["host_ip"] == "127.0.0.1"


def test_a_compose_file_of_the_users_is_kept_and_used(project, docker):
    write_files(project, {"docker-compose.yml": "services: {}"})

    done = run_graphdock("up", cwd=project, env=docker.env)

    assert "docker-compose.yml is yours" in done.stdout
    assert (project / "docker-compose.yml").read_text() == "services: {}"
    assert not (project / "compose.yaml").exists()


def test_without_an_engine_up_says_so_and_writes_nothing(project, tmp_path):
    done = run_graphdock("up", cwd=project, env=FakeDocker(tmp_path / "bin", engine=False).env)

    assert done.returncode == 1
    assert "engine does not answer" in done.stdout
    assert not (project / "Dockerfile").exists()


def test_down_deletes_data_only_on_a_yes(project, docker):
    write_files(project, {"compose.yaml": ""})

    unasked = run_graphdock("down", "-v", cwd=project, env=docker.env)
    declined = on_terminal("down", "-v", answers="\n", cwd=project, env=docker.env)
    assert (unasked.returncode, declined.returncode, docker.compose_calls) == (1, 1, [])
    assert "Add --yes" in unasked.stdout

    run_graphdock("down", cwd=project, env=docker.env)
    on_terminal("down", "-v", answers="y\n", cwd=project, env=docker.env)
    run_graphdock("down", "-v", "--yes", cwd=project, env=docker.env)
    assert docker.compose_calls == ["down", "down --volumes", "down --volumes"]


def test_down_with_nothing_to_stop_succeeds(tmp_path, docker):
    assert run_graphdock("down", cwd=tmp_path, env=docker.env).returncode == 0
