"""Stands in for a language model when no key is set. It follows fixed rules, and streams like a real one."""

import asyncio
import json
import re
import uuid

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult

HELP = (
    'I am a scripted model. Try "What is in order 1002?" or "Refund order 1001". '
    "Set OPENAI_API_KEY or ANTHROPIC_API_KEY to talk to a real one."
)


def call(text: str, tool: str, order_id: str) -> AIMessage:
    return AIMessage(
        text, tool_calls=[{"id": uuid.uuid4().hex, "name": tool, "args": {"order_id": order_id}}]
    )


def reply_to(messages: list) -> AIMessage:
    request = next((message.text for message in reversed(messages) if message.type == "human"), "")
    order, last = re.search(r"\d+", request), messages[-1]
    if not order:
        return AIMessage(HELP)
    if last.type != "tool":
        return call("Let me look that up. ", "look_up_order", order[0])
    if last.status == "error":
        return AIMessage("That was not approved, so nothing has changed.")
    if "refund" in request.lower() and last.text.startswith("Order"):
        return call(f"{last.text} I will ask for approval to refund it. ", "refund", order[0])
    return AIMessage(last.text)


class ScriptedModel(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=reply_to(messages))])

    async def _astream(self, messages, stop=None, run_manager=None, **options):
        reply = reply_to(messages)
        for word in re.findall(r"\S+\s*", reply.text):
            await asyncio.sleep(0.03)
            yield ChatGenerationChunk(message=AIMessageChunk(word))
        for index, asked in enumerate(reply.tool_calls):
            piece = {
                "index": index,
                "id": asked["id"],
                "name": asked["name"],
                "args": json.dumps(asked["args"]),
            }
            yield ChatGenerationChunk(message=AIMessageChunk("", tool_call_chunks=[piece]))
