"""What each release stored opens, whole, in this one."""

import asyncio
import gzip
import json
import shutil
import sqlite3
from contextlib import closing

import asyncpg
import pytest

from tests.importing.support import Imported
from tests.releases.record import HERE, KINDS, PROJECT, read, says
from tests.support import eventually, query, run_graphdock

RELEASES = sorted({path.parent.name for path in HERE.glob("*/*.database.gz")})
# Whatever the clock says, all that was owed is due.
DUE = """
UPDATE {gd}runs SET ready_at = 0, not_before = 0 WHERE ready_at IS NOT NULL;
UPDATE {gd}webhooks SET due_at = 0;
UPDATE {gd}crons SET due_at = 0, next_run_date = 0;
"""
POSTGRES_SCHEMA = """
SELECT concat_ws(' ', table_name, column_name, udt_name, is_nullable, column_default, collation_name)
FROM information_schema.columns WHERE table_schema = 'graphdock'
UNION SELECT indexdef FROM pg_indexes WHERE schemaname = 'graphdock'
UNION SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'graphdock'::regnamespace
"""


def cut_to(actual, expected):
    """`actual` without the fields that later releases have added."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {key: cut_to(actual[key], expected[key]) for key in expected if key in actual}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return [cut_to(*pair) for pair in zip(actual, expected, strict=True)]
    return actual


def recorded(release, kind, part):
    return gzip.decompress((HERE / release / f"{kind}.{part}.gz").read_bytes())


async def restore_postgres(url, release):
    connection = await asyncpg.connect(url)
    await connection.execute(recorded(release, "postgres", "database").decode() + DUE.format(gd="graphdock."))
    await connection.close()


def restore_sqlite(path, release, kind):
    path.write_bytes(recorded(release, kind, "database"))
    with closing(sqlite3.connect(path)) as file:
        file.executescript(DUE.format(gd=""))
    return path


def rows(url, sql):
    if not url.startswith("sqlite"):
        return {tuple(row) for row in query(url, sql)}
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as file:
        return set(file.execute(sql))


def schema_of(url):
    return rows(url, "SELECT name, sql FROM sqlite_master" if url.startswith("sqlite") else POSTGRES_SCHEMA)


@pytest.fixture
def old(request, tmp_path, release, kind):
    """The URL of a released database."""
    if kind != "postgres":
        return f"sqlite:///{restore_sqlite(tmp_path / 'old.db', release, kind)}"
    request.getfixturevalue("pgvector")
    url = request.getfixturevalue("postgres_database").url
    asyncio.run(restore_postgres(url, release))
    return url


def assert_whole(server, expected):
    client = server.client

    def said(thread):
        return [
            message["content"] for message in client.threads.get_state(thread)["values"].get("messages", ())
        ]

    assert cut_to(read(server), expected) == expected
    assert client.runs.wait("chat", "kept", input=says("more"))["tally"] == {"turns": 4}
    for thread in ("delta", "transcript"):
        assert client.runs.wait(thread, thread, input=says("more"))["messages"][-1]["content"] == "reply to 5"
    assert client.runs.wait("nested", "nested", command={"resume": "yes"})["messages"][-1]["content"] == "yes"
    answers = client.runs.wait("sends", "sends", command={"resume": "second"})["answers"]
    assert answers == ["done", ["first", "second"]]
    for thread, text in (("queued", "later"), ("handed", "now"), ("ticking", "tick")):
        eventually(lambda thread=thread: len(said(thread)) >= 3)
        assert said(thread) == [text, "reply to 1", "gold secret"]
    [delivery] = eventually(lambda: server.http.get("/hook").json())
    assert [message["content"] for message in delivery["values"]["messages"]] == ["tell", "reply to 1"]


def test_the_first_release_is_recorded():
    assert "0.1.0" in RELEASES


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("release", RELEASES)
def test_a_released_database_reads_the_same_and_its_work_goes_on(serve, old, release, kind):
    server = serve(PROJECT, env=KINDS[kind] | {"DATABASE_URL": old})

    assert_whole(server, json.loads(recorded(release, kind, "answers")))


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
@pytest.mark.parametrize("release", RELEASES)
def test_a_released_database_upgrades_to_the_schema_of_a_new_one(request, serve, tmp_path, old, kind):
    """It fails if a released migration is edited."""
    new = f"sqlite:///{tmp_path / 'new.db'}"
    if kind == "postgres":
        new = request.getfixturevalue("postgres").create_database()
    for server in [serve(PROJECT, env={"DATABASE_URL": url}, wait=False) for url in (old, new)]:
        server.wait_ready()

    assert schema_of(old) == schema_of(new)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("release", RELEASES)
def test_a_recording_has_rows_in_every_table(old, kind):
    if kind == "postgres":
        tables = rows(old, "SELECT 'graphdock.' || tablename FROM pg_tables WHERE schemaname = 'graphdock'")
    else:
        tables = rows(old, "SELECT name FROM sqlite_master WHERE type = 'table'")

    empty = {table.rpartition(".")[2] for [table] in tables if not rows(old, f"SELECT 1 FROM {table}")}

    assert tables and empty <= {"instances"}


@pytest.mark.parametrize("kind", ["sqlite", "encrypted"], ids=["gaining a key", "changing its key"])
def test_an_import_under_a_new_key_loses_nothing(serve, tmp_path, kind):
    folder, release = shutil.copytree(PROJECT, tmp_path / "project"), RELEASES[-1]
    source = restore_sqlite(tmp_path / "old.db", release, kind)
    run_graphdock("db", "upgrade", cwd=folder, env=KINDS[kind] | {"DATABASE_URL": f"sqlite:///{source}"})
    env = {"LANGGRAPH_AES_KEY": "another 16 bytes", "DATABASE_URL": f"sqlite:///{tmp_path / 'new.db'}"}

    Imported(folder, source, env=env | {"IMPORT_SOURCE_KEY": KINDS[kind].get("LANGGRAPH_AES_KEY", "")})

    expected = json.loads(recorded(release, kind, "answers"))
    del expected["events"]  # an import leaves them behind
    assert_whole(serve(PROJECT, env=env), expected)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"LANGGRAPH_AES_KEY": "another 16 bytes"}, "Set IMPORT_SOURCE_KEY"),
        ({"IMPORT_SOURCE_KEY": KINDS["encrypted"]["LANGGRAPH_AES_KEY"]}, "Set LANGGRAPH_AES_KEY"),
    ],
)
def test_an_import_of_an_encrypted_database_names_the_key_that_it_lacks(tmp_path, env, message):
    folder = shutil.copytree(PROJECT, tmp_path / "project")
    source = restore_sqlite(tmp_path / "old.db", RELEASES[-1], "encrypted")

    assert message in Imported(folder, source, env=env, code=1).output
