"""LangGraph's state snapshots and checkpoint events, in the shapes that clients know."""

from typing import Any

from langgraph.types import StateSnapshot

from graphdock import wire
from graphdock.records import Result
from graphdock.wire import Json

_COORDINATES = ("thread_id", "checkpoint_ns", "checkpoint_id")


def reference(config: Any) -> Json | None:
    """Where a config points. Its other keys may be secrets."""
    if not config:
        return None
    configurable = config["configurable"]
    place = {name: configurable.get(name) for name in _COORDINATES}
    place["checkpoint_ns"] = place["checkpoint_ns"] or ""
    if configurable.get("checkpoint_map"):
        place["checkpoint_map"] = configurable["checkpoint_map"]
    return place


def to_state(snapshot: StateSnapshot) -> Json:
    checkpoint, parent = reference(snapshot.config), reference(snapshot.parent_config)
    return {
        "values": snapshot.values,
        "next": list(snapshot.next),
        "tasks": [_task(task) for task in snapshot.tasks],
        "interrupts": wire.plain(snapshot.interrupts) if snapshot.interrupts else [],
        "metadata": snapshot.metadata or {},
        "created_at": snapshot.created_at,
        "checkpoint": checkpoint,
        "parent_checkpoint": parent,
        "checkpoint_id": checkpoint and checkpoint["checkpoint_id"],
        "parent_checkpoint_id": parent and parent["checkpoint_id"],
    }


def empty_state(thread_id: str) -> Json:
    return to_state(
        StateSnapshot(
            values={},
            next=(),
            config={"configurable": {"thread_id": thread_id}},
            metadata=None,
            created_at=None,
            parent_config=None,
            tasks=(),
            interrupts=(),
        )
    )


def _task(task: Any) -> Json:
    nested = isinstance(task.state, StateSnapshot)
    return {
        "id": task.id,
        "name": task.name,
        "path": task.path,
        "error": None
        if task.error is None
        else task.error
        if isinstance(task.error, str)
        else repr(task.error),
        "interrupts": wire.plain(task.interrupts) if task.interrupts else [],
        "checkpoint": None if nested else reference(task.state),
        "state": to_state(task.state) if nested else None,
        "result": task.result,
    }


def to_result(snapshot: StateSnapshot) -> Result:
    return Result(
        snapshot.values, {task.id: wire.plain(task.interrupts) for task in snapshot.tasks if task.interrupts}
    )


def checkpoint_event(payload: Json) -> Json:
    """The payload of a `checkpoints` event, with references in place of whole configs."""
    shown = dict(payload)
    for config, name in (("config", "checkpoint"), ("parent_config", "parent_checkpoint")):
        shown[name] = reference(payload.get(config))
        shown[config] = shown[name] and {"configurable": shown[name]}
    shown["tasks"] = [
        task | {"checkpoint": reference(task["state"])} if isinstance(task.get("state"), dict) else task
        for task in payload.get("tasks", ())
    ]
    return shown


def checkpoint_ids(state: Json) -> Json:
    """Where a state or a `checkpoints` event stands in its thread, without the values that make it large."""
    metadata = state["metadata"]
    ids = {"id": state["checkpoint"]["checkpoint_id"], "step": metadata["step"], "source": metadata["source"]}
    if parent := state["parent_checkpoint"]:
        ids["parent_id"] = parent["checkpoint_id"]
    return ids
