"""A thread's graph state: now, in the past, and edited."""

from contextlib import suppress
from typing import Any

from langgraph.types import StateUpdate

from graphdock.auth.caller import Caller
from graphdock.engine import state
from graphdock.engine.resources import Resources
from graphdock.engine.run_config import to_command
from graphdock.engine.snapshots import empty_state
from graphdock.errors import BadRequest, Conflict, NotFound, Refused
from graphdock.operations import requests
from graphdock.operations.assistants import Assistants
from graphdock.operations.requests import StateEdit, ThreadCreate
from graphdock.operations.rules import page_of
from graphdock.operations.threads import Threads
from graphdock.records import Thread, default_assistant_id
from graphdock.wire import Json

_EDIT_TRIES = 50


def _values_of(update: requests.StateUpdate) -> Any:
    return to_command(update.command.model_dump(mode="json")) if update.command else update.values


class States:
    def __init__(self, resources: Resources, threads: Threads, assistants: Assistants) -> None:
        self._engine = state.States(resources)
        self._graphs = resources.graphs
        self._guards = resources.guards
        self._limits = resources.settings.limits
        self._threads = threads
        self._assistants = assistants

    async def get(
        self, caller: Caller, thread_id: str, checkpoint: Json | None = None, *, subgraphs: bool = False
    ) -> Json:
        """`checkpoint` holds coordinates: `checkpoint_id`, `checkpoint_ns`, `checkpoint_map`."""
        thread, checkpoint = await self._threads.get(caller, thread_id), checkpoint or {}
        if thread.counters is not None:
            return await self._engine.read(await self._view(caller, thread), checkpoint, subgraphs)
        if "checkpoint_id" in checkpoint:
            raise NotFound("Checkpoint", checkpoint["checkpoint_id"])
        return empty_state(thread_id)

    async def history(
        self,
        caller: Caller,
        thread_id: str,
        *,
        limit: int = 10,
        before: str | None = None,
        metadata: Json | None = None,
        checkpoint: Json | None = None,
    ) -> list[Json]:
        """Newest first."""
        page_of(self._limits, limit)
        thread = await self._threads.get(caller, thread_id)
        if thread.counters is None:
            return []
        return await self._engine.history(
            await self._view(caller, thread), checkpoint or {}, before, metadata, limit
        )

    async def update(self, caller: Caller, thread_id: str, request: StateEdit) -> Json:
        """The new checkpoint."""
        steps = [[StateUpdate(request.values, request.as_node)]]
        for tried in range(_EDIT_TRIES):
            view = await self._view(caller, await self._threads.get(caller, thread_id, "update"))
            if not tried:
                await self._guards.check_input(request.values)
            if written := await self._engine.update_if_unchanged(view, request.coordinates(), steps):
                return written
        raise Conflict(f"Thread {thread_id!r} keeps changing. Try again.")

    async def create_thread(self, caller: Caller, request: ThreadCreate) -> Thread:
        """A thread that starts from `request.supersteps`. If they fail, there is no thread."""
        for update in (update for step in request.supersteps or () for update in step.updates):
            await self._guards.check_input(update.values, update.command)
        thread, is_new = await self._threads.create(caller, request)
        if not (is_new and (request.supersteps or request.initial_state)):
            return thread
        steps = [
            [StateUpdate(_values_of(u), u.as_node) for u in step.updates] for step in request.supersteps or ()
        ]
        if request.initial_state:
            steps.insert(0, [StateUpdate(request.initial_state)])
        try:
            if not await self._engine.update_if_unchanged(await self._view(caller, thread), {}, steps):
                raise Conflict(f"Thread {thread.thread_id!r} was changed before its supersteps were applied.")
        except (BadRequest, NotFound):
            await self._threads.discard_if_unused(thread)
            raise
        return await self._threads.get(caller, thread.thread_id)

    async def _view(self, caller: Caller, thread: Thread) -> state.View:
        graph_id, assistant_id = thread.metadata.get("graph_id"), thread.metadata.get("assistant_id")
        if not isinstance(graph_id, str):
            raise BadRequest(
                f"Thread {thread.thread_id!r} has no graph. Start a run on it, or set metadata.graph_id."
            )
        if not isinstance(assistant_id, str):
            assistant_id = default_assistant_id(graph_id)
        # Only a factory can depend on the assistant. A client can write any id here, so it is checked like any other.
        if self._graphs.is_factory(graph_id):
            with suppress(NotFound, Refused):
                assistant = await self._assistants.get_for_use(caller, assistant_id)
                return state.View(
                    caller, thread, graph_id, assistant_id, config=assistant.config, context=assistant.context
                )
        return state.View(caller, thread, graph_id, assistant_id, config={}, context={})
