"""A batch does what its items would do one after another, also when it is repeated after its commit.

Each random story is played twice on an empty database: in batches, then with a transaction for each item.
BATCH_EXAMPLES sets the number of stories; for thousands, also pass `--timeout=0`.
"""

import asyncio
import os
from collections import Counter
from functools import partial
from itertools import count
from typing import NamedTuple

import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st
from langgraph.store.base import PutOp

from graphdock.auth.scope import EVERYTHING, Scope
from graphdock.config.store import StoreTtl
from graphdock.errors import Conflict
from graphdock.records import EPOCH, GAP, SECOND, UNFINISHED, Assistant, Event, Run, RunSpec, Thread, now
from graphdock.storage import admission, assistants, crons, log, progress, queue, runs, threads
from graphdock.storage.batcher import Locked
from graphdock.storage.checkpoints.sweeping import Leftovers
from graphdock.storage.checkpoints.tables import Draft
from graphdock.storage.progress import Ending, Progress
from graphdock.storage.store.store import DatabaseStore

pytestmark = pytest.mark.anyio

EXAMPLES = int(os.environ.get("BATCH_EXAMPLES", "150"))
HERE = queue.Claimant("here", ["one", "two"], 3600 * SECOND)
STATELESS = "stateless"
"""As a thread's name, it means that of the newest stateless run."""

# Everything but the times, of which only the order within a thread is the same in both plays.
TABLES = {
    "threads": "thread_id, gone_at IS NOT NULL, status, rest_status, active, owner, epoch, logged, metadata, "
    "counters, state FROM gd.threads ORDER BY 1",
    "runs": "thread_id, run_id, status, ready_at IS NOT NULL, spec, owner, graph_id, attempt, crashes, cancel, "
    "instance_id, deadline IS NOT NULL, metadata, output FROM gd.runs ORDER BY thread_id, created_at",
    "checkpoints": "thread_id, checkpoint_id, run_id FROM gd.checkpoints ORDER BY 1, 2",
    "thread_labels": "thread_id, label FROM gd.thread_labels ORDER BY 1, 2",
    "events": f"thread_id, last / {EPOCH}, run_id FROM gd.events ORDER BY 1, 2, 3",
    "webhooks": "run_id FROM gd.webhooks ORDER BY 1",
    "crons": "cron_id, next_run_date FROM gd.crons ORDER BY 1",
}


class Ask(NamedTuple):
    thread: str | None
    owner: str
    own_only: bool
    assistant: str
    strategy: str
    creates: bool
    delayed: bool
    claims: bool
    cap: int | None
    tick: int | None
    webhook: bool


def mostly(usual, *others):
    return st.sampled_from([usual] * 2 * len(others) + list(others))


def batch_of(item):
    return st.lists(item, min_size=2, max_size=6)


THREADS = st.sampled_from(["a", "a", "b", "c", STATELESS])
OWNERS = mostly("ann", "bob")
PICKS = st.integers(0, 3)
ASKS = st.builds(
    Ask,
    thread=st.sampled_from(["a", "a", "a", "b", "b", "c", STATELESS, None]),
    owner=OWNERS,
    own_only=st.booleans(),
    assistant=st.sampled_from(["one", "one", "one", "two", "two", "absent"]),
    strategy=st.sampled_from(["enqueue", "enqueue", "reject", "interrupt", "rollback"]),
    creates=mostly(True, False),
    delayed=mostly(False, True),
    claims=st.booleans(),
    cap=st.sampled_from([None, None, None, 1, 3, 6, 7]),
    tick=mostly(None, 0, 1),
    webhook=st.booleans(),
)
ENDINGS = st.sampled_from(
    [
        Ending("success", thread_status="idle", state=b"\0\x90"),
        Ending("success", thread_status="interrupted"),
        Ending("error", thread_status="error"),
        Ending("pending"),
        None,
    ]
)
REPEATED = mostly(False, True)
STEPS = {
    "admit": st.tuples(st.just("admit"), batch_of(ASKS), REPEATED),
    "save": st.tuples(st.just("save"), batch_of(ENDINGS), REPEATED),
    "insert": st.tuples(st.just("insert"), batch_of(st.tuples(st.sampled_from("abc"), OWNERS)), REPEATED),
    "claim": st.tuples(st.just("claim")),
    "cancel": st.tuples(st.just("cancel"), PICKS, st.sampled_from(["interrupt", "rollback"])),
    "requeue": st.tuples(st.just("requeue"), PICKS),
    "delete": st.tuples(st.just("delete"), THREADS),
}
STEP = st.sampled_from([*STEPS, "admit", "admit", "save", "save", "claim"]).flatmap(STEPS.get)
PLAIN = Ask("a", "ann", False, "one", "enqueue", True, False, True, None, None, False)
# Chance alone seldom gives several threads a running run and a successor at once.
CROWD = ("admit", [PLAIN._replace(thread=name) for name in ("a", "a", "b", "b", None)], False)
STORIES = st.builds(list.__add__, st.sampled_from([[], [CROWD]]), st.lists(STEP, min_size=4, max_size=10))


def cron_at(tick):
    return crons.Cron("cron", "one", None, "ann", "@daily", None, True, None, tick, 0, 0, {}, {}, {})


def in_rounds(items):
    """Callers that wait together have no order but that of each thread. So all first runs go first, and so on."""
    ahead = Counter()

    def place(new):
        ahead[new.thread_id] += 1
        return ahead[new.thread_id]

    return sorted(items, key=place)


def repeating(work):
    async def again(connection):
        connection.repeated = True
        try:
            return await work(connection)
        finally:
            connection.repeated = False

    return again


class Play:
    """Does a story's steps in batches, and notes in `orders` how the same is to be done item by item."""

    def __init__(self, db, orders):
        self.db, self.orders = db, orders
        self.numbers = count(1)
        self.stateless = STATELESS
        self.attempts = {}
        self.owed = {}
        """The thread of each acknowledged run that nobody has asked to remove."""
        self.tables = {}

    async def apply(self, work, items, repeated):
        answers, order, waiting = {}, [], list(range(len(items)))
        again = False
        while waiting:
            batch = partial(work, batch=[items[n] for n in waiting])
            stored = await self.db.read(lambda c: c.column("SELECT run_id FROM gd.runs")) if again else []
            answers |= zip(waiting, await self.db.write(repeating(batch) if again else batch), strict=True)
            done = [n for n in waiting if not isinstance(answers[n], Locked)]
            assert done
            if work is admission.admit:
                new = [items[n] for n in done if items[n].run_id not in stored]
                done = [n for n in done if items[n].run_id in stored] + list(map(items.index, in_rounds(new)))
            order += [(n, again) for n in done]
            again, repeated = repeated, False
            waiting = waiting if again else [n for n in waiting if n not in done]
        self.orders.append(order)
        return [answers[n] for n in range(len(items))]

    async def through(self, story):
        """What each step answered, and the tables after it."""
        await self.db.write(self.reset)
        for name, *arguments in story:
            answer = await getattr(self, name)(*arguments)
            await self.db.read(self.look)
            self.check()
            yield name, answer, self.tables

    async def reset(self, connection):
        for table in TABLES:
            await connection.run(f"DELETE FROM gd.{table}")
        await crons.save(connection, cron_at(0))

    async def look(self, connection):
        self.tables = {
            name: list(map(tuple, await connection.rows(f"SELECT {query}"))) for name, query in TABLES.items()
        }
        running = f"SELECT t.epoch, {runs.COLUMNS} FROM {runs.WITH_THREAD} WHERE r.status = 'running'"
        for epoch, *row in await connection.rows(f"{running} ORDER BY r.run_id"):
            run = runs.from_row(connection, row)
            self.attempts.setdefault((run.run_id, run.attempt), (run, epoch))

    def check(self):
        tables = self.tables
        living = {thread_id for thread_id, gone, *_ in tables["threads"] if not gone}
        for thread_id, _, status, rest_status, active, *_ in tables["threads"]:
            line = [row[2:4] for row in tables["runs"] if row[0] == thread_id and row[2] in UNFINISHED]
            assert active == len(line)
            assert status == ("busy" if line else rest_status if thread_id in living else "idle")
            assert line[:1] in ([], [("running", False)], [("pending", True)])
            assert set(line[1:]) <= {("pending", False)}
            assert thread_id in living or not line
        assert {row[0] for row in tables["runs"] + tables["events"]} <= {row[0] for row in tables["threads"]}
        assert {row[0] for row in tables["checkpoints"] + tables["thread_labels"]} <= living
        assert self.owed.keys() <= {row[1] for row in tables["runs"]}
        for _, run_id, status, _, spec, *_ in tables["runs"]:
            is_due = status not in UNFINISHED and self.db.blobs.open_json(spec)["webhook"]
            assert ((run_id,) in tables["webhooks"]) == bool(is_due)

    def thread(self, name, owner):
        number = next(self.numbers)
        return Thread(name, owner, number, number, number, metadata={"number": number})

    def new_run(self, ask):
        run_id = f"run {next(self.numbers):03}"
        thread_id = {None: f"of {run_id}", STATELESS: self.stateless}.get(ask.thread, ask.thread)
        spec = RunSpec(temporary=ask.thread is None, webhook="/hook" if ask.webhook else None)

        def build(assistant, thread):
            names = (run_id, thread_id, ask.assistant, assistant.graph_id, ask.owner, ask.strategy)
            return Run(*names, 0, 0, metadata=thread.metadata, spec=spec)

        async def pass_tick(connection):
            if not await crons.pass_tick_if_pending(connection, cron_at(ask.tick), ask.tick + 1):
                raise Conflict("The tick is past.")

        return admission.NewRun(
            run_id,
            thread_id,
            ask.assistant,
            build,
            EVERYTHING,
            [Scope(ask.owner) if ask.own_only else EVERYTHING],
            thread=self.thread(thread_id, ask.owner) if ask.creates or spec.temporary else None,
            delay=3600 * SECOND * ask.delayed,
            claimant=HERE if ask.claims else None,
            cap=ask.cap and (ask.owner, ask.cap),
            condition=None if ask.tick is None else pass_tick,
        )

    def excuse(self, thread_id):
        self.owed = {run_id: home for run_id, home in self.owed.items() if home != thread_id}

    async def admit(self, asks, repeated):
        answers = await self.apply(admission.admit, list(map(self.new_run, asks)), repeated)
        admitted = [answer.run for answer in answers if not isinstance(answer, Exception)]
        for run in admitted:
            if run.multitask_strategy == "rollback":
                self.excuse(run.thread_id)
        for run in admitted:
            # A later batch or a repeat may admit a rival after this run, even one that was asked for before it.
            rivals = [other for other in admitted if other.thread_id == run.thread_id and other is not run]
            if not any(other.multitask_strategy == "rollback" for other in rivals):
                self.owed[run.run_id] = run.thread_id
            if run.spec.temporary:
                self.stateless = run.thread_id
        return [
            repr(a)
            if isinstance(a, Exception)
            else (a.run.status, a.run.metadata, a.displaced, a.thread.active, a.thread.epoch, a.thread.owner)
            for a in answers
        ]

    async def save(self, endings, repeated):
        """The newest attempts save, whether or not they still hold their runs."""
        batch = []
        for (run, epoch), ending in zip(reversed(self.attempts.values()), endings, strict=False):
            number = next(self.numbers)
            checkpoint = (run.thread_id, "", f"{number:03}", number, None, run.run_id, b"")
            draft = Draft([checkpoint], [], [], f"[{number}]", (0, 0, 0))
            event = Event(epoch * EPOCH + GAP * number, run.run_id, "custom", (), b"1")
            events = log.to_rows(self.db.blobs, run.thread_id, [event])
            batch.append(Progress(run, "here", draft, events, ending, Leftovers([], [])))
        return await self.apply(progress.save_if_held, batch, repeated)

    async def insert(self, wanted, repeated):
        def work(connection, batch):
            return threads.insert_if_absent(connection, batch)

        return await self.apply(work, [self.thread(*each) for each in wanted], repeated)

    async def claim(self):
        claims = await self.db.write(partial(queue.claim, claimant=HERE, limit=100))
        return sorted((run.run_id, run.attempt, thread.epoch) for run, thread, _ in claims)

    async def cancel(self, pick, action):
        async def work(connection):
            thread = await threads.get(connection, thread_id, EVERYTHING, lock=True)
            return await queue.cancel(connection, thread, action, [run_id])

        if unfinished := [row[:2] for row in self.tables.get("runs", ()) if row[2] in UNFINISHED]:
            thread_id, run_id = unfinished[pick % len(unfinished)]
            if action == "rollback":
                self.owed.pop(run_id, None)
            assert await self.db.write(work) == [run_id]

    async def requeue(self, pick):
        strays = [queue.Stray(*key, crashed=True) for key in list(self.attempts)[pick::2]]
        return await self.db.write(partial(queue.requeue, attempts=strays))

    async def delete(self, name):
        async def work(connection):
            locked = await threads.lock(connection, [thread_id], EVERYTHING)
            await threads.delete(connection, list(locked.values()))

        self.excuse(thread_id := self.stateless if name == STATELESS else name)
        await self.db.write(work)


class Replay(Play):
    async def apply(self, work, items, repeated):
        answers = {}
        for n, again in self.orders.pop(0):
            alone = partial(work, batch=[items[n]])
            [answers[n]] = await self.db.write(repeating(alone) if again else alone)
        return [answers[n] for n in range(len(items))]


async def for_all(db, strategy, play):
    @settings(
        max_examples=EXAMPLES, derandomize=True, deadline=None, database=None, report_multiple_bugs=False
    )
    @given(strategy)
    def check(example):
        note(repr(example))
        db.from_thread(play(example))

    await asyncio.to_thread(check)


async def test_the_queues_batches_do_what_their_items_would_do_one_by_one(db):
    async def play(story):
        orders = []
        batched = [seen async for seen in Play(db, orders).through(story)]
        async for seen in Replay(db, orders).through(story):
            assert batched.pop(0) == seen

    for name in ("one", "two"):
        assistant = Assistant(name, None, 1, name, name, None, 0, 0, {}, {}, {})
        await db.write(partial(assistants.insert_if_absent, assistant=assistant))
    await for_all(db, STORIES, play)


PUTS = st.sampled_from(
    [PutOp(("notes",), key, value) for key in "ab" for value in ({"n": 1}, {"n": 2}, None)]
)


async def test_the_stores_batches_do_what_their_items_would_do_one_by_one(db):
    store = DatabaseStore(db, StoreTtl())
    long_ago = now() - 3600 * SECOND

    async def outcome(first, together, put):
        await db.write(lambda connection: connection.run("DELETE FROM gd.store"))
        await store.abatch(first)
        await db.write(lambda connection: connection.run("UPDATE gd.store SET created_at = $1", long_ago))
        await put(together)
        query = "SELECT key, value, created_at = $1 FROM gd.store ORDER BY key"
        return list(map(tuple, await db.read(lambda connection: connection.rows(query, long_ago))))

    async def at_once(puts):
        await asyncio.gather(*(store.abatch([put]) for put in puts))

    async def one_by_one(puts):
        for put in puts:
            await store.abatch([put])

    async def play(example):
        assert await outcome(*example, at_once) == await outcome(*example, one_by_one)

    await for_all(db, st.tuples(batch_of(PUTS), batch_of(PUTS)), play)
