"""The queue's promises, one transaction at a time."""

import asyncio
import threading
import time
from contextlib import asynccontextmanager
from functools import partial

import pytest

from graphdock.auth.scope import EVERYTHING
from graphdock.errors import Conflict, DatabaseUnavailable, NotFound, Refused
from graphdock.records import SECOND, Assistant, Event, Run, RunSpec, new_id
from graphdock.storage import admission, assistants, log, progress, queue, runs, threads
from graphdock.storage.batcher import Batcher
from graphdock.storage.blobs import Blobs
from graphdock.storage.checkpoints import sweeping
from graphdock.storage.postgres import PostgresDatabase
from graphdock.storage.progress import Ending, Progress
from graphdock.storage.sqlite import SqliteDatabase
from tests.storage.whole_saver import blank
from tests.support.proxy import losing_commit_replies

pytestmark = pytest.mark.anyio

HERE = queue.Claimant("here", ["graph"], 60 * SECOND)
PATIENCE_S = 20
WAITERS = (
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
)

on_postgres = pytest.mark.parametrize("module_database", ["postgres"], indirect=True)


@pytest.fixture
async def unmade(db):
    """The id of a thread that does not exist yet."""
    thread = blank(new_id())
    yield thread.thread_id
    await db.write(lambda connection: threads.delete(connection, [thread]))


@pytest.fixture
async def thread_id(db):
    assistant = Assistant("assistant", None, 1, "graph", "graph", None, 0, 0, {}, {}, {})
    await db.write(partial(assistants.insert_if_absent, assistant=assistant))
    thread = blank(new_id())
    await db.write(lambda connection: threads.insert_if_absent(connection, [thread]))
    yield thread.thread_id
    await db.write(lambda connection: threads.delete(connection, [thread]))


def new_run(thread_id, strategy="enqueue", *, stateless=False, **options):
    run_id, spec = new_id(), RunSpec(temporary=stateless)

    def build(assistant, thread):
        return Run(run_id, thread_id, "assistant", "graph", "someone", strategy, 0, 0, spec=spec)

    return admission.NewRun(run_id, thread_id, "assistant", build, EVERYTHING, [EVERYTHING], **options)


async def admit(db, *batch):
    return await db.write(partial(admission.admit, batch=batch))


async def claim(db):
    return [claim.run for claim in await db.write(partial(queue.claim, claimant=HERE, limit=10))]


async def save(db, run, ending=None, events=()):
    rows = log.to_rows(db.blobs, run.thread_id, events)
    [receipt] = await db.write(
        partial(progress.save_if_held, batch=[Progress(run, "here", None, rows, ending)])
    )
    return receipt


async def thread_of(db, thread_id):
    return await db.read(lambda connection: threads.get(connection, thread_id, EVERYTHING))


async def test_only_a_threads_oldest_run_is_claimed_and_a_requeue_keeps_its_place(db, thread_id):
    first, second = [
        admitted.run.run_id for admitted in await admit(db, new_run(thread_id), new_run(thread_id))
    ]
    [run] = await claim(db)
    assert (run.run_id, await claim(db)) == (first, [])

    await db.write(partial(queue.requeue, attempts=[queue.Stray(first, 1, crashed=True)]))
    [run] = await claim(db)
    assert (run.run_id, run.attempt, run.crashes) == (first, 2, 1)

    assert (await save(db, run, Ending("success", thread_status="idle"))).successor
    assert [run.run_id for run in await claim(db)] == [second]


async def test_a_replaced_attempt_can_store_no_event_and_cannot_finish_the_run(db, thread_id):
    [(stale, _, _)] = await admit(db, new_run(thread_id, claimant=HERE))
    await db.write(partial(queue.requeue, attempts=[queue.Stray(stale.run_id, 1)]))
    await claim(db)

    receipt = await save(db, stale, Ending("success"), [Event(5, stale.run_id, "custom", (), b"1")])

    assert not receipt.held
    assert await db.read(partial(runs.status_of, run_id=stale.run_id)) == "running"
    assert await db.read(lambda connection: log.read(connection, thread_id, None, -1, 9)) == []


async def test_repeating_a_transaction_whose_reply_was_lost_changes_nothing(db, thread_id):
    new = new_run(thread_id, "reject", claimant=HERE)
    [(run, _, _)] = await admit(db, new)

    async def again(connection):
        connection.repeated = True
        try:
            return await admission.admit(connection, [new])
        finally:
            connection.repeated = False

    [repeated] = await db.write(again)
    assert (repeated.run.run_id, (await thread_of(db, thread_id)).active) == (run.run_id, 1)
    assert [(await save(db, run, Ending("success", thread_status="idle"))).held for _ in range(2)] == [
        True,
        True,
    ]
    thread = await thread_of(db, thread_id)
    assert (thread.active, thread.status) == (0, "idle")


async def test_strategies_hold_between_runs_of_one_batch(db, thread_id):
    strategies = ["enqueue", "reject", "interrupt", "rollback"]
    answers = await admit(db, *(new_run(thread_id, strategy) for strategy in strategies))

    assert isinstance(answers.pop(1), Conflict)
    statuses = [await db.read(partial(runs.status_of, run_id=admitted.run.run_id)) for admitted in answers]
    assert statuses == ["interrupted", None, "pending"]
    assert (await thread_of(db, thread_id)).active == 1


async def test_a_cancel_outlives_the_attempt_that_never_saw_it(db, thread_id):
    [(run, thread, _)] = await admit(db, new_run(thread_id, claimant=HERE))
    await db.write(partial(queue.cancel, thread=thread, action="interrupt"))
    await db.write(partial(queue.requeue, attempts=[queue.Stray(run.run_id, 1, crashed=True)]))

    assert [run.cancel for run in await claim(db)] == ["interrupt"]


async def test_a_rollback_reads_its_threads_history_outside_the_save_that_it_shares(db, thread_id):
    [(run, thread, _)] = await admit(db, new_run(thread_id, claimant=HERE))
    await db.write(partial(queue.cancel, thread=thread, action="rollback"))
    status = partial(runs.status_of, run_id=run.run_id)

    assert (await save(db, run, Ending("interrupted"))).needs_leftovers
    assert await db.read(status) == "running"

    leftovers = await db.read(partial(sweeping.find, thread_ids=[thread_id], without_run=run.run_id))
    ending = Progress(run, "here", None, [], Ending("interrupted"), leftovers)
    await db.write(partial(progress.save_if_held, batch=[ending]))
    assert await db.read(status) is None


async def test_a_bulk_read_that_computes_lets_the_event_loop_go_on(db):
    turned = threading.Event()

    async def compute(connection):
        db.loop.call_soon_threadsafe(turned.set)
        give_up = time.monotonic() + 30
        while not turned.is_set() and time.monotonic() < give_up:
            await connection.give_way()
        return turned.is_set()

    assert await db.read(compute, bulk=True)


async def test_one_callers_bad_row_does_not_fail_the_others_in_its_batch(db):
    batcher, good, bad = Batcher(db, threads.insert_if_absent), blank(new_id()), blank(new_id(), active=-1)

    answers = await asyncio.gather(batcher.submit(bad), batcher.submit(good), return_exceptions=True)

    assert isinstance(answers[0], Exception)
    assert answers[1] is True


async def test_events_are_kept_for_as_long_as_their_run_is_unfinished(db, thread_id):
    [(run, _, _)] = await admit(db, new_run(thread_id, claimant=HERE))
    await save(db, run, events=[Event(5, run.run_id, "custom", (), b"1")])
    expire = partial(log.expire, before=2**62, limit=100)

    assert await db.write(expire) == 0
    await save(db, run, Ending("success"))
    assert await db.write(expire) == 1


async def test_a_request_that_meets_a_closed_sqlite_file_is_told_to_try_again(tmp_path):
    database = SqliteDatabase(tmp_path / "closed.db", Blobs())
    await database.open()
    await database.close()

    for transact in (database.read, database.write):
        with pytest.raises(DatabaseUnavailable):
            await transact(lambda connection: connection.value("SELECT 1"))


async def test_a_refused_run_leaves_the_making_of_its_thread_to_the_next(db, thread_id, unmade):
    refused, sound = (new_run(unmade, thread=blank(unmade)) for _ in range(2))
    refused.assistant_id = "absent"
    admissions = Batcher(db, admission.admit)

    answers = await asyncio.gather(*map(admissions.submit, (refused, sound)), return_exceptions=True)

    assert (type(answers[0]), answers[1].run.run_id) == (NotFound, sound.run_id)


@pytest.mark.parametrize("assistant_id", ["assistant", "absent"])
async def test_a_run_does_not_find_the_thread_that_a_later_run_of_its_batch_makes(
    db, thread_id, unmade, assistant_id
):
    ahead, maker = new_run(unmade, "reject"), new_run(unmade, "reject", thread=blank(unmade))
    maker.assistant_id = assistant_id

    refusal, _ = await admit(db, ahead, maker)

    assert isinstance(refusal, admission.ThreadNotFound)
    assert [run.run_id for run in await claim(db)] == [maker.run_id] * (assistant_id == "assistant")


async def test_a_users_last_place_goes_to_the_run_that_was_asked_for_first(db, thread_id, unmade):
    first = new_run(thread_id, cap=("someone", 1))
    second = new_run(unmade, thread=blank(unmade), cap=("someone", 1))

    assert list(map(type, await admit(db, first, second))) == [admission.Admitted, Refused]


@pytest.mark.parametrize("strategy", ["enqueue", "interrupt", "rollback"])
@pytest.mark.parametrize("claimant", [None, HERE], ids=["pending", "running"])
async def test_no_run_is_admitted_to_a_thread_that_ends_with_its_stateless_run(
    db, thread_id, unmade, strategy, claimant
):
    await admit(db, new_run(unmade, stateless=True, thread=blank(unmade), claimant=claimant))

    [refusal] = await admit(db, new_run(unmade, strategy))

    assert isinstance(refusal, Conflict)
    assert (await thread_of(db, unmade)).active == 1


async def test_each_run_of_a_batch_learns_its_own_place_in_the_queue(db, thread_id):
    answers = await admit(db, *(new_run(thread_id) for _ in range(3)))

    assert [admitted.thread.active for admitted in answers] == [1, 2, 3]


@asynccontextmanager
async def uncommitted(db, work):
    """`work` has been done, and is committed as the block ends."""
    done, over = asyncio.Event(), asyncio.Event()

    async def linger(connection):
        await work(connection)
        await connection.run("SELECT 1")
        done.set()
        await over.wait()

    writing = asyncio.create_task(db.write(linger, bulk=True))
    try:
        await asyncio.wait_for(done.wait(), PATIENCE_S)
        yield
    finally:
        over.set()
        await writing


@pytest.fixture
async def lossy(db, module_database):
    """The same database, on a line that loses the reply to its first commit."""
    losses = iter([True])
    async with losing_commit_replies(module_database.url, lambda _: next(losses, False)) as url:
        database = PostgresDatabase(url, db.schema, db.blobs, pool_size=1, lease_s=120)
        await database.open()
        yield database
        await database.close()
    assert not list(losses)


@on_postgres
async def test_a_locked_thread_holds_up_no_other_run_when_their_batch_is_repeated(
    db, lossy, thread_id, unmade
):
    admissions = Batcher(lossy, admission.admit)
    stuck, bystander = new_run(thread_id), new_run(unmade, thread=blank(unmade))

    async with uncommitted(db, partial(threads.lock, thread_ids=[thread_id], scope=EVERYTHING)):
        waiting, passing = admissions.submit(stuck), admissions.submit(bystander)
        assert (await asyncio.wait_for(passing, PATIENCE_S)).run.run_id == bystander.run_id
        assert not waiting.done()

    assert (await waiting).run.run_id == stuck.run_id
    assert [(await thread_of(db, each)).active for each in (thread_id, unmade)] == [1, 1]


@on_postgres
@pytest.mark.parametrize("strategy", ["enqueue", "reject"])
@pytest.mark.parametrize("makes_thread", [False, True])
async def test_a_run_is_admitted_once_when_its_repeat_overtakes_the_commit(
    db, thread_id, unmade, strategy, makes_thread
):
    new = new_run(unmade, strategy, thread=blank(unmade)) if makes_thread else new_run(thread_id, strategy)
    tries = []

    async def repeat(connection, batch):
        connection.repeated = not tries  # a later batch is a new transaction
        tries.append(batch)
        return await admission.admit(connection, batch)

    async with uncommitted(db, partial(admission.admit, batch=[new])), asyncio.timeout(PATIENCE_S):
        admitted = Batcher(db, repeat).submit(new)
        while len(tries) < 2 and not await db.read(lambda connection: connection.value(WAITERS)):
            pass

    assert (await admitted).run.run_id == new.run_id
    assert (await thread_of(db, new.thread_id)).active == 1
    assert [run.run_id for run in await claim(db)] == [new.run_id]


@on_postgres
async def test_a_stored_run_is_acknowledged_when_the_repeat_of_its_batch_fails(db, lossy, thread_id, unmade):
    tries = []

    async def fail_when_repeated(connection):
        tries.append(connection)
        if len(tries) > 1:
            raise ValueError
        raise Conflict("Not now.")

    admissions = Batcher(lossy, admission.admit)
    batch = new_run(thread_id), new_run(unmade, thread=blank(unmade), condition=fail_when_repeated)

    stored, failure = await asyncio.gather(*map(admissions.submit, batch), return_exceptions=True)

    assert (type(stored), type(failure)) == (admission.Admitted, ValueError)
    assert (await thread_of(db, thread_id)).active == 1


@on_postgres
@pytest.mark.parametrize("strategy", ["enqueue", "reject", "rollback"])
async def test_repeating_a_request_for_many_runs_brings_back_none_that_it_rolled_back(
    db, lossy, thread_id, strategy
):
    batch = [new_run(thread_id, strategy), new_run(thread_id, "rollback")]

    admitted = await lossy.write(partial(admission.admit_all, batch=batch))

    assert [each.run.run_id for each in admitted] == [new.run_id for new in batch]
    assert [await db.read(partial(runs.status_of, run_id=new.run_id)) for new in batch] == [None, "pending"]


@on_postgres
async def test_a_repeat_finds_the_thread_whose_founder_its_batch_has_rolled_back(
    db, lossy, thread_id, unmade
):
    ahead = new_run(unmade)
    batch = [ahead, new_run(unmade, thread=blank(unmade)), new_run(unmade, "rollback")]

    assert list(map(type, await admit(lossy, *batch))) == [admission.Admitted] * 3
    assert await db.read(partial(runs.status_of, run_id=ahead.run_id)) == "pending"
