"""Statements that share a round trip store what they would have stored one by one."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphdock.storage.postgres_fusing import fuse

pytestmark = pytest.mark.anyio

INSERT = (
    "INSERT INTO gd.events (thread_id, last, run_id, stored_at, data) VALUES ($1, $2, $3, 7 + $4::int8, $5) "
    "ON CONFLICT (thread_id, last) DO UPDATE SET data = excluded.data"
)
UPDATE = "UPDATE gd.settings SET value = COALESCE($2, value) WHERE name = $1"

TEXT = st.text("aé\"\\{},' $1", max_size=4) | st.just("NULL")
BLOBS = st.binary(max_size=4) | st.sampled_from([b"\0" * 600_000])
NAMES = ["a", "NULL", '{"b"}']
INSERTS = st.lists(
    st.tuples(TEXT, st.sampled_from([0, 1, 2**53]), TEXT, st.integers(-9, 9), BLOBS),
    max_size=4,
    unique_by=lambda row: row[:2],
)
UPDATES = st.lists(
    st.tuples(st.sampled_from([*NAMES, "absent"]), st.none() | BLOBS),
    max_size=3,
    unique_by=lambda row: row[0],
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.just(INSERT), INSERTS) | st.tuples(st.just(UPDATE), UPDATES), max_size=5))
async def test_along_stores_what_many_does(db, statements):
    async def outcome(method):
        async def write(connection):
            await connection.run("DELETE FROM gd.events")
            await connection.run("DELETE FROM gd.settings WHERE name = ANY($1)", NAMES)
            await connection.many("INSERT INTO gd.settings VALUES ($1, $2)", [(name, b"") for name in NAMES])
            for sql, rows in statements:
                await getattr(connection, method)(sql, rows)

        await db.write(write, by_key=True)
        return [
            sorted(map(tuple, await db.read(lambda c, table=table: c.rows(f"SELECT * FROM gd.{table}"))))
            for table in ("events", "settings")
        ]

    assert await outcome("along") == await outcome("many")


async def test_a_read_sees_the_rows_before_it_and_a_failure_undoes_them(db):
    async def write(connection):
        await connection.along(INSERT, [("undone", 1, "", 0, b"")])
        await connection.along(UPDATE, [("a", b"")])
        assert await connection.value("SELECT stored_at FROM gd.events WHERE thread_id = 'undone'") == 7
        await connection.along(INSERT, [("undone", 2, "", 0, None)])
        await connection.along(UPDATE, [("a", b"")])

    with pytest.raises(db.driver_error, match=r"(?i)not.null"):
        await db.write(write)
    assert not await db.read(lambda c: c.rows("SELECT 1 FROM gd.events WHERE thread_id = 'undone'"))


def test_a_statement_of_another_form_is_refused():
    with pytest.raises(ValueError, match="cannot be fused"):
        fuse((("UPDATE gd.runs SET answers = $2 WHERE run_id = $1 AND answers IS NULL", ("text", "text")),))
