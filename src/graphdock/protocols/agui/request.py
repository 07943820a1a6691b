"""A client's `RunAgentInput`, checked against the protocol's own models."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from graphdock import wire
from graphdock.errors import Invalid
from graphdock.protocols.content import from_binary
from graphdock.wire import Json


@dataclass(frozen=True, slots=True)
class ChatRequest:
    thread_id: str
    run_id: str
    messages: list[Json] = field(default_factory=list)
    state: Json = field(default_factory=dict)
    tools: list[Json] = field(default_factory=list)
    context: list[Json] = field(default_factory=list)
    forwarded: Json = field(default_factory=dict)
    resume: list[Json] = field(default_factory=list)
    parent_run_id: str | None = None
    current: bool = False
    """The client speaks protocol 1.0, so it understands a run's `outcome`."""

    def digest(self) -> str:
        """The same for a request and its retry. Some clients use one run id for all their requests."""
        given = (self.run_id, self.messages, self.state, self.forwarded, self.resume)
        return hashlib.sha256(wire.dumps(given)).hexdigest()[:32]


def parse_request(body: Any, always_current: bool = False) -> ChatRequest:
    from ag_ui.core import RunAgentInput  # 0.2 s, which a server without AG-UI clients never pays

    if not isinstance(body, dict):
        raise Invalid("The body must be a JSON object with threadId, runId and messages.")
    _upgrade_binary_parts(body.get("messages"))
    try:
        fields = RunAgentInput.model_validate(body).model_dump(by_alias=True, exclude_none=True)
    except ValidationError as error:
        # Of the faults that a union reports, the deepest is about the member that was meant.
        fault = max(error.errors(include_input=False), key=lambda found: len(found["loc"]))
        raise Invalid(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}.") from None
    for name in ("threadId", "runId"):
        if not fields[name]:
            raise Invalid(f"{name} must not be empty.")
    for name in ("state", "forwardedProps"):
        if not isinstance(fields.get(name) or {}, dict):
            raise Invalid(f"{name} must be a JSON object.")
    return ChatRequest(
        thread_id=fields["threadId"],
        run_id=fields["runId"],
        messages=fields["messages"],
        state=fields.get("state") or {},
        tools=fields.get("tools", []),
        context=fields.get("context", []),
        forwarded=fields.get("forwardedProps") or {},
        resume=fields.get("resume", []),
        parent_run_id=fields.get("parentRunId"),
        current=always_current or "protocolVersion" in fields or "resume" in fields,
    )


def _upgrade_binary_parts(messages: Any) -> None:
    for message in messages if isinstance(messages, list) else ():
        if isinstance(message, dict) and isinstance(parts := message.get("content"), list):
            message["content"] = [
                from_binary(part) if isinstance(part, dict) and part.get("type") == "binary" else part
                for part in parts
            ]
