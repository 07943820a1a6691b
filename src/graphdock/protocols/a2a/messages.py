"""A client's message, as a graph's input or as the answer to its interrupts."""

import base64
import mimetypes
from collections.abc import Sequence
from typing import Any

from a2a.types import a2a_pb2 as pb
from google.protobuf.json_format import MessageToDict

from graphdock.engine.resuming import names_interrupts
from graphdock.errors import Invalid
from graphdock.project.inputs import GraphInput
from graphdock.protocols.a2a.views import stored_id
from graphdock.protocols.content import from_binary, to_blocks
from graphdock.records import new_id
from graphdock.wire import Json


def to_plain(value: Any) -> Any:
    """A protobuf `Struct` or `Value`. It holds every number as a float, so whole ones become integers."""
    return _with_integers(MessageToDict(value))


def to_metadata(request: pb.SendMessageRequest) -> Json:
    message = request.message
    named = {"a2a_reference_task_ids": message.reference_task_ids, "a2a_extensions": message.extensions}
    given: Json = to_plain(message.metadata) | to_plain(request.metadata)
    return given | {name: list(items) for name, items in named.items() if items}


def accepts(modes: Sequence[str], media_type: str) -> bool:
    """Early clients name only the first half of a media type."""
    kind = media_type.partition("/")[0]
    names = {mode.partition(";")[0].strip().lower() for mode in modes}
    return not names or not names.isdisjoint((media_type, kind, f"{kind}/*", "*/*"))


def to_input(message: pb.Message, takes: GraphInput) -> Any:
    content, data = _contents(message)
    if content and takes.fields and not takes.has_messages:
        raise Invalid(f"This agent takes no text or files. Send a data part with: {', '.join(takes.fields)}.")
    earlier = data.get("messages", [])
    if content:
        if not isinstance(earlier, list):
            raise Invalid("messages: must be a list in a data part that comes with text.")
        said = {"role": "user", "content": content, "id": stored_id(new_id(), message.message_id)}
        data["messages"] = [*earlier, said]
    elif takes.has_messages and "messages" not in data:
        takes.to_input(data | {"messages": []})
        return data
    return takes.to_input(data)


def to_command(message: pb.Message, pending: list[str]) -> Json | None:
    """`pending` are the ids of the interrupts. At a breakpoint there are none, and data updates the state."""
    content, data = _contents(message)
    if not pending:
        return {"update": data} if data else None
    if "resume" in data:
        answer = data.pop("resume")
    elif content:
        answer = content
    else:
        answer, data = data, {}
    if not names_interrupts(answer):
        if len(pending) > 1:
            raise Invalid(
                f'Several interrupts wait. Send {{"resume": {{id: answer}}}} for: {", ".join(pending)}.'
            )
        answer = {pending[0]: answer}
    elif unknown := answer.keys() - pending:
        raise Invalid(f"resume: no interrupt {min(unknown)} waits. These do: {', '.join(pending)}.")
    return {"resume": answer, "update": data or None}


def _contents(message: pb.Message) -> tuple[str | list[Json], Json]:
    """The content of one human message, and the keys of the data parts."""
    if message.role != pb.ROLE_USER:
        raise Invalid("message.role: must be the user's.")
    parts: list[Json] = []
    data: Json = {}
    for number, part in enumerate(message.parts):
        match part.WhichOneof("content"):
            case "text":
                parts.append({"type": "text", "text": part.text})
            case "raw" | "url":
                parts.append(_file(part))
            case "data" if isinstance(value := to_plain(part.data), dict):
                data |= value
            case _:
                raise Invalid(f"message.parts.{number}: must be text, a file, or data that is an object.")
    content = parts[0]["text"] if len(parts) == 1 and "text" in parts[0] else to_blocks(parts)
    if not (content or any(part.HasField("data") for part in message.parts)):
        raise Invalid("message.parts: the message is empty.")
    return content, data


def _file(part: pb.Part) -> Json:
    mime_type = part.media_type or mimetypes.guess_type(part.filename or part.url)[0]
    source = {"url": part.url} if part.url else {"data": base64.b64encode(part.raw).decode()}
    if not any(source.values()):
        raise Invalid("message.parts: a file is empty.")
    return from_binary(
        source | {"mimeType": mime_type or "application/octet-stream", "filename": part.filename}
    )


def _with_integers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_integers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53 else value
