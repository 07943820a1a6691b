"""A request's commit is made but its reply is lost, and others act on what it stored before it is repeated."""

import asyncio
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import httpx
import pytest

from tests.faults.cluster import Cluster
from tests.support import eventually
from tests.support.proxy import losing_commit_replies

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("module_database", ["postgres"], indirect=True)]


class Line:
    """A server's line to its database. It withholds one reply to a commit, and then fails."""

    def __init__(self):
        self._marks = []
        self._cut = Event()

    def is_lost(self, transaction):
        return bool(self._marks and self._marks[0] in transaction and self._marks.pop())

    async def meanwhile(self):
        await asyncio.to_thread(self._cut.wait)

    @contextmanager
    def overtaking(self, mark, request):
        """Yields the future of `request`, whose transaction names `mark` and is repeated after the block."""
        self._marks.append(mark.encode())
        self._cut.clear()
        with ThreadPoolExecutor(1) as pool:
            reply = pool.submit(request)
            try:
                eventually(lambda: not self._marks)
                yield reply
                assert not reply.done()
            finally:
                self._cut.set()


@pytest.fixture(scope="module")
def line():
    return Line()


@pytest.fixture(scope="module")
def cluster(module_serve, tmp_path_factory):
    return Cluster(module_serve, tmp_path_factory.mktemp("ledger"), {})


@pytest.fixture(scope="module")
async def server(anyio_backend, cluster, module_database, line):
    async with losing_commit_replies(module_database.url, line.is_lost, line.meanwhile) as url:
        server = await asyncio.to_thread(cluster.start, {"DATABASE_URL": url})
        yield server
        server.kill()


def exists(server, thread_id):
    return server.http.get(f"/threads/{thread_id}").is_success


async def test_an_edit_is_applied_once_when_a_run_has_followed_it(cluster, server, line):
    def story():
        threads = server.client.threads
        thread_id = threads.create(graph_id="steps")["thread_id"]

        def edit():
            return threads.update_state(thread_id, {"log": ["edit"]}, as_node="four")

        with line.overtaking(thread_id, edit) as reply:
            eventually(lambda: threads.get(thread_id)["values"])
            run = cluster.submit(server, thread_id=thread_id)
            assert run.outcome(server) == "success"

        assert run.log(server) == ["edit", *run.whole_log]
        written = threads.get_state(thread_id, reply.result()["checkpoint"])
        assert written["values"]["log"] == ["edit"]

    await asyncio.to_thread(story)


async def test_a_deletion_spares_the_thread_that_has_taken_its_id(cluster, server, line):
    def story():
        threads = server.client.threads
        thread_id = threads.create()["thread_id"]

        with line.overtaking(thread_id, lambda: threads.delete(thread_id)) as reply:
            eventually(lambda: not exists(server, thread_id))
            threads.create(thread_id=thread_id)
            run = cluster.submit(server, thread_id=thread_id)

        reply.result()
        run.assert_finished(server)

    await asyncio.to_thread(story)


async def test_a_repeated_deletion_does_not_claim_a_thread_that_never_was(server, line):
    def story():
        thread_id = str(uuid.uuid4())

        with line.overtaking(thread_id, lambda: server.http.delete(f"/threads/{thread_id}")) as reply:
            pass

        assert reply.result().status_code == 404

    await asyncio.to_thread(story)


async def test_failed_supersteps_leave_their_thread_to_a_run_that_is_on_it(cluster, server, line):
    def story():
        thread_id = str(uuid.uuid4())
        supersteps = [{"updates": [{"values": {}, "as_node": "absent"}]}]

        def create():
            return server.client.threads.create(thread_id=thread_id, graph_id="steps", supersteps=supersteps)

        with line.overtaking(thread_id, create) as reply:
            eventually(lambda: exists(server, thread_id))
            run = cluster.submit(server, thread_id=thread_id)

        with pytest.raises(httpx.HTTPStatusError, match="refused the update"):
            reply.result()
        run.assert_finished(server)

    await asyncio.to_thread(story)


async def test_a_new_cron_keeps_what_has_happened_to_it_since(server, line):
    def story():
        crons, mark = server.client.crons, uuid.uuid4().hex

        def create():
            return crons.create("steps", schedule="@yearly", input={}, metadata={"mark": mark})

        with line.overtaking(mark, create) as reply:
            [cron] = eventually(crons.search)
            crons.update(cron["cron_id"], enabled=False)

        assert reply.result()["cron_id"] == cron["cron_id"]
        assert [each["enabled"] for each in crons.search()] == [False]

    await asyncio.to_thread(story)
