"""What an attempt sends to the graph, so that a run's input takes effect exactly once however often it is tried.

- A bare resume value is sent as `{interrupt_id: value}`, and each answer only until its task has stored it.
  A bare value, or an answer sent again, would answer the next interrupt, which nobody has seen.
- An answer replaces one that a failed run left, which LangGraph would take first.
- `input`, `update` and `goto` are sent only until the run has stored them, and its checkpoint only until the run
  has one of its own.
- A replay rewinds the memory of each subgraph as it reaches it. A later attempt rewinds those that are left.
- LangGraph takes "no input" as leave to pass a breakpoint, so a run that had reached one executes nothing.
"""

import re
from dataclasses import dataclass
from typing import Any

from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.types import Command, StateSnapshot

from graphdock.engine.run_config import STRICT_RESUME, at, to_command
from graphdock.engine.waiting import get_state
from graphdock.errors import NotFound
from graphdock.records import Run
from graphdock.storage.checkpoints import codec, tables
from graphdock.storage.checkpoints.answers import answered_by
from graphdock.storage.checkpoints.ledger import Ledger
from graphdock.wire import Json

_INTERRUPT_ID = re.compile(r"[0-9a-f]{32}")
_NO_ANSWER = {"0" * 32: None}
"""Still a resume. With no input at all, a run that names its checkpoint would fork there and ask again."""


@dataclass(frozen=True, slots=True)
class Start:
    input: Any
    config: Json


async def plan_start(run: Run, graph: Any, config: Json, ledger: Ledger) -> Start | None:
    """None if nothing is left to execute. Sets `run.answers`, which is stored with the attempt's first writes."""
    spec = run.spec
    has_checkpoint = has_writes = False
    if run.attempt > 1:
        has_checkpoint, has_writes = await ledger.database.read(
            lambda connection: tables.stored_by(connection, run.thread_id, run.run_id)
        )
        # Also with no checkpoint of the root graph: the run may have moved only inside a subgraph.
        head = await get_state(graph, config, subgraphs=True)
        if await _at_breakpoint(run.run_id, graph, graph, head, spec.interrupt_before, spec.interrupt_after):
            return None
    if spec.checkpoint and not has_checkpoint:
        config = at(config, **await _located(ledger, graph.checkpointer.serde, spec.checkpoint))
    elif spec.checkpoint and spec.input is None and (spec.command or {}).get("resume") is None:
        graph.checkpointer.rewind_to = await _replay_point(ledger, graph.checkpointer.serde, spec.checkpoint)
    if spec.command is None:
        return Start(None if has_checkpoint else spec.input, config)

    applied = has_checkpoint or has_writes
    resume = spec.command.get("resume")
    if resume is not None and not names_interrupts(resume):
        if run.answers is None and not applied:
            waiting = (await get_state(graph, config)).interrupts
            run.answers = waiting[0].id if len(waiting) == 1 else None
        resume = {run.answers: resume} if run.answers else _NO_ANSWER if applied else resume
    if run.attempt > 1 and resume and names_interrupts(resume):
        spent = await answered_by(ledger, graph.checkpointer.serde, run.run_id)
        applied = applied or bool(spent)
        resume = {key: answer for key, answer in resume.items() if key not in spent} or _NO_ANSWER
    if resume and names_interrupts(resume):
        graph.checkpointer.answering.update(resume)
    if applied:
        return Start(None if resume is None else Command(resume=resume), config)
    strict = {STRICT_RESUME: True} if spec.strict_resume else {}
    return Start(to_command(spec.command | {"resume": resume}), at(config, **strict))


async def require_checkpoint(ledger: Ledger, checkpoint: Json) -> None:
    """LangGraph would take an unknown checkpoint for an empty thread, and bury the state under a new branch."""
    named = (
        (checkpoint.get("checkpoint_ns") or "", checkpoint.get("checkpoint_id")),
        ("", checkpoint.get("checkpoint_map", {}).get("")),
    )
    for ns, checkpoint_id in named:
        if checkpoint_id and not await ledger.select(tables.Selection(ns, checkpoint_id), 1):
            raise NotFound("Checkpoint", checkpoint_id)


async def _located(ledger: Ledger, serde: SerializerProtocol, checkpoint: Json) -> Json:
    """LangGraph finds a subgraph's checkpoint only by a `checkpoint_map`, and without one starts from the head."""
    await require_checkpoint(ledger, checkpoint)
    ns = checkpoint.get("checkpoint_ns")
    if not ns or ns in checkpoint.get("checkpoint_map", ()):
        return checkpoint
    for stored in await ledger.select(tables.Selection(ns, checkpoint.get("checkpoint_id")), 1):
        above = codec.decode(stored.header, serde)[1].get("parents", {})
        mapped = checkpoint | {"checkpoint_map": above | {ns: stored.checkpoint_id}}
        await require_checkpoint(ledger, mapped)
        return mapped
    raise NotFound("Checkpoint namespace", ns)


async def _replay_point(ledger: Ledger, serde: SerializerProtocol, checkpoint: Json) -> str | None:
    """The root graph's checkpoint to which LangGraph rewinds subgraphs. An edit stands for the one it edited."""
    if checkpoint_id := checkpoint.get("checkpoint_id"):
        for stored in await ledger.select(tables.Selection("", checkpoint_id), 1):
            is_edit = codec.decode(stored.header, serde)[1].get("source") in ("update", "fork")
            return (is_edit and stored.parent_id) or stored.checkpoint_id
    return None


def names_interrupts(resume: Any) -> bool:
    return isinstance(resume, dict) and bool(resume) and all(map(_INTERRUPT_ID.fullmatch, resume))


async def _at_breakpoint(
    run_id: str, root: Any, graph: Any, head: Any, before: Any = None, after: Any = None
) -> bool:
    metadata = head.metadata or {}
    if inside := [task for task in head.tasks if _was_called_from(task.state, head)]:
        subgraphs = dict(graph.get_subgraphs())
        return any([await _at_breakpoint(run_id, root, subgraphs[task.name], task.state) for task in inside])
    if (metadata.get("run_id"), metadata.get("source")) != (run_id, "loop") or not head.next:
        return False
    if _hits(before or graph.interrupt_before_nodes, head):
        return True
    after = after or graph.interrupt_after_nodes
    return bool(after and head.parent_config) and _hits(after, await root.aget_state(head.parent_config))


def _was_called_from(state: Any, head: StateSnapshot) -> bool:
    """A subgraph with its own memory has a state before it is called, too: the end of its last call."""
    if not isinstance(state, StateSnapshot) or not state.metadata:
        return False
    return head.config["configurable"]["checkpoint_id"] in state.metadata.get("parents", {}).values()


def _hits(nodes: Any, state: StateSnapshot) -> bool:
    names = {task.name for task in state.tasks} - {"__start__"}
    return bool(names if nodes == "*" else names.intersection(nodes))
