"""What an attempt sends to the graph, so that a run's input takes effect exactly once however often it is tried.

- A bare resume value is sent as `{interrupt_id: value}`, every time. A spent id is ignored; a bare value would
  answer the next interrupt, which nobody has seen.
- `input`, `update` and `goto` are sent only until the run has stored them, and its checkpoint only until the run
  has one of its own.
- LangGraph takes "no input" as leave to pass a breakpoint, so a run that had reached one executes nothing.
"""

import re
from dataclasses import dataclass
from typing import Any

from langgraph.types import Command, StateSnapshot

from graphdock.engine.run_config import STRICT_RESUME, at, to_command
from graphdock.engine.waiting import get_state
from graphdock.errors import NotFound
from graphdock.records import Run
from graphdock.storage.checkpoints import tables
from graphdock.storage.checkpoints.ledger import Ledger
from graphdock.wire import Json

_INTERRUPT_ID = re.compile(r"[0-9a-f]{32}")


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
    if has_checkpoint:
        head = await get_state(graph, config, subgraphs=True)
        if await _at_breakpoint(run.run_id, graph, graph, head, spec.interrupt_before, spec.interrupt_after):
            return None
    elif spec.checkpoint:
        await require_checkpoint(ledger, spec.checkpoint)
        config = at(config, **spec.checkpoint)
    if spec.command is None:
        return Start(None if has_checkpoint else spec.input, config)

    applied = has_checkpoint or has_writes
    resume = spec.command.get("resume")
    if resume is not None and not names_interrupts(resume):
        if run.answers is None and not applied:
            waiting = (await get_state(graph, config)).interrupts
            run.answers = waiting[0].id if len(waiting) == 1 else None
        resume = {run.answers: resume} if run.answers else None if applied else resume
    if applied:
        return Start(None if resume is None else Command(resume=resume), config)
    strict = {STRICT_RESUME: True} if spec.strict_resume else {}
    return Start(to_command(spec.command | {"resume": resume}), at(config, **strict))


async def require_checkpoint(ledger: Ledger, checkpoint: Json) -> None:
    """LangGraph would take an unknown checkpoint for an empty thread, and bury the state under a new branch."""
    if checkpoint_id := checkpoint.get("checkpoint_id"):
        selection = tables.Selection(checkpoint.get("checkpoint_ns") or "", checkpoint_id)
        if not await ledger.select(selection, 1):
            raise NotFound("Checkpoint", checkpoint_id)


def names_interrupts(resume: Any) -> bool:
    return isinstance(resume, dict) and bool(resume) and all(map(_INTERRUPT_ID.fullmatch, resume))


async def _at_breakpoint(
    run_id: str, root: Any, graph: Any, head: Any, before: Any = None, after: Any = None
) -> bool:
    metadata = head.metadata or {}
    if inside := [
        task for task in head.tasks if isinstance(task.state, StateSnapshot) and task.state.created_at
    ]:
        subgraphs = dict(graph.get_subgraphs())
        return any([await _at_breakpoint(run_id, root, subgraphs[task.name], task.state) for task in inside])
    if (metadata.get("run_id"), metadata.get("source")) != (run_id, "loop") or not head.next:
        return False
    if _hits(before or graph.interrupt_before_nodes, head):
        return True
    after = after or graph.interrupt_after_nodes
    return bool(after and head.parent_config) and _hits(after, await root.aget_state(head.parent_config))


def _hits(nodes: Any, state: StateSnapshot) -> bool:
    names = {task.name for task in state.tasks} - {"__start__"}
    return bool(names if nodes == "*" else names.intersection(nodes))
