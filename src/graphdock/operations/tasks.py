"""Tasks: a run and the runs that resume it. A task has its first run's id, and no state apart from its runs."""

from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from graphdock.auth.caller import Caller
from graphdock.engine.resources import Resources
from graphdock.errors import Conflict, NotFound
from graphdock.operations.requests import RunRequest
from graphdock.operations.runs import Runs
from graphdock.operations.threads import Threads
from graphdock.records import UNFINISHED, Result, Run, Thread, new_id
from graphdock.storage import runs, tasks
from graphdock.storage.tasks import TASK_ID, Place

State = Literal["submitted", "working", "input_required", "completed", "failed", "canceled"]

_GIVEN_UP = "a2a_canceled"
_SCAN = 200
_RUN_STATUSES: dict[State, list[str]] = {
    "submitted": ["pending"],
    "working": ["running"],
    "failed": ["error", "timeout"],
    "input_required": ["success"],
    "completed": ["success"],
    "canceled": ["interrupted", "success"],
}


@dataclass(frozen=True, slots=True)
class Task:
    run: Run
    """Its newest."""
    result: Result = field(default_factory=Result)
    thread: Thread | None = None
    overtaken: bool = False
    """It awaited input, but the thread has moved on."""

    @property
    def task_id(self) -> str:
        return str(self.run.metadata[TASK_ID])

    @property
    def place(self) -> Place:
        return self.run.updated_at, self.run.run_id

    @property
    def state(self) -> State:
        if self.run.status != "success":
            return next(state for state, statuses in _RUN_STATUSES.items() if self.run.status in statuses)
        if self.result.ending != "paused":
            return "completed"
        return (
            "canceled"
            if self.overtaken or self.run.metadata.get(_GIVEN_UP) == self.run.run_id
            else "input_required"
        )


class Tasks:
    def __init__(self, resources: Resources, threads: Threads, runs: Runs) -> None:
        self._database = resources.database
        self._threads = threads
        self._runs = runs

    async def start(
        self, caller: Caller, thread_id: str, request: RunRequest, resumed: Task | None, *, tokens: bool
    ) -> Task:
        """A new task, or the next run of `resumed`. With `tokens`, the run records its models' tokens."""
        run_id = new_id()
        metadata = (request.metadata or {}) | {TASK_ID: resumed.task_id if resumed else run_id}
        # Of two answers to one question, the second is refused.
        options = {"multitask_strategy": "reject"} if resumed else {"if_not_exists": "create"}
        request = request.model_copy(update={"metadata": metadata, "stream_subgraphs": tokens, **options})
        modes = ["messages-tuple"] if tokens else []
        return Task(await self._runs.create(caller, thread_id, request, modes=modes, run_id=run_id))

    async def get(self, caller: Caller, assistant_id: str, task_id: str) -> Task:
        with suppress(NotFound):
            thread_id = await self._database.read(lambda connection: runs.thread_of(connection, task_id))
            query = tasks.Query(
                await self._threads.scope(caller, "read", thread_id), assistant_id, thread_id, task_id
            )
            for found in await self._database.read(
                lambda connection: tasks.search(connection, query, None, 1)
            ):
                return await self.with_values(await self._load(*found))
        raise NotFound("Task", task_id)

    async def search(
        self,
        caller: Caller,
        assistant_id: str,
        *,
        thread_id: str | None,
        state: State | None,
        updated_from: int | None,
        before: Place | None,
        limit: int,
    ) -> tuple[list[Task], int]:
        """A page, the most recently updated first, and how many match in all. `with_values` completes a task."""
        scope = await self._threads.scope_of_search(caller)
        statuses = _RUN_STATUSES[state] if state else None
        query = tasks.Query(scope, assistant_id, thread_id, None, statuses, updated_from)
        if "success" not in (statuses or ()):
            found = await self._database.read(
                lambda connection: tasks.search(connection, query, before, limit)
            )
            total = await self._database.read(partial(tasks.count, query=query))
            return [await self._load(*pair) for pair in found], total
        # Only a run's output tells whether it finished or paused.
        page: list[Task] = []
        total = 0
        async for task in self._scan(query):
            if task.state == state:
                total += 1
                if len(page) < limit and (before is None or task.place < before):
                    page.append(task)
        return page, total

    async def with_values(self, task: Task) -> Task:
        return replace(task, result=await self._runs.output(task.run)) if task.run.output else task

    async def cancel(self, caller: Caller, task: Task) -> Task:
        """Also ends a task that awaits input."""
        run, assistant_id, task_id = task.run, task.run.assistant_id, task.task_id
        if run.status in UNFINISHED:
            with suppress(NotFound):  # it has just finished
                await self._runs.cancel(caller, run.thread_id, run.run_id, wait=True)
            if (task := await self.get(caller, assistant_id, task_id)).state == "canceled":
                return task
        if task.state != "input_required":
            raise Conflict(f"Task {task_id!r} cannot be cancelled, because it is {task.state}.")
        await self._runs.annotate(caller, run.thread_id, task.run.run_id, {_GIVEN_UP: task.run.run_id})
        return await self.get(caller, assistant_id, task_id)

    async def _scan(self, query: tasks.Query) -> AsyncGenerator[Task, None]:
        before = None
        while found := await self._database.read(
            partial(tasks.search, query=query, before=before, limit=_SCAN)
        ):
            for pair in found:
                yield (task := await self._load(*pair))
            before = task.place

    async def _load(self, thread: Thread, run: Run) -> Task:
        """Without its values, which its state does not depend on."""
        result = await self._runs.output(run, ()) if run.output else Result()
        overtaken = False
        if result.ending == "paused" and thread.state_updated_at > run.updated_at:
            pending = (await self._threads.values(thread, ())).interrupts
            overtaken = not result.interrupts or pending != result.interrupts
        return Task(run, result, thread, overtaken)
