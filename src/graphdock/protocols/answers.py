"""What an agent said, for protocols that carry an answer and not the whole state."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any, Literal, NamedTuple

from graphdock import wire
from graphdock.protocols.content import as_object, text_of
from graphdock.wire import Json

_SPEAKERS: dict[Any, Literal["user", "agent"]] = {
    "human": "user",
    "user": "user",
    "ai": "agent",
    "assistant": "agent",
    "AIMessageChunk": "agent",
}


class Said(NamedTuple):
    speaker: Literal["user", "agent"]
    text: str
    message_id: str
    """The message's own, or else its place in the list."""


def conversation(values: Any) -> Iterator[Said]:
    """What the user and the agent said, newest first. Tool results and system prompts are left out."""
    messages = values.get("messages") if isinstance(values, dict) else None
    for place in reversed(range(len(messages))) if isinstance(messages, list) else ():
        message = wire.plain(values["messages"][place])
        if isinstance(message, dict) and (
            speaker := _SPEAKERS.get(str(message.get("role") or message.get("type")))
        ):
            yield Said(speaker, text_of(message.get("content")), str(message.get("id") or place))


def answer_of(values: Any) -> str | Json:
    """The text of the agent's last message in this turn, or what its last tools gave, or else the output."""
    if results := _closing_results(values):
        # LangChain's agents end on a tool's message if the tool returns directly, or is their response format.
        structured = wire.plain(values.get("structured_response"))
        if isinstance(structured, dict) and structured:
            return structured
        return "\n".join(text_of(result.get("content")) for result in results)
    last = next(conversation(values), None)
    if last and last.speaker == "agent":
        return last.text
    output = {} if values is None else wire.plain(values)
    return output if isinstance(output, str | dict) else {"result": output}


def _closing_results(values: Any) -> list[Json]:
    messages = as_object(values).get("messages")
    newest_first = map(as_object, map(wire.plain, reversed(messages))) if isinstance(messages, list) else ()
    return list(takewhile(lambda each: (each.get("role") or each.get("type")) == "tool", newest_first))[::-1]
