import json
import os
import signal
import socket

import psutil
from langgraph_sdk import get_sync_client

from graphdock.cli.changes import watch_project
from graphdock.cli.launch import Plan
from graphdock.config.load import load_settings
from tests.cli.project_files import CONFIG, FILES, GRAPH, said
from tests.support import eventually, free_port
from tests.support.process import is_listening
from tests.support.server import GRAPHDOCK


def edit(server, name, text, outcome="Reloaded"):
    before = server.log.count(outcome)
    # In one step, or a reload could come between emptying the file and filling it.
    (draft := server.folder / "draft").write_text(text)
    draft.replace(server.folder / name)
    server.wait_until(lambda: server.log.count(outcome) > before)


def test_dev_prints_its_urls_follows_every_edit_and_survives_a_broken_one(serve):
    server = serve(
        files=FILES | {".env": "SUFFIX=!"}, command="dev", flags=["--no-browser", "--allow-blocking"]
    )
    server.wait_for_log("is ready")
    for url in (f"{server.url}/docs", f"{server.url}/console", f"/studio/?baseUrl={server.url}"):
        assert url in server.log
    thread_id = server.client.threads.create()["thread_id"]
    assert server.client.runs.wait(thread_id, "agent", input={})["said"] == "one!"

    edit(server, "shop/words.py", "WORD = 'two'\n")
    assert said(server) == "two!"

    edit(server, "shop/words.py", "WORD = (", "Waiting for a change")
    assert "SyntaxError" in server.log
    assert server.http.post("/threads", json={}).status_code == 503
    edit(server, "aegra.json", "{", "is not valid JSON")
    edit(server, "shop/words.py", "WORD = 'six'", "is not valid JSON")
    edit(server, ".env", "SUFFIX=?", "is not valid JSON")
    edit(server, "aegra.json", json.dumps({"graphs": CONFIG["graphs"] | {"more": "graph:graph"}}))
    assert said(server, "more") == "six?"
    assert server.client.threads.get_state(thread_id)["values"]["said"] == "one!"

    children = psutil.Process(server.pid).children(recursive=True)
    os.killpg(server.pid, signal.SIGINT)  # as a terminal sends Ctrl+C
    assert server.wait() == 0
    assert not any(child.is_running() for child in children)
    assert "Traceback" not in server.log


def test_a_run_in_progress_finishes_with_the_new_code_and_on_the_new_port(serve):
    stuck = GRAPH.replace(
        "def say(state):", "def say(state):\n    open('began', 'w')\n    __import__('time').sleep(99)"
    )
    files = FILES | {"graph.py": stuck, ".env": f"PORT={(port := free_port())}\nWORKER_DRAIN_TIMEOUT=0"}
    # The fixture's own --port would beat the file, so the shell drops it.
    server = serve(files=files, command=["sh", "-c", 'exec "$0" dev', GRAPHDOCK], port=port)
    thread_id = server.client.threads.create()["thread_id"]
    run = server.client.runs.create(thread_id, "agent", input={})
    server.wait_until((server.folder / "began").exists)

    (server.folder / "graph.py").write_text(GRAPH)
    url = f"http://127.0.0.1:{free_port()}"
    edit(server, ".env", f"PORT={url.rpartition(':')[2]}", url + "/docs")
    with get_sync_client(url=url, api_key=None) as client:
        assert client.runs.join(thread_id, run["run_id"])["said"] == "one"
    assert not is_listening(port)


def test_a_busy_port_is_reported_and_tried_again_at_the_next_edit(serve):
    files = FILES | {".env": f"PORT={(port := free_port())}"}
    server = serve(files=files, command=["sh", "-c", 'exec "$0" dev', GRAPHDOCK], port=port)
    with socket.create_server(("127.0.0.1", other := free_port())):
        edit(server, ".env", f"PORT={other}", "Waiting for a change")
    assert "already in use" in server.log
    edit(server, "shop/words.py", "WORD = 'two'", f":{other}/docs")


def test_the_loop_that_reloads_holds_none_of_the_large_libraries(serve):
    listing = "import atexit, os, sys\natexit.register(lambda: print(*sys.modules, file=open(str(os.getpid()), 'w')))"
    server = serve(
        files=FILES | {"hook/sitecustomize.py": listing}, command="dev", env={"PYTHONPATH": "hook"}
    )
    server.wait_for_log("is ready")
    edit(server, "aegra.json", json.dumps({"graphs": {"other": "graph:graph"}}))
    assert server.stop() == 0

    imported = set((server.folder / str(server.pid)).read_text().split())
    assert "watchfiles" in imported
    assert not imported & {"pydantic", "click", "structlog", "asyncio", "langgraph"}


def test_the_server_does_not_outlive_a_killed_dev_command(serve):
    server = serve(files=FILES, command="dev")
    server.signal(signal.SIGKILL)
    eventually(lambda: not is_listening(server.port))


def test_no_reload_is_one_process_and_env_file_replaces_dotenv(serve):
    files = FILES | {".env": "SUFFIX=!\nLOG_LEVEL=loud", "other.env": "SUFFIX=?\nPOSTGRES_HOST=127.0.0.1"}
    server = serve(files=files, command="dev", flags=["--no-reload", "-e", "other.env"])
    assert said(server) == "one?"
    assert psutil.Process(server.pid).children() == []
    assert "counts only with --postgres" in server.log


def test_only_the_projects_own_files_count_as_changes_also_in_a_new_folder(tmp_path):
    for name in ("aegra.json", "env/pyvenv.cfg", ".hidden/x", "node_modules/x"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("{}")
    changes = watch_project(Plan.of(load_settings(tmp_path, environ={})), 0.05)
    assert next(changes) == []
    for name in ("env/a.py", ".hidden/b.py", "node_modules/c.py", "notes.txt", "new/deep/d.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).touch()
    assert eventually(lambda: next(changes)) == ["d.py"]
    changes.close()
