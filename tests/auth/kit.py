"""Starts the project in this folder, with the parts of the config that a test chooses."""

import sqlite3
from contextlib import closing
from pathlib import Path

import zstandard

from tests.support import query

PROJECT = Path(__file__).parent / "project"
GRAPHS = {
    name: f"./graphs.py:{name}"
    for name in ("chat", "slow", "approval", "mirror", "typed", "nested", "remember", "tell")
}
PLAIN = {"path": "./auth.py:plain"}
HELLO = {"messages": [{"role": "user", "content": "A private greeting"}]}


def start(serve, config=None, **options):
    return serve(PROJECT, files={"aegra.json": {"graphs": GRAPHS} | (config or {})}, **options)


def bearer(name):
    return {"Authorization": f"Bearer {name}"}


def stored_values(server, database) -> list[bytes]:
    """Every value of every row, decompressed where that takes no key."""
    if database.url:
        tables = query(database.url, "SELECT tablename FROM pg_tables WHERE schemaname = 'graphdock'")
        rows = [row for (name,) in tables for row in query(database.url, f"SELECT * FROM graphdock.{name}")]
    else:
        with closing(sqlite3.connect(server.folder / ".graphdock/graphdock.db")) as connection:
            tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            rows = [row for (name,) in tables for row in connection.execute(f"SELECT * FROM {name}")]
    return [_readable(value) for row in rows for value in row]


def _readable(value) -> bytes:
    if not isinstance(value, bytes):
        return str(value).encode()
    return zstandard.decompress(value[1:]) if value[1:5] == zstandard.FRAME_HEADER else value
