"""One run's events as an AG-UI stream. All state belongs to the one request, and there is no I/O."""

import uuid
from collections import Counter
from typing import Any

from graphdock import wire
from graphdock.protocols.agui.contract import Contract
from graphdock.protocols.agui.interrupts import legacy_value, to_outcome
from graphdock.protocols.agui.messages import stored_messages, to_client, tool_calls_of
from graphdock.protocols.agui.replies import Replies
from graphdock.protocols.agui.request import ChatRequest
from graphdock.records import Event
from graphdock.wire import Json

STREAM_MODES = ("messages", "values", "tasks", "custom", "dispatch")
"""What a run has to record, with its subgraphs."""


class Translator:
    """Call `start`, then `feed` until `ending` is set, then `finish`. `fail` may come at any point."""

    def __init__(self, request: ChatRequest, contract: Contract, values: Any = None) -> None:
        self.ending: Json | None = None
        """The payload of the run's `end` event."""
        self._request = request
        self._contract = contract
        self._values = values
        self._out: list[Json] = []
        held = [call["id"] for message in request.messages for call in message.get("toolCalls") or ()]
        stored = [call_id for message in stored_messages(values) for call_id, _, _ in tool_calls_of(message)]
        self._replies = Replies(self._out, held + stored)
        self._tasks: dict[str, str] = {}
        self._steps: Counter[str] = Counter()
        self._client_state: Any = request.state
        self._error: Json = {}

    def start(self) -> list[Json]:
        request = self._request
        started = {"type": "RUN_STARTED", "threadId": request.thread_id, "runId": request.run_id}
        if request.parent_run_id:
            started["parentRunId"] = request.parent_run_id
        if request.current:
            started["protocolVersion"] = "1.0"
        return [started]

    def feed(self, events: list[Event]) -> list[Json]:
        for _, _, mode, namespace, data, _ in events:
            if mode == "messages":
                self._replies.add(*wire.loads(data))
            elif mode == "tasks":
                self._track(wire.loads(data))
            elif mode == "values" and not namespace:
                self._update(wire.loads(data))
            elif mode == "custom":
                self._out.append({"type": "CUSTOM", "name": "custom", "value": wire.loads(data)})
            elif mode == "dispatch":
                self._dispatch(**wire.loads(data))
            elif mode == "metadata":
                self._close_all()  # an attempt that died left its steps and messages open
            elif mode == "error":
                self._error = wire.loads(data)
            elif mode == "end":
                self.ending = wire.loads(data)
        return self._take()

    def snapshots(self, values: Any = None) -> list[Json]:
        """Bring the client's state and messages up to date, with `values` or else the last that were fed."""
        if values is not None:
            self._values = values
        self._show_state(self._contract.shown(self._values))
        if (messages := self._contract.shown_messages(self._values)) is not None:
            self._out.append({"type": "MESSAGES_SNAPSHOT", "messages": to_client(messages)})
        return self._take()

    def finish(self, interrupts: list[Json], values: Any = None) -> list[Json]:
        status = self.ending["status"] if self.ending else "success"
        if status in ("error", "timeout"):
            return self.fail(
                self._error.get("message") or f"The run ended in {status}.", self._error.get("error")
            )
        self._close_all()
        events = self.snapshots(values)
        events += [
            {"type": "CUSTOM", "name": "on_interrupt", "value": legacy_value(item)} for item in interrupts
        ]
        finished: Json = {
            "type": "RUN_FINISHED",
            "threadId": self._request.thread_id,
            "runId": self._request.run_id,
        }
        if self._request.current and interrupts:
            finished["outcome"] = {
                "type": "interrupt",
                "interrupts": [to_outcome(item) for item in interrupts],
            }
        elif self._request.current and status == "interrupted":
            finished["outcome"] = {"type": "cancelled"}
        if usage := self._replies.usage():
            finished["usage"] = usage
        return [*events, finished]

    def fail(self, message: str, code: str | None) -> list[Json]:
        self._close_all()
        return [*self._take(), {"type": "RUN_ERROR", "message": message, "code": code or "RUN_FAILED"}]

    def _take(self) -> list[Json]:
        events = self._out.copy()
        self._out.clear()
        return events

    def _track(self, task: Json) -> None:
        if "result" in task:
            self._replies.close(task["id"])
            self._end_step(task["id"])
        elif task["id"] not in self._tasks:
            name = self._tasks[task["id"]] = task["name"]
            self._steps[name] += 1
            if self._steps[name] == 1:
                self._out.append({"type": "STEP_STARTED", "stepName": name})

    def _end_step(self, task_id: str) -> None:
        if (name := self._tasks.pop(task_id, None)) is not None:
            self._steps[name] -= 1
            if not self._steps[name]:
                self._out.append({"type": "STEP_FINISHED", "stepName": name})

    def _close_all(self) -> None:
        self._replies.close()
        for task_id in reversed(list(self._tasks)):
            self._end_step(task_id)

    def _update(self, values: Any) -> None:
        if isinstance(values, dict) and values.keys() == {"__interrupt__"}:
            return
        self._values = values
        self._show_state(self._contract.shown(values))

    def _show_state(self, state: Any) -> None:
        if state != self._client_state:
            self._client_state = state
            self._out.append({"type": "STATE_SNAPSHOT", "snapshot": state})

    def _dispatch(self, name: str, data: Any) -> None:
        effect = name.removeprefix("copilotkit_")
        fields = data if isinstance(data, dict) else {}
        if effect == "manually_emit_message" and isinstance(fields.get("message"), str):
            self._replies.say(str(fields.get("message_id") or uuid.uuid4()), fields["message"])
        elif effect == "manually_emit_tool_call" and fields.get("name"):
            arguments = fields.get("args") or {}
            encoded = arguments if isinstance(arguments, str) else wire.dumps(arguments).decode()
            self._replies.call(str(fields.get("id") or uuid.uuid4()), str(fields["name"]), encoded)
        elif effect in ("manually_emit_state", "manually_emit_intermediate_state"):
            self._show_state(self._contract.shown(data))
        elif name == "copilotkit_exit":
            name, data = "Exit", True
        self._out.append({"type": "CUSTOM", "name": name, "value": data})
