"""A paused graph's questions as AG-UI interrupts, and a client's answers keyed by interrupt id."""

from typing import Any

from graphdock import wire
from graphdock.errors import GraphdockError
from graphdock.protocols.agui.request import ChatRequest
from graphdock.protocols.content import as_object
from graphdock.wire import Json

_BREAKPOINT = "breakpoint:"
_FIELDS = {
    "reason": ("reason", str),
    "message": ("message", str),
    "toolCallId": ("tool_call_id", str),
    "responseSchema": ("response_schema", dict),
    "expiresAt": ("expires_at", str),
}


class TurnRefused(GraphdockError):
    """The request cannot become a run. The client gets RUN_ERROR, and the thread stays as it is."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


def breakpoint_interrupt(checkpoint_id: str, next_nodes: list[str]) -> Json:
    """An `interrupt_before` or `interrupt_after` pause. Its id names the checkpoint, so it works once."""
    message = f"Paused before {', '.join(next_nodes)}." if next_nodes else "Paused."
    value = {"reason": "langgraph:breakpoint", "message": message, "next": next_nodes}
    return {"id": _BREAKPOINT + checkpoint_id, "value": value}


def is_breakpoint(interrupt_id: str) -> bool:
    return interrupt_id.startswith(_BREAKPOINT)


def legacy_value(interrupt: Json) -> str:
    value = interrupt.get("value")
    return value if isinstance(value, str) else wire.dumps(value).decode()


def to_outcome(interrupt: Json) -> Json:
    value = interrupt.get("value")
    described = {"message": value} if isinstance(value, str) else value if isinstance(value, dict) else {}
    shown = {"id": interrupt["id"], "reason": "langgraph:interrupt"}
    for name, (python_name, kind) in _FIELDS.items():
        given = described.get(name, described.get(python_name, interrupt.get(python_name)))
        if given and isinstance(given, kind):
            shown[name] = given
    return {**shown, "metadata": {"langgraph": {"raw": value}}}


def answers_of(request: ChatRequest, pending: list[Json]) -> Json | None:
    """What the request answers to each interrupt, in either form. None if it is no resume."""
    command = as_object(request.forwarded.get("command"))
    for name in ("update", "goto", "graph"):  # they could reach what the input schema keeps from clients
        if command.get(name):
            raise TurnRefused(
                f"forwardedProps.command.{name} is not supported. Only `resume` is.", "VALIDATION_ERROR"
            )
    if request.resume:
        answers = {entry["interruptId"]: _answer(entry) for entry in request.resume}
    elif command.get("resume") is not None:
        answers = _legacy_answers(command, pending)
    else:
        return None
    if unknown := answers.keys() - {interrupt["id"] for interrupt in pending}:
        raise TurnRefused(
            f"The thread is not waiting on the interrupt {min(unknown)!r}.", "UNKNOWN_INTERRUPT"
        )
    return answers


def is_cancellation(answer: Any) -> bool:
    return isinstance(answer, dict) and answer.get("__agui_cancelled__") is True


def _answer(entry: Json) -> Any:
    if entry["status"] == "cancelled":
        return {"__agui_cancelled__": True, "interrupt_id": entry["interruptId"]}
    return entry.get("payload")


def _legacy_answers(command: Json, pending: list[Json]) -> Json:
    if not pending:
        raise TurnRefused("The thread is not waiting on an interrupt.", "UNKNOWN_INTERRUPT")
    answer = _parsed(command["resume"])
    if isinstance(answer, dict) and answer.keys() & {interrupt["id"] for interrupt in pending}:
        return answer
    if len(pending) > 1:
        # CopilotKit sends back the value that it showed, which tells the interrupts apart.
        shown = _parsed(command.get("interruptEvent"))
        pending = [interrupt for interrupt in pending if _parsed(interrupt.get("value")) == shown]
    if len(pending) != 1:
        raise TurnRefused(
            "The thread is waiting on several interrupts. Answer them by id, in `resume`.", "AMBIGUOUS_RESUME"
        )
    return {pending[0]["id"]: answer}


def _parsed(value: Any) -> Any:
    try:
        return wire.loads(value) if isinstance(value, str) else value
    except ValueError:
        return value
