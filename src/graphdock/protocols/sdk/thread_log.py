"""A thread's events with the runs that they belong to. The caller's right to read is checked again at each run."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from itertools import groupby
from operator import attrgetter

from graphdock.engine.resuming import names_interrupts
from graphdock.errors import NotFound
from graphdock.records import EPOCH, Event, Run, Thread
from graphdock.web.call import Call


def attempt_start(position: int) -> int:
    """A position before all events of the attempt that `position` lies in, and after those of earlier ones."""
    return position - position % EPOCH if position > 0 else -1


async def by_run(
    call: Call, thread: Thread, after: int
) -> AsyncGenerator[tuple[Run | None, list[Event]], None]:
    """Of a thread that the caller has fetched. A state update has no run, nor has one that was rolled back.

    No events ask for a keep-alive.
    """
    run_id, run = None, None
    async with aclosing(call.ops.runs.thread_events(thread, after)) as batches:
        async for batch in batches:
            if not batch:
                yield None, []
            for owner, events in groupby(batch, attrgetter("run_id")):
                if owner != run_id or not owner:
                    run_id, run = owner, await _run(call, thread.thread_id, owner)
                yield run, list(events)


def answered_by(run: Run | None) -> list[str]:
    """The ids of the interrupts that a run's resume names."""
    resume = run and run.spec.command and run.spec.command.get("resume")
    return list(resume) if isinstance(resume, dict) and names_interrupts(resume) else []


async def _run(call: Call, thread_id: str, run_id: str) -> Run | None:
    try:
        return await call.ops.runs.get(call.caller, thread_id, run_id)
    except NotFound:
        await call.ops.threads.get(call.caller, thread_id)
        return None
