"""The `lifecycle` stream mode. A subgraph starts with its first task, and ends with the task that called it."""

from collections.abc import Iterator
from typing import Any

from graphdock.wire import Json

Namespace = tuple[str, ...]


class Lifecycle:
    def __init__(self) -> None:
        self._open: dict[Namespace, Json] = {}
        self._tool_calls: dict[str, str] = {}
        """The tool call that each unfinished task executes, by its namespace segment."""

    def changes(self, namespace: Namespace, task: Json) -> Iterator[tuple[Namespace, Json]]:
        """What a part of the `tasks` mode says of subgraphs."""
        segment = f"{task['name']}:{task['id']}"
        if "result" in task:
            self._tool_calls.pop(segment, None)
            called = [path for path in self._open if path[: len(namespace) + 1] == (*namespace, segment)]
            for path in reversed(called):
                yield path, self._open.pop(path) | _ending(task)
            return
        if tool_call_id := _tool_call_id(task["input"]):
            self._tool_calls[segment] = tool_call_id
        if namespace and namespace not in self._open:
            # A task's second call of a subgraph adds a segment that is only a number.
            caller = next((part for part in reversed(namespace) if ":" in part), namespace[-1])
            name = (task.get("metadata") or {}).get("lc_agent_name") or caller.partition(":")[0]
            subgraph = self._open[namespace] = {"namespace": namespace, "graph_name": name}
            if caller in self._tool_calls:
                subgraph["tool_call_id"] = self._tool_calls[caller]
            yield namespace, subgraph | {"event": "started"}


def _ending(task: Json) -> Json:
    if task.get("interrupts"):
        return {"event": "interrupted"}
    if (error := task.get("error")) is not None:
        return {"event": "failed", "error": {"error": type(error).__name__, "message": str(error)}}
    return {"event": "completed"}


def _tool_call_id(given: Any) -> str | None:
    """A tool node is sent its call as `{"tool_call": call}` or as `[call]`."""
    if isinstance(given, dict):
        call = given.get("tool_call")
    else:
        call = given[0] if isinstance(given, list) and len(given) == 1 else None
    return call.get("id") if isinstance(call, dict) and "args" in call else None
