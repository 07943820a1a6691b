"""The model uses 7 tokens in and 3 out for each call. `tasks` does what its input names."""

import asyncio
import sys
import time
from pathlib import Path
from typing import Any, TypedDict

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt
from langgraph_sdk import get_client

USAGE = {"input_tokens": 7, "output_tokens": 3, "total_tokens": 10}


class Model(BaseChatModel):
    model: str = "scripted-1"

    @property
    def _llm_type(self):
        return "scripted"

    def _reply(self, messages):
        if messages[-1].content == "Weather?":
            return {"content": "", "tool_calls": [{"name": "weather", "args": {"city": "Oslo"}, "id": "1"}]}
        return {"content": "It rains."}

    def _generate(self, messages, stop=None, run_manager=None, **_):
        message = AIMessage(**self._reply(messages), usage_metadata=USAGE)
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(self, messages, stop=None, run_manager=None, **_):
        yield ChatGenerationChunk(message=AIMessageChunk(**self._reply(messages)))
        yield ChatGenerationChunk(message=AIMessageChunk("", usage_metadata=USAGE))


@tool
def weather(city: str) -> str:
    """The weather in a city."""
    return "rain"


def think(state: MessagesState):
    return {"messages": [Model().invoke(state["messages"])]}


builder = StateGraph(MessagesState).add_node(think).add_node("tools", ToolNode([weather]))
builder.add_edge(START, "think").add_conditional_edges("think", tools_condition)
agent = builder.add_edge("tools", "think").compile()


class Task(TypedDict, total=False):
    do: str
    result: Any


async def work(state: Task, config):
    settings = config["configurable"]
    match state["do"]:
        case "pause":
            return {"result": interrupt("Go on?")}
        case "fail":
            raise ValueError("No luck.")
        case "hang once":
            if config["metadata"]["run_attempt"] == 1:
                Path(f"{settings['run_id']}.started").touch()
                await asyncio.Event().wait()
        case "block":
            time.sleep(0.6)
        case "leak":
            user = settings["langgraph_auth_user"]
            found = [
                user["github"]["grant"],
                settings["x-upstream"].split()[1],
                settings["apiKeys"]["search"],
            ]
            await Model().ainvoke(f"Use {found}", password="pin")
            raise ValueError(f"Refused: {found}")
        case "own callbacks":
            await Model().ainvoke("Hello", {"callbacks": [BaseCallbackHandler()]})
        case "own span":
            from opentelemetry import trace

            with trace.get_tracer("project").start_as_current_span("look up"):
                pass
        case "own metric":
            from prometheus_client import Counter

            Counter("orders", "Orders placed.").inc()
        case "delegate":
            await get_client().runs.wait(None, "agent", input={"messages": ["Hello"]})
        case "list modules":
            return {"result": list(sys.modules)}
    return {}


tasks = StateGraph(Task).add_node(work).add_edge(START, "work").compile()


def broken(config):
    raise RuntimeError("The factory is broken.")
