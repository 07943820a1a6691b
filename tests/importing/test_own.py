"""Backups of graphdock's SQLite database, and moving it into PostgreSQL."""

import shutil
import sqlite3
import stat
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.importing.support import PROJECT, Imported, as_user, copy_of_project, say, texts
from tests.support import eventually, query, run_graphdock

KEY = {"LANGGRAPH_AES_KEY": "0123456789abcdef"}
SLOW = """
import asyncio, os
from langgraph.graph import MessagesState, StateGraph

async def reply(state):
    await asyncio.sleep(int(os.environ["WAIT"]))
    return {"messages": [("ai", "done")]}

graph = StateGraph(MessagesState).add_node(reply).set_entry_point("reply")
"""


@pytest.fixture(scope="module")
def live(module_serve):
    """A server that is still running, and a backup of its database."""
    server = module_serve(PROJECT)
    ada = as_user(server, "ada")
    tutor = ada.assistants.create("chat", name="Tutor", context={"tone": "dry"})["assistant_id"]
    ada.assistants.update(tutor, name="Tutor 2")
    for thread_id, assistant in (("chat", tutor), ("paused", "approval")):
        ada.threads.create(thread_id=thread_id, metadata={"topic": thread_id})
        ada.runs.wait(thread_id, assistant, input=say("kettles"))
    ada.threads.create(thread_id="queued")
    ada.runs.create("queued", "chat", input=say("later"), after_seconds=86_400)
    ada.crons.create(tutor, schedule="0 9 29 2 *", input=say("leap day"))
    ada.store.put_item(["notes"], "drink", {"text": "green tea"})
    ada.store.put_item(["notes"], "ride", {"text": "a red bike"})
    done = run_graphdock("db", "backup", "copy.db", cwd=server.folder)
    assert done.returncode == 0, done.stdout
    return SimpleNamespace(
        folder=server.folder, copy=server.folder / "copy.db", seen=seen(ada, tutor), tutor=tutor
    )


def seen(client, tutor):
    threads = client.threads.search()
    return {
        "threads": threads,
        "labelled": client.threads.search(metadata={"topic": "chat"}),
        "runs": [client.runs.list(thread["thread_id"]) for thread in threads],
        "histories": [client.threads.get_history(thread["thread_id"]) for thread in threads],
        "versions": client.assistants.get_versions(tutor),
        "crons": client.crons.search(),
        "items": client.store.search_items(["notes"], query="bike"),
    }


def test_a_backup_of_a_live_database_serves_the_same(live, tmp_path, serve):
    project = copy_of_project(tmp_path)
    (project / ".graphdock").mkdir()
    shutil.copy(live.copy, project / ".graphdock/graphdock.db")

    assert seen(as_user(serve(config=project / "aegra.json"), "ada"), live.tutor) == live.seen
    assert stat.S_IMODE(live.copy.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("arguments", "env", "message"),
    [
        (["copy.db"], {}, "give --force"),
        ([".graphdock/graphdock.db", "--force"], {}, "the database itself"),
        (["no/folder.db"], {}, "No such file"),
        (["x.db"], {"GRAPHDOCK_DATA_DIR": "elsewhere"}, "There is no database"),
    ],
)
def test_a_backup_that_would_lose_something_is_refused(live, arguments, env, message):
    done = run_graphdock("db", "backup", *arguments, cwd=live.folder, env=env)

    assert done.returncode == 1
    assert message in done.stdout


@pytest.mark.parametrize("key", [{}, KEY], ids=["clear", "gaining a key"])
def test_sqlite_moves_into_postgres_whole(live, serve, postgres_database, pgvector, key):
    env = postgres_database.env | key

    assert Imported(live.folder, live.copy, env=env).counts["Threads"] == (3, 0, 0)

    ada = as_user(serve(PROJECT, env=env), "ada")
    assert seen(ada, live.tutor) == live.seen
    assert texts(ada.runs.wait("paused", "approval", command={"resume": "yes"}))[-1] == "2 kettles: yes"
    in_clear = "SELECT count(*) FROM graphdock.items WHERE position('kettles'::bytea IN data) > 0"
    assert bool(query(postgres_database.url, in_clear)[0][0]) == (not key)


def test_a_run_that_was_executing_at_a_crash_ends_in_postgres(serve, postgres_database):
    files = {"aegra.json": {"graphs": {"slow": "./slow.py:graph"}}, "slow.py": SLOW}
    old = serve(files=files, env={"WAIT": 3600})
    old.client.threads.create(thread_id="t")
    run_id = old.client.runs.create("t", "slow", input=say("hi"), durability="sync")["run_id"]
    eventually(lambda: old.client.threads.get_state("t")["next"] == ["reply"])
    old.kill()

    Imported(old.folder, ".graphdock/graphdock.db", env=postgres_database.env)

    new = serve(files=files, database=postgres_database, env={"WAIT": 0, "LEASE_DURATION_SECONDS": 2})
    assert texts(new.client.runs.join("t", run_id)) == ["hi", "done"]


def test_a_database_that_is_being_served_is_refused(live, postgres_database):
    done = Imported(live.folder, ".graphdock/graphdock.db", env=postgres_database.env, code=1)

    assert "Stop that server" in done.output


def test_a_database_of_an_older_release_is_refused(live, tmp_path):
    project = copy_of_project(tmp_path)
    with closing(sqlite3.connect(shutil.copy(live.copy, project))) as file, file:
        file.execute("DELETE FROM migrations WHERE number = 4")

    assert "graphdock db upgrade" in Imported(project, "copy.db", code=1).output
