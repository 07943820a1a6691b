"""On PostgreSQL, neither a locked thread nor a plan that was made for small tables slows the other threads."""

import asyncio
import json
import re

import asyncpg
import pytest

from graphdock.auth.scope import EVERYTHING
from graphdock.records import Event, new_id
from graphdock.storage import log, postgres, threads
from graphdock.storage.progress import Ending
from tests.storage.test_queue import HERE, admit, new_run, save, thread_id, thread_of  # noqa: F401
from tests.storage.whole_saver import blank

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("module_database", ["postgres"], indirect=True)]

KEYED = re.compile(r"\(*(thread_id|run_id|assistant_id|label) = ")


@pytest.fixture
async def outsider(module_database):
    connection = await asyncpg.connect(module_database.url)
    yield connection
    await connection.close()


@pytest.mark.parametrize("bulk", [False, True])
async def test_writes_that_wait_for_a_locked_thread_leave_the_pool_to_others(db, thread_id, outsider, bulk):  # noqa: F811
    def note(key):
        return db.write(lambda c: threads.update(c, thread_id, EVERYTHING, {key: 1}), bulk=bulk)

    await outsider.execute(f"BEGIN; SELECT FROM graphdock.threads WHERE thread_id = '{thread_id}' FOR UPDATE")
    waiting = [asyncio.create_task(note(str(number))) for number in range(12)]
    await asyncio.sleep(0)

    async with asyncio.timeout(20):
        assert await db.write(lambda c: threads.insert_if_absent(c, [blank(new_id())])) == [True]
    assert not any(task.done() for task in waiting)

    await outsider.execute("ROLLBACK")
    await asyncio.gather(*waiting)
    assert len((await thread_of(db, thread_id)).metadata) == 12


def unkeyed_scans(plan):
    if "Index Name" in plan or plan["Node Type"] == "Seq Scan":
        index = plan.get("Index Name", "")
        if not (index.endswith("_pkey") and KEYED.match(plan.get("Index Cond", ""))):
            yield index
    for child in plan.get("Plans", ()):
        yield from unkeyed_scans(child)


async def test_a_runs_statements_go_by_key_whatever_size_their_plans_were_made_for(
    db,
    thread_id,  # noqa: F811
    outsider,
    monkeypatch,
):
    async def run_once():
        thread = blank(new_id())
        [admitted] = await admit(db, new_run(thread.thread_id, thread=thread, claimant=HERE))
        await db.write(lambda c: log.watch(c, [thread.thread_id], "there"))
        await db.write(lambda c: threads.skipped(c, [thread.thread_id]))
        await thread_of(db, thread.thread_id)
        await save(db, admitted.run, Ending("success"), [Event(1, admitted.run.run_id, "end", (), b"{}")])

    statements, translate = {}, postgres._translate
    with monkeypatch.context() as patch:
        patch.setattr(postgres, "_translate", lambda *given: statements.setdefault(given, translate(*given)))
        await run_once()
    assert statements

    await outsider.execute(
        f"BEGIN; {postgres._BY_INDEX}; {postgres._PLAN_ONCE}; COMMIT".replace("LOCAL ", "")
    )
    for more_runs in (0, 0, 8, 50):
        for sql in statements.values():
            nulls = ", ".join("NULL" for _ in set(re.findall(r"\$\d+", sql)))
            await outsider.execute(f"PREPARE probe AS {sql}")
            explain = await outsider.prepare(f"EXPLAIN (FORMAT JSON) EXECUTE probe({nulls})", name="")
            [explained] = json.loads(await explain.fetchval())
            assert not list(unkeyed_scans(explained["Plan"])), sql
            await outsider.execute("DEALLOCATE probe")
        for _ in range(more_runs):
            await run_once()
        await outsider.execute("ANALYZE")
