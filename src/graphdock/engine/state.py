"""Reading and editing a thread's graph state outside a run."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from langgraph.types import StateUpdate

from graphdock import wire
from graphdock.auth.caller import Caller
from graphdock.auth.scope import EVERYTHING
from graphdock.auth.secrets import split_secrets
from graphdock.engine import run_config, snapshots
from graphdock.engine.resources import Resources
from graphdock.engine.resuming import require_checkpoint
from graphdock.engine.waiting import get_state
from graphdock.errors import BadRequest, GraphdockError, NotFound, Unreadable
from graphdock.project.factories import Access
from graphdock.records import EPOCH, GAP, Event, Thread, now
from graphdock.storage import log, threads
from graphdock.storage.checkpoints import results
from graphdock.storage.checkpoints.ledger import Ledger
from graphdock.storage.checkpoints.saver import ThreadSaver
from graphdock.storage.database import Connection
from graphdock.wire import Json


@dataclass(frozen=True, slots=True)
class View:
    """A thread, with the graph and the assistant's settings that its state is read with."""

    caller: Caller
    thread: Thread
    graph_id: str
    assistant_id: str
    config: Json
    context: Json


class States:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources

    async def read(self, view: View, checkpoint: Json, subgraphs: bool) -> Json:
        async with self._open(view, "threads.read", view.thread) as (graph, config, _):
            snapshot = await get_state(graph, run_config.at(config, **checkpoint), subgraphs=subgraphs)
        await self._require_same_thread(view)
        if snapshot.created_at is None and checkpoint.get("checkpoint_id"):
            raise NotFound("Checkpoint", checkpoint["checkpoint_id"])
        return snapshots.to_state(snapshot)

    async def history(
        self, view: View, checkpoint: Json, before: str | None, metadata: Json | None, limit: int
    ) -> list[Json]:
        bound = {"configurable": {"checkpoint_id": before}} if before else None
        async with self._open(view, "threads.read", view.thread) as (graph, config, _):
            found = graph.aget_state_history(
                run_config.at(config, **checkpoint), filter=metadata, before=bound, limit=limit
            )
            states = [snapshots.to_state(snapshot) async for snapshot in found]
        await self._require_same_thread(view)
        return states

    async def _require_same_thread(self, view: View) -> None:
        """While a factory takes its time, the thread can be deleted, and another user's take its id."""
        resources, thread_id = self._resources, view.thread.thread_id
        if view.caller.signed_in and resources.graphs.is_factory(view.graph_id):
            current = await resources.database.read(lambda c: threads.get(c, thread_id, EVERYTHING))
            if current.created_at != view.thread.created_at:
                raise NotFound("Thread", thread_id)

    async def update_if_unchanged(
        self, view: View, checkpoint: Json, steps: Sequence[Sequence[StateUpdate]]
    ) -> Json | None:
        """The new checkpoint, or None if the thread has moved on since it was read. Nothing is stored until the end."""
        base, resources = view.thread, self._resources
        threads.refuse_if_busy(base)
        async with self._open(view, "threads.update", replace(base, epoch=base.epoch + 1)) as (
            graph,
            config,
            ledger,
        ):
            await require_checkpoint(ledger, checkpoint)
            written = await graph.abulk_update_state(
                run_config.at(config, **{"checkpoint_ns": ""} | checkpoint), steps
            )
            snapshot = await get_state(graph, config)
        await results.learn(ledger, base.state)
        state = results.pack(ledger, resources.serde, snapshots.to_result(snapshot))
        data = wire.dumps({"state": snapshots.to_state(snapshot)})
        event = Event((base.epoch + 1) * EPOCH + GAP, "", "state_update", (), data)
        rows = log.to_rows(resources.database.blobs, base.thread_id, [event])
        scalars = results.scalars(ledger, snapshot.values)
        status: Any = "interrupted" if snapshot.next else "idle"
        edit = threads.Edit(
            base,
            draft=ledger.take(),
            state=state,
            scalars=scalars,
            status=status,
            logged=event.position,
            at=now(),
        )
        if not await resources.database.write(partial(_store, edit=edit, events=rows)):
            return None
        resources.hub.announce(base.thread_id)
        return snapshots.reference(written)

    @asynccontextmanager
    async def _open(
        self, view: View, access: Access, thread: Thread
    ) -> AsyncIterator[tuple[Any, Json, Ledger]]:
        resources, caller = self._resources, view.caller
        ids = {"thread_id": thread.thread_id, "graph_id": view.graph_id, "assistant_id": view.assistant_id}
        config = run_config.config_for(caller, view.config, ids)
        secret_keys = {*split_secrets(view.config.get("configurable", {}))[1], *caller.headers}
        ledger = Ledger(resources.database, thread)
        try:
            async with resources.graphs.open(
                view.graph_id,
                access=access,
                config=config,
                context=view.context,
                user=caller.user if caller.signed_in else None,
                store=resources.store,
            ) as graph:
                yield (
                    resources.attach(graph, ThreadSaver(ledger, resources.serde, secret_keys=secret_keys)),
                    config,
                    ledger,
                )
        except GraphdockError:
            raise
        except Exception as error:  # the graph's own reducers, routers and schemas run here
            cause = f"{type(error).__name__}: {error}"
            if access == "threads.update":
                raise BadRequest(f"The graph refused the update. {cause}") from error
            raise Unreadable(
                f"The graph {view.graph_id!r} cannot read this thread's state. {cause}"
            ) from error


async def _store(connection: Connection, edit: threads.Edit, events: Sequence[Any]) -> bool:
    if applied := await threads.apply_edit_if_unchanged(connection, edit):
        await log.insert(connection, events)
    return applied
