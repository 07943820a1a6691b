"""Assistants, tasks and their updates, as the JSON of A2A 1.0."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from graphdock import wire
from graphdock.operations.tasks import Task
from graphdock.project.inputs import GraphInput
from graphdock.protocols.answers import Said, answer_of, conversation
from graphdock.protocols.content import text_of
from graphdock.records import Assistant, Event, iso
from graphdock.wire import Json

_ANSWER = "Assistant Response"
_OUR_ID = "a2a:"
FOLLOWS = "a2a_follows"
"""In the metadata of a run that brings no message: the id of the context's last one, which is not its answer."""


def card(assistant: Assistant, takes: GraphInput, url: str, *, bearer: bool) -> Json:
    """One document for both versions: each client passes over the other's fields."""
    description = assistant.description or f"The agent {assistant.name}."
    modes = ["text/plain", "application/json"]
    fields = (
        "" if takes.has_messages else f" Send a data part with: {', '.join(takes.fields) or 'its input'}."
    )
    skill = {"id": assistant.assistant_id, "name": assistant.name, "description": description + fields}
    security = {
        "securitySchemes": {
            "bearer": {"httpAuthSecurityScheme": {"scheme": "bearer"}, "type": "http", "scheme": "bearer"}
        },
        "securityRequirements": [{"schemes": {"bearer": {}}}],
        "security": [{"bearer": []}],
    }
    return {
        "name": assistant.name,
        "description": description,
        "version": str(assistant.version),
        "supportedInterfaces": [
            {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": version}
            for version in ("1.0", "0.3")
        ],
        "url": url,
        "preferredTransport": "JSONRPC",
        "protocolVersion": "0.3.0",
        "capabilities": {"streaming": True, "pushNotifications": False},
        "defaultInputModes": modes if takes.has_messages else modes[1:],
        "defaultOutputModes": modes,
        "skills": [skill | {"tags": [assistant.graph_id]}],
        **(security if bearer else {}),
    }


def stored_id(unique: str, message_id: str) -> str:
    """The id of a client's message in the thread. Under its own, one that reused an id would replace the older."""
    return f"{_OUR_ID}{unique}:{message_id}"


def task(record: Task, values: Any, most: int | None) -> Json:
    """Its history is the last `most` messages of `values`."""
    spoken = (said for said in conversation(values) if said.text)
    history = [_message(record, said) for said in islice(spoken, most)][::-1]
    optional = {"artifacts": artifacts(record), "history": history}
    head = {"id": record.task_id, "contextId": record.run.thread_id, "status": _status(record)}
    return head | {name: items for name, items in optional.items() if items}


def last_message_id(values: Any) -> str:
    return next((said.message_id for said in conversation(values)), "")


def as_text(response: Json) -> Json:
    """For a client that accepts no JSON: the data in a response's artifacts becomes text."""
    [(kind, body)] = response.items()
    for artifact in [body["artifact"]] if kind == "artifactUpdate" else body.get("artifacts", ()):
        artifact["parts"] = [
            {"text": wire.dumps(part["data"]).decode()} if "data" in part else part
            for part in artifact["parts"]
        ]
    return response


def artifacts(record: Task) -> list[Json]:
    if record.state == "completed":
        values = record.result.values
        if (earlier := record.run.metadata.get(FOLLOWS)) and earlier == last_message_id(values):
            values = {name: value for name, value in values.items() if name != "messages"}
        answer = answer_of(values)
        return [_answer(record, {"text": answer} if isinstance(answer, str) else {"data": answer})]
    interrupts = record.result.pending_interrupts() if record.state == "input_required" else ()
    parts = [{"data": {"id": interrupt["id"], "value": interrupt["value"]}} for interrupt in interrupts]
    return (
        [{"artifactId": f"{record.task_id}-interrupt", "name": "Interrupt", "parts": parts}] if parts else []
    )


def status_update(record: Task) -> Json:
    return {"statusUpdate": _about(record) | {"status": _status(record)}}


def artifact_update(record: Task, artifact: Json, *, append: bool = False, last: bool = False) -> Json:
    return {"artifactUpdate": _about(record) | {"artifact": artifact, "append": append, "lastChunk": last}}


class Tokens:
    """The answer as it is written. It shows one message at a time, until that is finished or far outgrown."""

    def __init__(self, record: Task) -> None:
        self._task = record
        self._texts: dict[Any, list[str]] = {}
        self._shown: list[str] = []

    def updates(self, event: Event) -> Iterator[Json]:
        message = wire.loads(event.data)[0]
        if not (isinstance(message, dict) and message.get("type") in ("AIMessageChunk", "ai")):
            return
        pieces = self._texts.setdefault(message.get("id"), [])
        if token := text_of(message.get("content")):
            pieces.append(token)
            if pieces is self._shown:
                yield artifact_update(self._task, _answer(self._task, {"text": token}), append=True)
            elif len(pieces) > 2 * len(self._shown):
                self._shown = pieces
                yield artifact_update(self._task, _answer(self._task, {"text": "".join(pieces)}))
        if pieces is self._shown and (message["type"] == "ai" or message.get("chunk_position") == "last"):
            self._shown = []


def _about(record: Task) -> Json:
    return {"taskId": record.task_id, "contextId": record.run.thread_id}


def _answer(record: Task, part: Json) -> Json:
    return {"artifactId": f"{record.task_id}-answer", "name": _ANSWER, "parts": [part]}


def _status(record: Task) -> Json:
    moment = iso(record.run.updated_at).replace("+00:00", "Z")
    status: Json = {"state": f"TASK_STATE_{record.state.upper()}", "timestamp": moment}
    if text := _explanation(record):
        message = _message(record, Said("agent", text, f"{record.run.run_id}-status"))
        status["message"] = message | {"taskId": record.task_id}
    return status


def _explanation(record: Task) -> str | None:
    if error := record.result.error:
        return f"{error['error']}: {error['message']}"
    if record.overtaken:
        return "The context went on without an answer to this task."
    if record.state != "input_required":
        return None
    values = [interrupt["value"] for interrupt in record.result.pending_interrupts()]
    asked = [value if isinstance(value, str) else wire.dumps(value).decode() for value in values]
    return "\n".join(asked) or "The agent is at a breakpoint. Any message to this task lets it go on."


def _message(record: Task, said: Said) -> Json:
    message_id = said.message_id
    return {
        "messageId": message_id.split(":", 2)[-1] if message_id.startswith(_OUR_ID) else message_id,
        "contextId": record.run.thread_id,
        "role": f"ROLE_{said.speaker.upper()}",
        "parts": [{"text": said.text}],
    }
