"""What each release stored opens, whole, in this one."""

import asyncio
import gzip
import json

import asyncpg
import pytest

from tests.releases.record import HERE, KINDS, PROJECT, read, says

RELEASES = sorted({path.parent.name for path in HERE.glob("*/*.database.gz")})


def cut_to(actual, expected):
    """`actual` without the fields that later releases have added."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {key: cut_to(actual[key], expected[key]) for key in expected if key in actual}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return [cut_to(*pair) for pair in zip(actual, expected, strict=True)]
    return actual


async def restore(url, dump):
    connection = await asyncpg.connect(url)
    await connection.execute(dump.decode())
    await connection.close()


def test_the_first_release_is_recorded():
    assert "0.1.0" in RELEASES


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("release", RELEASES)
def test_a_released_database_reads_the_same_and_its_threads_go_on(request, serve, tmp_path, release, kind):
    data, answers = (
        gzip.decompress((HERE / release / f"{kind}.{part}.gz").read_bytes())
        for part in ("database", "answers")
    )
    if kind == "postgres":
        url = request.getfixturevalue("postgres_database").url
        asyncio.run(restore(url, data))
    else:
        (tmp_path / "old.db").write_bytes(data)
        url = f"sqlite:///{tmp_path / 'old.db'}"
    client = serve(PROJECT, env=KINDS[kind] | {"DATABASE_URL": url}).client

    expected = json.loads(answers)
    assert cut_to(read(client), expected) == expected
    assert client.runs.wait("chat", "kept", input=says("more"))["tally"] == {"turns": 4}
    for thread in ("delta", "transcript"):
        assert client.runs.wait(thread, thread, input=says("more"))["messages"][-1]["content"] == "reply to 5"
    assert client.runs.wait("nested", "nested", command={"resume": "yes"})["messages"][-1]["content"] == "yes"
