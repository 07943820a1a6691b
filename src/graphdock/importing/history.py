"""One thread's checkpoints, from a LangGraph saver's tables through our own saver."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

from graphdock import wire
from graphdock.auth.caller import Caller, User
from graphdock.auth.secrets import split_secrets
from graphdock.engine import run_config, snapshots
from graphdock.engine.waiting import get_state
from graphdock.errors import Unreadable
from graphdock.importing.job import Job, moment
from graphdock.importing.threads import Staged
from graphdock.records import Result, Run, Thread, default_assistant_id
from graphdock.storage.checkpoints import results
from graphdock.storage.checkpoints.ledger import Ledger
from graphdock.storage.checkpoints.saver import ThreadSaver
from graphdock.storage.imports import savers, target
from graphdock.storage.imports.savers import Saved, Write
from graphdock.storage.snapshot import Snapshot
from graphdock.wire import Json

_SENDS, _INTERRUPT = "__pregel_tasks", "__interrupt__"


class History:
    def __init__(self, job: Job, thread_id: str) -> None:
        self.ledger = Ledger(job.database, Thread(thread_id, "", 0, 0, 0, epoch=1))
        self.first_at = self.last_at = 0
        self.metadata: Json = {}
        """That of the root graph's newest checkpoint."""
        self._job = job
        self._saver = ThreadSaver(self.ledger, job.serde)
        self._heads: dict[str, tuple[str, int]] = {}
        self._old_sends: dict[str | None, list[Any]] = {}

    async def copy_from(self, source: Snapshot) -> None:
        head: tuple[Saved, Json, list[tuple[str, str, Any]]] | None = None
        async for saved in savers.checkpoints(source, self.ledger.thread_id):
            if head and head[0].ns != saved.ns:
                self._remember(*head)
            head = (saved, await self._put(saved), await self._put_writes(saved))
        if head:
            self._remember(*head)

    async def _put(self, saved: Saved) -> Json:
        decode = self._job.decoder.decode
        checkpoint: Any = saved.checkpoint if isinstance(saved.checkpoint, dict) else decode(saved.checkpoint)
        values = checkpoint.get("channel_values", {}) | {name: decode(b) for name, b in saved.blobs.items()}
        versions = checkpoint["channel_versions"]
        # A channel with no version has never been written, and LangGraph rebuilds its default.
        checkpoint["channel_values"] = {name: value for name, value in values.items() if name in versions}
        if checkpoint["v"] < 4 and not checkpoint.get("pending_sends"):
            checkpoint["pending_sends"] = self._old_sends.get(saved.parent_id, [])
        # LangGraph copies a run's scalar settings into its checkpoints, credentials among them.
        metadata: Any = split_secrets(wire.loads(saved.metadata))[0]
        await self._saver.aput(self._at(saved.ns, saved.parent_id), checkpoint, metadata, versions)
        if not saved.ns:
            self.metadata, self.last_at = metadata, moment(checkpoint["ts"])
            self.first_at = self.first_at or self.last_at
        return dict(checkpoint)

    async def _put_writes(self, saved: Saved) -> list[tuple[str, str, Any]]:
        config, written = self._at(saved.ns, saved.checkpoint_id), []
        for (path, task_id), writes in groupby(sorted(saved.writes, key=_order), key=lambda w: _order(w)[:2]):
            pairs = [(write.channel, self._job.decoder.decode(write.value)) for write in writes]
            await self._saver.aput_writes(config, pairs, task_id, path)
            written += [(task_id, channel, value) for channel, value in pairs]
        # Before version 4, a checkpoint's `Send`s were kept only as its parent's writes.
        if isinstance(saved.checkpoint, dict) and saved.checkpoint["v"] < 4:
            self._old_sends[saved.checkpoint_id] = [value for _, name, value in written if name == _SENDS]
        return written

    def _remember(self, saved: Saved, checkpoint: Json, writes: list[tuple[str, str, Any]]) -> None:
        """Note how LangGraph's own serializer reads the newest checkpoint of a namespace."""
        serde = self._job.serde
        values, pending = serde.loads_typed(serde.dumps_typed([checkpoint["channel_values"], writes]))
        self._heads[saved.ns] = (saved.checkpoint_id, _digest(values, pending))

    async def stage(self, thread: Thread, runs: Sequence[Run] = (), error: Json | None = None) -> Staged:
        """`thread` with its state and status, and all its rows."""
        job, ledger = self._job, self.ledger
        state, paused = await self._state(thread) if self._heads else (Result(), False)
        packed = (
            results.pack(ledger, job.serde, replace(state, error=error)) if self._heads or error else None
        )
        if job.request.dry_run:
            await _verify(self._saver, self._heads)
        draft = ledger.take()
        thread = replace(
            thread,
            status="error" if error else "interrupted" if paused else "idle",
            epoch=1,
            state=packed,
            counters=draft.counters if draft else None,
        )
        rows = target.thread_rows(
            job.database.blobs, thread, results.scalars(ledger, state.values), runs, draft
        )
        return Staged(rows, partial(_verify_stored, job, thread, self._heads))

    async def _state(self, thread: Thread) -> tuple[Result, bool]:
        """The thread's values and interrupts, and whether it has steps left."""
        job, graph_id = self._job, thread.metadata.get("graph_id")
        if isinstance(graph_id, str) and graph_id in job.graphs:
            caller = Caller(User(identity=thread.owner), job.settings.auth.enabled)
            assistant_id = thread.metadata.get("assistant_id") or default_assistant_id(graph_id)
            ids = {"thread_id": thread.thread_id, "graph_id": graph_id, "assistant_id": assistant_id}
            config: Any = run_config.config_for(caller, {}, ids)
            user = caller.user if caller.signed_in else None
            try:
                async with job.graphs.open(
                    graph_id, access="threads.read", config=config, context={}, user=user, store=job.store
                ) as shared:
                    graph = copy.copy(shared)
                    graph.checkpointer = self._saver
                    snapshot = await get_state(graph, config)
                return snapshots.to_result(snapshot), bool(snapshot.next or snapshot.interrupts)
            except Exception as error:  # the project's factories, reducers and schemas run here
                fault = f"raised {type(error).__name__} on reading them"
        else:
            fault = "is not in the config"
        graph_name = repr(graph_id).replace("{", "{{").replace("}", "}}")
        job.tally.notes[
            f"Threads whose graph {graph_name} {fault}: {{}}. Their checkpoints are whole, but until their "
            "next run, search may show only some of their values."
        ] += 1
        return await self._state_without_graph()

    async def _state_without_graph(self) -> tuple[Result, bool]:
        head = await self._saver.aget_tuple(self._at("", None))
        if head is None:
            return Result(), False
        stored = head.checkpoint["channel_values"]
        values = {name: value for name, value in stored.items() if ":" not in name and name[:2] != "__"}
        writes = head.pending_writes or ()
        interrupts = {task_id: wire.plain(value) for task_id, name, value in writes if name == _INTERRUPT}
        return Result(values, interrupts), bool(interrupts)

    def _at(self, ns: str, checkpoint_id: str | None) -> Any:
        return _address(self.ledger.thread_id, ns, checkpoint_id)


def _address(thread_id: str, ns: str, checkpoint_id: str | None) -> Any:
    return {"configurable": {"thread_id": thread_id, "checkpoint_ns": ns, "checkpoint_id": checkpoint_id}}


def _order(write: Write) -> tuple[str, str, bool, int]:
    """An ordinary write's slot is its position in its task's list, so the special ones go last."""
    return write.task_path, write.task_id, write.idx < 0, write.idx


def _digest(values: Json, writes: Sequence[Any]) -> int:
    return hash((frozenset(map(wire.dumps, values.items())), tuple(sorted(map(wire.dumps, writes)))))


async def _verify_stored(job: Job, thread: Thread, heads: dict[str, tuple[str, int]]) -> None:
    await _verify(ThreadSaver(Ledger(job.database, thread), job.serde), heads)


async def _verify(saver: ThreadSaver, heads: dict[str, tuple[str, int]]) -> None:
    for ns, expected in heads.items():
        found = await saver.aget_tuple(_address(saver.ledger.thread_id, ns, None))
        if not found or expected != (
            found.checkpoint["id"],
            _digest(found.checkpoint["channel_values"], found.pending_writes or ()),
        ):
            raise Unreadable(f"its copy did not read back as the source does (namespace {ns!r})")
