import json
import signal

import psutil
from langgraph_sdk import get_sync_client

from graphdock.cli.changes import watch_project
from graphdock.config.load import load_settings
from tests.cli.project_files import CONFIG, FILES, GRAPH, said
from tests.support import eventually, free_port
from tests.support.process import is_listening
from tests.support.server import GRAPHDOCK


def edit(server, name, text, outcome="Reloaded"):
    before = server.log.count(outcome)
    (server.folder / name).write_text(text)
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
    for process in (psutil.Process(server.pid), *children):  # as a terminal sends Ctrl+C
        process.send_signal(signal.SIGINT)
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
    changes = watch_project(load_settings(tmp_path, environ={}), 0.05)
    assert next(changes) == []
    for name in ("env/a.py", ".hidden/b.py", "node_modules/c.py", "notes.txt", "new/deep/d.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).touch()
    assert eventually(lambda: next(changes)) == ["d.py"]
    changes.close()
