"""Databases that LangGraph's own savers have written."""

import json
import signal
import sqlite3
import sys
from contextlib import closing, contextmanager

import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from graphdock.config.load import load_settings
from graphdock.importing.job import Request, Tally
from graphdock.importing.run import run_import
from graphdock.storage.checkpoints import tables
from tests.deploy.support import write_files
from tests.importing.multiply import cost_of_import, sqlite_saver_with, start_import
from tests.importing.support import PROJECT, Imported, as_user, copy_of_project, graphs_as, say, texts
from tests.support import eventually, query

IDUN = """
agent:
  config:
    name: Shop
    graph_definition: ./graphs.py:approval
    checkpointer: {type: %s, db_url: "%s"}
"""
CHAT = {"graphs": {"chat": "./graphs.py:chat"}}


@pytest.fixture
def project(tmp_path):
    return copy_of_project(tmp_path)


@pytest.fixture
def chat_project(project):
    write_files(project, {"aegra.json": CHAT})
    return project


@contextmanager
def saver_for(database, project):
    """LangGraph's saver for that kind of database, and its URL."""
    if database.url:
        with PostgresSaver.from_conn_string(database.url) as saver:
            saver.setup()
            yield saver, database.url
    else:
        with SqliteSaver.from_conn_string(str(project / "chat.db")) as saver:
            yield saver, "sqlite:///chat.db"


def at(thread_id, **more):
    return {"configurable": {"thread_id": thread_id, **more}}


def test_iduns_paused_conversation_resumes_after_an_import_with_no_arguments(
    project, database, serve, monkeypatch
):
    monkeypatch.setitem(sys.modules, "approval", graphs_as("approval"))
    with saver_for(database, project) as (saver, url):
        graph = sys.modules["approval"].approval.compile(saver)
        graph.invoke(say("cups"), at("s1", api_key="secret-of-run"))
        graph.invoke(Command(resume="no"), at("s1"))
        graph.invoke(say("kettles"), at("s1"))
    (project / "aegra.json").unlink()
    write_files(project, {"config.yaml": IDUN % (database.kind, url)})
    before = None if database.url else (project / "chat.db").read_bytes()
    too_early = serve(config=project / "config.yaml")
    too_early.stop()
    assert "run `graphdock import`" in too_early.log

    assert Imported(project).counts["Threads"] == (1, 0, 0)

    assert database.url or (project / "chat.db").read_bytes() == before
    server = serve(config=project / "config.yaml")
    assert "graphdock import" not in server.log
    [session] = server.http.get("/agent/sessions").json()
    assert (session["id"], session["preview"]) == ("s1", "cups")
    assert "secret-of-run" not in str(server.client.threads.get_history("s1", limit=99))
    values = server.client.runs.wait("s1", "Shop", command={"resume": "yes"})
    assert texts(values) == ["cups", "2 cups: no", "kettles", "2 kettles: yes"]


def test_every_past_state_of_a_forked_thread_with_a_delta_channel_reads_as_before(project, database, serve):
    with saver_for(database, project) as (saver, url):
        graph = graphs_as("ledger").ledger.compile(saver)
        for turn in range(5):
            graph.invoke({"entries": [f"in {turn}"]}, at("t"))
        fork = list(graph.get_state_history(at("t")))[6]
        graph.invoke({"entries": ["forked"]}, fork.config)
        expected = [
            (s.config["configurable"]["checkpoint_id"], s.values) for s in graph.get_state_history(at("t"))
        ]
    write_files(project, {"aegra.json": {"graphs": {"ledger": "./graphs.py:ledger"}}})

    Imported(project, url)

    client = serve(config=project / "aegra.json").client
    assert [(s["checkpoint_id"], s["values"]) for s in client.threads.get_history("t", limit=99)] == expected
    assert client.threads.get("t")["values"] == expected[0][1]
    entries = client.runs.wait("t", "ledger", input={"entries": ["last"]})["entries"]
    assert entries[:-3] == expected[0][1]["entries"] and "forked" in entries


def test_sends_that_an_older_saver_kept_only_as_writes_still_run(project, postgres_database, serve):
    with saver_for(postgres_database, project) as (saver, url):
        graphs_as("ledger").ledger.compile(saver, interrupt_before=["note"]).invoke({"entries": []}, at("t"))
    old_form = """(checkpoint #- '{channel_versions,__pregel_tasks}') || '{"v": 3}'"""
    query(url, f"UPDATE checkpoints SET checkpoint = {old_form}")
    write_files(project, {"aegra.json": {"graphs": {"ledger": "./graphs.py:ledger"}}})

    Imported(project, url)

    client = serve(config=project / "aegra.json").client
    assert client.runs.wait("t", "ledger", input=None)["entries"] == ["noted 1", "noted 2"]


def test_with_auth_the_command_must_say_whose_the_threads_are(project, serve):
    with SqliteSaver.from_conn_string(str(project / "chat.db")) as saver:
        graph = graphs_as("chat").chat.compile(saver)
        graph.invoke(say("hi"), at("hers", user_id="ada"))
        graph.invoke(say("hi"), at("unknown"))

    assert "with --graph: chat, approval" in Imported(project, "chat.db", code=1).output
    assert "--owner" in Imported(project, "chat.db", "--graph", "chat", code=1).output
    assert not (project / ".graphdock").exists()
    Imported(project, "chat.db", "--graph", "chat", "--owner-key", "user_id", "--owner", "bob")

    server = serve(config=project / "aegra.json")
    seen = {name: [t["thread_id"] for t in as_user(server, name).threads.search()] for name in ("ada", "bob")}
    assert seen == {"ada": ["hers"], "bob": ["unknown"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "There is no database at"),
        (b"id,text\n" * 99, "not a database"),
        (b"", "does not hold the tables"),
    ],
)
def test_a_file_that_is_no_source_is_refused(chat_project, content, message):
    if content is not None:
        (chat_project / "source").write_bytes(content)

    assert message in Imported(chat_project, "source", code=1).output


def test_a_thread_that_does_not_read_back_is_reported_and_taken_out(tmp_path, monkeypatch):
    graph = (PROJECT / "graphs.py").read_text()
    write_files(
        tmp_path,
        {"aegra.json": json.dumps({"graphs": {"chat": "./read_back.py:chat"}}), "read_back.py": graph},
    )
    monkeypatch.syspath_prepend(tmp_path)
    settings = load_settings(tmp_path / "aegra.json", command="import", environ={})
    request, select = Request(sqlite_saver_with(tmp_path / "chat.db", 3)), tables.select

    async def losing_one(connection, thread_id, *arguments):
        return [] if thread_id == "t2" else await select(connection, thread_id, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(tables, "select", losing_one)
        run_import(settings, request, first := Tally())
    run_import(settings, request, second := Tally())

    assert first.counts["thread"] == {"imported": 2, "failed": 1}
    assert "'t2': its copy did not read back" in first.failures[0]
    assert second.counts["thread"] == {"imported": 1, "present": 2}


def test_an_import_that_is_stopped_or_killed_goes_on_where_it_was(chat_project):
    sqlite_saver_with(chat_project / "chat.db", 3000)  # enough that it cannot end before a signal arrives

    def stored():
        try:
            with closing(
                sqlite3.connect(f"file:{chat_project}/.graphdock/graphdock.db?mode=ro", uri=True)
            ) as file:
                return file.execute(
                    "SELECT count(*) FROM imported_threads WHERE fingerprint <> ''"
                ).fetchone()[0]
        except sqlite3.OperationalError:
            return 0

    for number, code in ((signal.SIGINT, 130), (signal.SIGKILL, -9)):
        before = stored()
        with start_import(chat_project, "chat.db") as process:
            eventually(lambda before=before: stored() > before)
            process.send_signal(number)
            assert process.wait() == code

    done = stored()
    assert Imported(chat_project, "chat.db").counts["Threads"] == (3000 - done, done, 0)


@pytest.mark.timeout(400)
def test_ten_thousand_threads_take_no_more_memory_than_five_hundred(chat_project):
    peaks = []
    for count in (500, 10_000):
        source = sqlite_saver_with(chat_project / f"{count}.db", count)
        cost = cost_of_import(chat_project, source, env={"GRAPHDOCK_DATA_DIR": f"data{count}"})
        assert f"threads: {count:,} of {count:,}" in cost.output
        peaks.append(cost.peak_mb)

    # SQLite's page caches and the cache of messages fill up, and then stay as they are.
    assert peaks[1] - peaks[0] < 25
