"""The index of thread metadata."""

from functools import partial

import pytest

from graphdock.auth.scope import EVERYTHING, Has
from graphdock.storage import labels, threads
from tests.storage.whole_saver import blank

pytestmark = pytest.mark.anyio


async def test_a_rare_label_narrows_a_search_among_many_common_ones(db):
    common = {f"key{n}": "same" for n in range(12)}
    made = [blank(f"t{n}", metadata=common | {"user": n}) for n in range(120)]
    await db.write(lambda connection: threads.insert_if_absent(connection, made))

    for thread in made[:20]:
        found = await db.read(partial(labels.candidates, condition=Has(thread.metadata)))
        assert found.ids == [thread.thread_id]


async def test_what_a_handler_stamps_is_found_by_its_stored_form(db):
    made = blank("stamped", metadata={"members": {"ann", "ben"}, "levels": {1: "low"}})
    await db.write(lambda connection: threads.insert_if_absent(connection, [made]))

    for wanted in ({"members": ["ann"]}, {"levels": {"1": "low"}}, {"members": {"ben"}}):
        assert await db.read(partial(threads.count, query=threads.Query(EVERYTHING, wanted))) == 1, wanted
