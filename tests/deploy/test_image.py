"""The Dockerfile. Its steps are carried out here without Docker."""

import subprocess
import tomllib

import pytest

from graphdock.config.load import load_settings
from graphdock.errors import ConfigError
from graphdock.scaffold.image import write_image
from tests.deploy.support import build_without_docker, installing_environment, run, uv, write_files
from tests.support import ROOT, clean_environment, run_graphdock

GRAPH = """
import cowsay
from langgraph.graph import START, MessagesState, StateGraph
from words import GREETING

def reply(state):
    return {"messages": [("ai", f"{GREETING} from cowsay {cowsay.__version__}")]}

graph = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply")
"""
AUTH = """
from langgraph_sdk import Auth

auth = Auth()

@auth.authenticate
async def authenticate(authorization):
    assert authorization == "Bearer open"
    return "ada"
"""
CONFIG = {
    "graphs": {"agent": "./graph.py:graph"},
    "dependencies": [".", "../common"],
    "auth": {"path": "./auth.py:auth"},
    "env": "./keys.env",
    "dockerfile_lines": ["ENV GREETER=on"],
}
FILES = {
    "bot/langgraph.json": CONFIG,
    "bot/graph.py": GRAPH,
    "bot/auth.py": AUTH,
    "bot/keys.env": "OPENAI_API_KEY=sk-private",
    "common/words.py": "GREETING = 'Hello'",
    "unrelated/notes.txt": "",
}


def pyproject(*dependencies):
    head = '[project]\nname = "bot"\nversion = "1"\nrequires-python = ">=3.11"\n'
    return f"{head}dependencies = {[*dependencies]}"


def image_of(folder, files=(), **keys):
    write_files(
        folder, {"graph.py": "", "aegra.json": {"graphs": {"a": "./graph.py:g"}, **keys}, **dict(files)}
    )
    settings = load_settings(folder / "aegra.json", command="up", environ={})
    return write_image(settings, folder / "Dockerfile", force=False)


@pytest.mark.timeout(300)
def test_the_image_installs_the_locked_versions_and_serves_with_auth(tmp_path, serve, postgres_database):
    source, bot = tmp_path / "source", tmp_path / "source/bot"
    write_files(
        source, {**FILES, "bot/pyproject.toml": pyproject(f"graphdock @ {ROOT.as_uri()}", "cowsay==6.0")}
    )
    run(uv(), "lock", cwd=bot, env=installing_environment())
    # From here only the lock holds cowsay back, and graphdock's source is as far away as from a container.
    locked = tomllib.loads((bot / "uv.lock").read_text())["package"]
    [folder] = [package["source"]["directory"] for package in locked if package["name"] == "graphdock"]
    (bot / "uv.lock").write_text((bot / "uv.lock").read_text().replace(folder, "/nowhere"))
    (bot / "pyproject.toml").write_text(pyproject("graphdock @ file:///nowhere", "cowsay"))

    written = run_graphdock("dockerfile", cwd=bot)
    built = build_without_docker(bot / "Dockerfile", source, tmp_path / "image")

    assert "--file Dockerfile .." in written.stdout
    assert built.env["GREETER"] == "on"
    assert sorted(path.name for path in built.workdir.parent.iterdir()) == ["bot", "common"]
    assert not (built.workdir / "keys.env").exists()

    def in_image(command, **env):
        environment = clean_environment(built.env | env)
        return subprocess.run(command, cwd=built.workdir, env=environment, capture_output=True, text=True)

    start = [*built.command, "--host", "127.0.0.1"]
    refused = in_image(start)
    assert refused.returncode == 1
    assert "Set DATABASE_URL" in refused.stderr

    in_workdir = ["sh", "-c", 'cd "$0" && exec "$@"', built.workdir]
    server = serve(command=[*in_workdir, *start], env=built.env, database=postgres_database)
    values = server.client_with({"Authorization": "Bearer open"}).runs.wait(
        None, "agent", input={"messages": []}
    )
    assert values["messages"][-1]["content"] == "Hello from cowsay 6.0"
    assert server.http.post("/threads", json={}).status_code == 401
    assert in_image(built.health_check, PORT=str(server.port)).returncode == 0
    server.stop()
    assert in_image(built.health_check, PORT=str(server.port)).returncode == 1


@pytest.mark.timeout(300)
def test_a_project_with_no_lock_installs_what_its_files_name(tmp_path):
    files = {
        "pyproject.toml": pyproject("graphdock[crypto] @ file:///nowhere"),
        "tools/requirements.txt": "cowsay==6.0",
    }
    image = image_of(tmp_path / "bot", files, dependencies=[".", "./tools", "six==1.16.0"])

    built = build_without_docker(image.dockerfile, image.context, tmp_path / "image")

    installed = run(uv(), "pip", "freeze", "--python", built.env["VIRTUAL_ENV"])
    assert "cowsay==6.0" in installed and "six==1.16.0" in installed
    assert "graphdock @ file:" in installed and "/vendor/graphdock-" in installed
    assert "Run `uv lock`" in image.notes[0]


def test_the_image_runs_as_a_numbered_user_on_the_projects_python(tmp_path):
    text = image_of(tmp_path, {".python-version": "3.13\r\n"}).dockerfile.read_text()

    assert "FROM python:3.13-slim" in text
    assert "\nUSER 10001\n" in text.rpartition("\nFROM ")[2]


def test_the_extras_that_the_config_needs_are_installed(tmp_path):
    image = image_of(
        tmp_path,
        {"requirements.txt": "graphdock[a2a] @ file:///g"},
        store={"index": {"dims": 3, "embed": "openai:text-embedding-3-small"}},
    )

    assert "graphdock[a2a,search] @ ./vendor/" in image.dockerfile.read_text()


def test_langchains_base_image_is_passed_over_and_any_other_is_used(tmp_path):
    theirs = image_of(tmp_path / "a", base_image="langchain/langgraph-server:0.2", python_version="3.12")
    own = image_of(tmp_path / "b", base_image="acme/python:12")

    assert "FROM python:3.12-slim" in theirs.dockerfile.read_text()
    assert "base_image is not used" in theirs.notes[0]
    assert "FROM acme/python:12" in own.dockerfile.read_text()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"auth": {"path": "./auht.py:auth"}}, "auht.py, which does not exist"),
        ({"dependencies": ["libs/tools"]}, "neither a folder nor a package"),
        ({"dependencies": [str(ROOT)]}, "would not be found in an image"),
        ({"python_version": "3.10"}, '"3.11" or later'),
        ({"pip_config_file": "pip.conf"}, "tool.uv.index"),
    ],
)
def test_a_config_that_would_give_a_broken_image_is_refused(tmp_path, keys, message):
    with pytest.raises(ConfigError, match=message):
        image_of(tmp_path, **keys)


def test_an_existing_ignore_file_can_neither_drop_the_auth_file_nor_let_secrets_in(tmp_path):
    files = {".dockerignore": "\ufeff*.py\r\n!.env\r\n", "auth.py": ""}
    image_of(tmp_path, files, auth={"path": "./auth.py:auth"})
    first = (tmp_path / ".dockerignore").read_text()

    image_of(tmp_path, auth={"path": "./auth.py:auth"})

    lines = first.splitlines()
    assert lines[:2] == ["*.py", "!.env"]
    assert "!auth.py" in lines[2:] and "**/.env" in lines[2:]
    assert (tmp_path / ".dockerignore").read_text() == first


def test_the_dockerfile_follows_the_config_until_it_is_edited(tmp_path):
    dockerfile = image_of(tmp_path).dockerfile
    assert {outcome for _, outcome in image_of(tmp_path).written} == {"unchanged"}

    image_of(tmp_path, dockerfile_lines=["ENV A=1"])
    assert "ENV A=1" in dockerfile.read_text()

    dockerfile.write_text(dockerfile.read_text() + "ENV MINE=1\n")
    assert image_of(tmp_path).written[-1].outcome == "kept"
    assert "ENV MINE=1" in dockerfile.read_text()
