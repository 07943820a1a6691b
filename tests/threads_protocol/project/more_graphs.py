"""Graphs for the protocol tests, served beside those of the conformance project."""

import asyncio
import json
from pathlib import Path

from graphs import agent, chain, chat
from langchain_core.callbacks import adispatch_custom_event
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.tools import tool
from langchain_mcp_adapters.client import MultiServerMCPClient
from langgraph.config import get_stream_writer
from langgraph.func import entrypoint
from langgraph.graph import MessagesState
from langgraph.prebuilt import ToolNode
from langgraph.types import Send, interrupt


class HeldModel(BaseChatModel):
    """Says "before ", waits for the file that the last message names, and says "after"."""

    @property
    def _llm_type(self) -> str:
        return "held"

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        raise NotImplementedError

    async def _astream(self, messages, stop=None, run_manager=None, **kwargs):
        gate = Path(messages[-1].text)
        yield ChatGenerationChunk(message=AIMessageChunk("before "))
        gate.with_suffix(".waiting").touch()
        try:
            while not gate.exists():
                await asyncio.sleep(0.02)
        except asyncio.CancelledError:
            gate.with_suffix(".cancelled").touch()
            raise
        yield ChatGenerationChunk(message=AIMessageChunk("after"))


def replying(reply):
    async def node(state, config):
        return {"messages": [await reply(state["messages"], config)]}

    return chain(MessagesState, {"reply": node}).compile()


@replying
async def held(messages, config):
    return await HeldModel().ainvoke(messages, stream=True)


@replying
async def interview(messages, config):
    return AIMessage(f"{json.dumps(interrupt('Your name?'))} of {json.dumps(interrupt({'ask': 'city'}))}")


@replying
async def report(messages, config):
    seen = {"user": config["configurable"]["user_id"], "content": messages[-1].content}
    return AIMessage(json.dumps(seen | {"ticket": config["metadata"].get("ticket")}))


@replying
async def signals(messages, config):
    get_stream_writer()("plain")
    get_stream_writer()({"name": "progress", "payload": 1})
    await adispatch_custom_event("status", {"done": True})
    return AIMessage("whole")


@replying
async def relay(messages, config):
    """Asks `report` over MCP, at the URL that the message holds."""
    headers = {"Authorization": f"Bearer {config['configurable']['user_id']}"}
    server = {"transport": "streamable_http", "url": messages[-1].text, "headers": headers}
    [other] = [t for t in await MultiServerMCPClient({"own": server}).get_tools() if t.name == "report"]
    [block] = await other.ainvoke({"messages": "from an agent"})
    return AIMessage(block["text"])


@tool("add")
async def ask_another_agent(a: int, b: int) -> str:
    """Has another agent do it."""
    return (await chat.ainvoke({"messages": [("user", f"{a}+{b}")]}))["messages"][-1].text


def by_tool_call(state):
    return [Send("tools", [call]) for call in state["messages"][-1].tool_calls]


supervisor = (
    chain(MessagesState, {"model": agent.builder.nodes["model"].runnable})
    .add_node("tools", ToolNode([ask_another_agent]))
    .add_conditional_edges("model", by_tool_call)
    .add_edge("tools", "model")
    .compile()
)


@entrypoint()
def letters(word: str) -> list[str]:
    return list(word)
