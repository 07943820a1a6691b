import json
import signal

import psutil

from graphdock.cli.changes import watch_project
from graphdock.config.load import load_settings
from tests.cli.project_files import CONFIG, FILES, said
from tests.support import eventually
from tests.support.process import is_listening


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
