"""Adding runs to the queue. The multitask strategy is decided under the thread's lock, in the inserting transaction."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import NamedTuple

from graphdock.auth.scope import EVERYTHING, Scope
from graphdock.errors import Conflict, GraphdockError, NotFound
from graphdock.records import Assistant, Run, Thread
from graphdock.storage import assistants, labels, queue, quota, runs, threads
from graphdock.storage.batcher import Locked
from graphdock.storage.database import Connection, Row, Work, placeholders
from graphdock.storage.matching import admits, json_text
from graphdock.storage.queue import Claimant
from graphdock.wire import Json

_WIDTH = len(runs.FIELDS)
_plain_fields = attrgetter(*runs.FIELDS[:-3])
_INSERT = (
    f"INSERT INTO gd.runs ({', '.join(runs.FIELDS)}, instance_id, not_before, ready_at, deadline) "
    f"VALUES ({placeholders(_WIDTH + 1)}, {{now}} + ${_WIDTH + 2}, {{now}} + ${_WIDTH + 3}, {{now}} + ${_WIDTH + 4})"
)


class ThreadNotFound(NotFound):
    """There is no such thread for the caller."""


@dataclass(slots=True)
class NewRun:
    run_id: str
    thread_id: str
    assistant_id: str
    build: Callable[[Assistant, Thread], Run]
    """Makes the run from its assistant and its locked thread, or raises to refuse it."""
    assistant_scope: Scope
    thread_scopes: Sequence[Scope]
    thread: Thread | None = None
    """The thread to make if there is none."""
    delay: int = 0
    claimant: Claimant | None = None
    """An instance with a free slot, which takes the run at once if nothing is ahead of it."""
    cap: tuple[str, int] | None = None
    """The run's owner, and how many unfinished runs they may have."""
    condition: Work[None] | None = None
    """Done in the transaction that stores the run, under its thread's lock. It raises to refuse the run."""
    in_doubt: bool = False
    """A commit whose reply was lost may have stored it. The mark goes with it into any later batch."""
    admitted: "Admitted | None" = None
    """What the last try of `admit_all` made of it."""


class Admitted(NamedTuple):
    run: Run
    thread: Thread
    """As the run's admission left it."""
    displaced: bool = False
    """The run's strategy has asked others to stop."""


async def admit(
    connection: Connection, batch: Sequence[NewRun], *, wait: bool = False
) -> list[Admitted | Exception]:
    if connection.repeated:  # a change to an argument, but one that is true of every later try as well
        for new in batch:
            new.in_doubt = True
    await quota.lock_owners(connection, (new.cap[0] for new in batch if new.cap))
    doubtful = [new.run_id for new in batch if new.in_doubt]
    answers = await _already_admitted(connection, doubtful) if doubtful else {}
    waiting = [new for new in batch if new.run_id not in answers]
    makers = [(new.run_id, new.thread) for new in waiting if new.thread]
    made = await threads.insert_if_absent(connection, [thread for _, thread in makers])
    founders = {run_id for (run_id, _), is_new in zip(makers, made, strict=True) if is_new}
    assistant_rows, thread_rows = await connection.both(
        assistants.with_ids(list({new.assistant_id for new in waiting})),
        threads.locking(connection.dialect, [new.thread_id for new in waiting], EVERYTHING, wait=wait),
    )
    known = {row[0]: assistants.from_row(connection, row) for row in assistant_rows}
    locked = {row[0]: threads.from_row(row) for row in thread_rows}
    if not wait and (missed := [new.thread_id for new in waiting if new.thread_id not in locked]):
        taken = await threads.skipped(connection, missed)
        answers |= {new.run_id: Locked() for new in waiting if new.thread_id in taken}
    if doubtful:  # only under a thread's lock is it certain that the lost commit is no longer under way
        answers |= await _already_admitted(connection, doubtful)
        if answers:  # of runs that are stored together or not at all, the missing ones have been rolled back
            answers = {new.run_id: new.admitted for new in batch if new.admitted} | answers

    # For the runs ahead of its founder, a thread is not there yet. One that has been used is from an earlier try.
    founded = (locked.get(new.thread_id) for new in waiting if new.run_id in founders)
    unfounded = {thread.thread_id for thread in founded if thread and threads.is_unused(thread)}
    # A round takes one run of each thread, so that the next one's strategy finds it stored.
    while waiting := [new for new in waiting if new.run_id not in answers]:
        firsts: dict[str, NewRun] = {}
        for new in waiting:
            firsts.setdefault(new.thread_id, new)
        rows: list[Row] = []
        unstored: Counter[str] = Counter()
        changes: list[tuple[Thread, Json]] = []
        for new in firsts.values():
            if new.run_id in founders:
                unfounded.discard(new.thread_id)
            thread = None if new.thread_id in unfounded else locked.get(new.thread_id)
            try:
                assistant = _usable(known.get(new.assistant_id), new)
                scopes = () if new.run_id in founders else new.thread_scopes
                if not thread or not all(admits(scope, thread.owner, thread.metadata) for scope in scopes):
                    raise ThreadNotFound("Thread", new.thread_id)
                before = thread.metadata
                admitted = answers[new.run_id] = await _place(connection, new, assistant, thread, unstored)
            except GraphdockError as refusal:
                answers[new.run_id] = refusal
                # The thread that it made goes with it. In a repeat, others may have used that by now.
                if thread and new.run_id in founders and threads.is_unused(thread):
                    await threads.delete(connection, [locked.pop(new.thread_id)])
                    # Others that would have made the thread do so in the next batch.
                    heirs = (n for n in waiting if n.thread_id == new.thread_id and n.thread and n is not new)
                    answers |= {heir.run_id: Locked() for heir in heirs}
            else:
                rows.append(_to_row(connection, new, admitted))
                changes.append((thread, before))
                unstored[admitted.run.owner] += 1
        await _store(connection, rows, changes)
        if len(firsts) < len(waiting):  # the next round must not change the threads in this one's answers
            locked |= {thread.thread_id: replace(thread) for thread, _ in changes}
    return [answers[new.run_id] for new in batch]


async def admit_all(connection: Connection, batch: Sequence[NewRun]) -> list[Admitted]:
    """As `admit`, but one refusal undoes them all."""
    admitted = []
    for new, answer in zip(batch, await admit(connection, batch, wait=True), strict=True):
        if isinstance(answer, Exception):
            raise answer
        new.admitted = answer
        admitted.append(answer)
    return admitted


def _usable(assistant: Assistant | None, new: NewRun) -> Assistant:
    # Anyone may run a graph's default assistant.
    if assistant and (
        not assistant.owner or admits(new.assistant_scope, assistant.owner, assistant.metadata)
    ):
        return assistant
    raise NotFound("Assistant", new.assistant_id)


async def _place(
    connection: Connection, new: NewRun, assistant: Assistant, thread: Thread, unstored: Counter[str]
) -> Admitted:
    run = new.build(assistant, thread)
    if new.condition:
        await new.condition(connection)
    strategy = run.multitask_strategy
    displaced = bool(thread.active) and strategy != "enqueue"
    if displaced and strategy == "reject":
        raise Conflict(
            f"Thread {thread.thread_id!r} is busy with another run, and multitask_strategy is 'reject'."
        )
    await runs.refuse_if_stateless(connection, thread)
    if new.cap:  # the runs that this one displaces make room for it
        spared = thread.thread_id if displaced else ""
        await quota.require_room(connection, *new.cap, unstored[run.owner] + 1, spared)
    if displaced:
        await queue.cancel(connection, thread, "rollback" if strategy == "rollback" else "interrupt")

    run.created_at = run.updated_at = thread.updated_at = threads.tick(thread)
    if new.claimant and not thread.active and not new.delay:
        run.status, run.attempt, run.started_at = "running", 1, run.created_at
        thread.epoch += 1
    thread.active += 1
    thread.status = "busy"
    metadata = thread.metadata
    if metadata.get("graph_id") != run.graph_id or metadata.get("assistant_id") != run.assistant_id:
        thread.metadata = metadata | {"graph_id": run.graph_id, "assistant_id": run.assistant_id}
    return Admitted(run, thread, displaced)


def _to_row(connection: Connection, new: NewRun, admitted: Admitted) -> Row:
    run, seal = admitted.run, connection.blobs.seal_json
    claimant = new.claimant if run.attempt else None
    return (
        *_plain_fields(run),
        json_text(run.metadata),
        seal(run.spec),
        seal(run.private),
        claimant and claimant.instance_id,
        new.delay,
        new.delay if admitted.thread.active == 1 and not claimant else None,
        claimant and claimant.timeout,
    )


async def _store(connection: Connection, rows: list[Row], changes: list[tuple[Thread, Json]]) -> None:
    await connection.along(_INSERT, rows)
    await connection.along(
        "UPDATE gd.threads SET status = 'busy', active = $2, epoch = $3, updated_at = $4, "
        "metadata = COALESCE($5, metadata) WHERE thread_id = $1",
        [
            (
                t.thread_id,
                t.active,
                t.epoch,
                t.updated_at,
                None if t.metadata is before else json_text(t.metadata),
            )
            for t, before in changes
        ],
    )
    await labels.relabel(connection, [(thread, before, thread.metadata) for thread, before in changes])


async def _already_admitted(connection: Connection, run_ids: list[str]) -> dict[str, Admitted | Exception]:
    rows = await connection.rows(
        f"SELECT {threads.COLUMNS}, {runs.COLUMNS} FROM gd.threads t JOIN gd.runs r ON r.thread_id = t.thread_id "
        "WHERE r.run_id = ANY($1)",
        run_ids,
    )
    found: dict[str, Admitted | Exception] = {}
    for row in rows:
        run = runs.from_row(connection, row[threads.WIDTH :])
        # Who holds it by now is not known. If it is this instance, its dispatcher finds the stray attempt.
        run.status, run.attempt = "pending", 0
        found[run.run_id] = Admitted(run, threads.from_row(row), displaced=True)
    return found
