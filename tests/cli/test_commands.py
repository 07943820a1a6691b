import json
import socket
import subprocess
import sys
from importlib.metadata import version

import httpx
import pytest
from click.testing import CliRunner

from graphdock.cli.app import build_app
from graphdock.cli.sockets import close, listen, port_of
from graphdock.errors import ConfigError
from tests.cli.project_files import CONFIG, FILES, said
from tests.support import free_port, run_graphdock
from tests.support.server import GRAPHDOCK


@pytest.mark.parametrize("program", [[GRAPHDOCK.with_name("aegra")], [sys.executable, "-m", "graphdock"]])
def test_every_name_of_the_program_gives_the_version(program):
    assert (
        subprocess.check_output([*program, "--version"], text=True) == f"graphdock {version('graphdock')}\n"
    )


def test_version_names_langgraph_too():
    assert f"langgraph {version('langgraph')}\n" in CliRunner().invoke(build_app(), ["version"]).output


def test_help_imports_nothing_slow():
    result = run_graphdock("dev", "--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.stdout.splitlines()}
    assert "click" in imported
    assert not imported & {"pydantic", "langgraph", "fastapi", "graphdock.config", "uvicorn"}


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--tunnel"], "SERVER_URL"),
        (["--app", "mine:app"], "http.app"),
        (["--wait-for-client"], "--debug-port"),
        (["--port", "70000"], "65535"),
    ],
)
def test_a_flag_that_cannot_be_honoured_is_refused(flags, expected):
    result = CliRunner().invoke(build_app(), ["dev", *flags])
    assert result.exit_code == 2
    assert expected in result.output


@pytest.mark.parametrize(
    ("command", "files", "expected"),
    [
        ("serve", {"aegra.json": '{"graphs": '}, "aegra.json is not valid JSON"),
        (
            "dev",
            {"aegra.json": CONFIG | {"http": {"app": 1.5, "cors": []}}},
            "aegra.json: http.cors: must be",
        ),
        ("serve", {"aegra.json": {"graphs": {"a": "gone.py:g"}}}, "aegra.json: graphs.a: there is no file"),
        (
            "dev",
            {"shop/words.py": "raise OSError('no key')"},
            "aegra.json: graphs.agent: importing ./graph.py",
        ),
    ],
)
def test_a_broken_project_gives_one_message_and_fails(serve, command, files, expected):
    server = serve(files=FILES | files, command=command, wait=False)
    assert server.wait() == 1
    assert server.log.count(expected) == 1
    assert "Traceback" not in server.log


def test_a_second_server_is_refused_the_port_and_the_database_and_the_first_goes_on(serve):
    server = serve(files=FILES)
    busy = run_graphdock("dev", "--port", server.port, cwd=server.folder)
    assert (busy.returncode, busy.stdout.count("\n")) == (1, 1)
    assert f"Port {server.port} on 127.0.0.1 is already in use" in busy.stdout
    locked = run_graphdock("serve", "--port", free_port(), cwd=server.folder)
    assert (locked.returncode, locked.stdout.count("\n")) == (1, 1)
    assert "graphdock.db" in locked.stdout
    assert said(server) == "one"

    assert server.stop() == 0
    lines = [json.loads(line) for line in server.log.splitlines()]
    assert [line["url"] for line in lines if line["event"] == "Serving"] == [server.url]


def test_iduns_memory_checkpointer_leaves_nothing_behind(serve, tmp_path):
    agent = "agent: {config: {name: agent, graph_definition: 'graph.py:graph', checkpointer: {type: memory}}}"
    server = serve(files=FILES | {"config.yaml": agent}, config="config.yaml", env={"TMPDIR": tmp_path})
    assert said(server) == "one"
    assert list(tmp_path.rglob("graphdock.db"))
    assert server.stop() == 0
    assert [*tmp_path.iterdir(), *server.folder.rglob("*.db")] == []


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


@pytest.mark.skipif(not has_ipv6(), reason="this machine has no IPv6")
def test_an_ipv6_address_is_served_and_shown_in_brackets(serve):
    server = serve(files=FILES, flags=["--host", "::1"], wait=False)
    server.wait_for_log(f"http://[::1]:{server.port}")
    assert httpx.get(f"http://[::1]:{server.port}/ok").status_code == 200


def test_every_address_of_a_name_gets_the_same_free_port():
    sockets = listen("localhost", 0)
    try:
        assert {listener.getsockname()[1] for listener in sockets} == {port_of(sockets)} != {0}
    finally:
        close(sockets)


def test_a_host_that_is_no_name_is_explained():
    with pytest.raises(ConfigError, match="Correct --host"):
        listen("a..b", 0)
