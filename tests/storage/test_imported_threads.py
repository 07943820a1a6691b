"""A thread that a second import replaces."""

from functools import partial

import pytest

from graphdock.auth.scope import EVERYTHING
from graphdock.storage import crons, threads
from graphdock.storage.imports import target
from tests.storage.whole_saver import blank

pytestmark = pytest.mark.anyio


async def test_a_thread_that_is_imported_again_keeps_the_crons_that_it_has_here(db):
    async def import_thread(**metadata):
        rows = target.thread_rows(db.blobs, blank("t", metadata=metadata), None, (), None)
        await db.write(partial(target.put_threads_if_free, batch=[rows]))

    cron = crons.Cron("c", "a", "t", "someone", "@daily", None, False, None, None, 1, 1, {}, {}, {})
    await import_thread(version=1)
    await db.write(partial(crons.save, cron=cron))

    await import_thread(version=2)

    assert (await db.read(partial(threads.get, thread_id="t", scope=EVERYTHING))).metadata == {"version": 2}
    assert await db.read(partial(crons.get, cron_id="c", scope=EVERYTHING)) == cron
