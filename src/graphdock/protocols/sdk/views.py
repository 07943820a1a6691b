"""Records as the SDK knows them. A run also has the fields that Aegra's clients read."""

import re
from collections.abc import Collection
from typing import Any

from graphdock import wire
from graphdock.records import Assistant, Result, Run, Thread, iso
from graphdock.wire import Json

PATH = r"^(values|metadata|config|interrupts)(\.[^.\[\]]+|\[-?\d{1,9}\])*$"
CANCELLED_AS = "cancelled_as"
"""The key of a run's metadata that holds the reason that a client gave for a cancel."""
_STEP = re.compile(r"\[(-?\d+)\]|([^.\[\]]+)")


def only(record: Json, select: Collection[str] | None) -> Json:
    return {name: record[name] for name in select} if select else record


def assistant(record: Assistant) -> Json:
    return {
        "assistant_id": record.assistant_id,
        "graph_id": record.graph_id,
        "name": record.name,
        "description": record.description,
        "version": record.version,
        "config": record.config,
        "context": record.context,
        "metadata": record.metadata,
        "created_at": iso(record.created_at),
        "updated_at": iso(record.updated_at),
    }


def thread(record: Thread, result: Result) -> Json:
    return {
        "thread_id": record.thread_id,
        "created_at": iso(record.created_at),
        "updated_at": iso(record.updated_at),
        "state_updated_at": iso(record.state_updated_at),
        "metadata": record.metadata,
        "status": record.status,
        "user_id": record.owner,
        "config": {},
        "context": {},
        "values": result.values,
        "interrupts": result.interrupts,
        "error": result.error,
    }


def ttl(record: Thread) -> Json | None:
    if record.expires_at is None:
        return None
    return {
        "strategy": record.ttl_strategy,
        "ttl_minutes": record.ttl_minutes,
        "expires_at": iso(record.expires_at),
    }


def run(record: Run, result: Result | None = None) -> Json:
    spec, reason = record.spec, record.metadata.get(CANCELLED_AS)
    return {
        "run_id": record.run_id,
        "thread_id": record.thread_id,
        "assistant_id": record.assistant_id,
        "created_at": iso(record.created_at),
        "updated_at": iso(record.updated_at),
        "status": record.status,
        "metadata": record.metadata,
        "multitask_strategy": record.multitask_strategy,
        "cancel_reason": f"{reason}:{record.cancel}" if reason and record.cancel else record.cancel,
        "kwargs": spec,
        "user_id": record.owner,
        "input": spec.input,
        "config": spec.config,
        "context": spec.context,
        "output": output(result) if result and record.output else None,
        "error_message": result and result.error and result.error["message"],
    }


def output(result: Result) -> Any:
    """The body of `wait` and `join`."""
    if result.error:
        return {"__error__": result.error}
    if interrupts := result.pending_interrupts():
        return {**(result.values if isinstance(result.values, dict) else {}), "__interrupt__": interrupts}
    return {} if result.values is None else result.values


def steps(path: str) -> list[str | int]:
    return [int(index) if index else name for index, name in _STEP.findall(path)]


def extract(value: Any, path: str) -> Any:
    """What `values.messages[-1].content` names, or None."""
    for step in steps(path):
        value = value if isinstance(value, dict | list) else wire.plain(value)
        if isinstance(step, int):
            value = value[step] if isinstance(value, list) and -len(value) <= step < len(value) else None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def state(record: Json, select: Collection[str] | None) -> Json:
    """`select` names fields, and single state keys as `values.<key>`."""
    if not select:
        return record
    keys = [name.removeprefix("values.") for name in select if name.startswith("values.")]
    values = record["values"] if isinstance(record["values"], dict) else {}
    picked = {"values": {key: values[key] for key in keys if key in values}} if keys else {}
    return picked | {name: record[name] for name in select if name in record}
