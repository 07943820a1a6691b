"""The real Aegra, in an environment of its own, and a database that it has filled."""

import os
import subprocess
import sys
from pathlib import Path

from scripts.toolbox import TOOLS, find
from tests.deploy.support import installing_environment, run, uv
from tests.importing.support import PROJECT, as_user, say
from tests.support import eventually, query, unavailable

RELEASE = "aegra-api==0.11.0"


def recent_python() -> Path:
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    found = [sys.executable, find("python3.12"), *sorted(pyenv.glob("versions/3.1[2-9]*/bin/python"))]
    for python in filter(None, found):
        probe = [python, "-c", "import sys; sys.exit(sys.version_info < (3, 12))"]
        if subprocess.run(probe, capture_output=True).returncode == 0:
            return Path(python)
    unavailable("Python 3.12, which Aegra needs,")


def install() -> Path:
    """Its Python. The environment is kept between runs."""
    python, env = TOOLS / "aegra/bin/python", installing_environment()
    if not python.exists():
        run(uv(), "venv", "--clear", "--python", recent_python(), TOOLS / "aegra", env=env)
    run(uv(), "pip", "install", "--python", python, RELEASE, env=env, cwd=TOOLS)
    return python


def fill(serve, database_url: str) -> str:
    """Use Aegra as two users would, so that its database holds one of everything. Gives an assistant's id."""
    env = {"DATABASE_URL": database_url, "AEGRA_CONFIG": "aegra.source.json", "PYTHONPATH": ".:aegra_only"}
    server = serve(PROJECT, command=[install(), "-m", "uvicorn", "aegra_api.main:app"], env=env)
    ada, bob = as_user(server, "ada"), as_user(server, "bob")
    tutor = ada.assistants.create(
        "chat", name="Tutor", config={"configurable": {"tone": "dry"}}, metadata={"team": "a"}
    )["assistant_id"]
    ada.assistants.update(tutor, graph_id="chat", name="Tutor 2", config={"configurable": {"tone": "warm"}})

    ada.threads.create(
        thread_id="ada-chat", metadata={"topic": "tea"}, ttl={"strategy": "delete", "ttl": 90000}
    )
    for text in ("one", "two", "three ✓"):
        ada.runs.wait("ada-chat", tutor, input=say(text), metadata={"via": "web"})
    ada.threads.create(thread_id="ada-paused")
    ada.runs.wait("ada-paused", "approval", input=say("kettles"))
    ada.threads.create(thread_id="ada-empty")
    bob.threads.create(thread_id="bob-chat")
    bob.runs.wait("bob-chat", "chat", input=say("hello"), context={"access_token": "secret-of-run"})
    bob.threads.create(thread_id="bob-failed")
    bob.runs.wait("bob-failed", "broken", input=say("anything"), raise_error=False)

    ada.store.put_item(["notes"], "drink", {"text": "green tea"})
    ada.store.put_item(["notes"], "ride", {"text": "a red bike"})
    bob.store.put_item(["notes"], "drink", {"text": "black coffee"})

    first_run = ada.http.post(
        "/runs/crons",
        json={
            "assistant_id": tutor,
            "schedule": "0 9 29 2 *",
            "timezone": "Europe/Paris",
            "input": say("leap day"),
            "metadata": {"kind": "digest"},
        },
    )
    eventually(
        lambda: not query(database_url, "SELECT 1 FROM thread WHERE thread_id = $1", first_run["thread_id"])
    )
    server.stop()
    return tutor
