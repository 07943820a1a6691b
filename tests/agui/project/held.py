"""A graph that stops where a test wants it: in a tool, or between two words, until a file appears."""

import asyncio
from pathlib import Path

from agent import Scripted, call, play
from langchain_core.messages import ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt


async def until_released(config):
    while not Path(f"{config['configurable']['thread_id']}.go").exists():
        await asyncio.sleep(0.01)


class Held(Scripted):
    settings: dict

    async def _astream(self, *args, **kwargs):
        async for chunk in super()._astream():
            yield chunk
            await until_released(self.settings)


async def speak(state, config):
    text = state["messages"][-1].text
    if text == "tool":
        return await play(call("wait", "{}"))
    if text == "talk":
        model = Held(chunks=[{"content": "first"}, {"content": " second"}], settings=config)
        return {"messages": [await model.ainvoke("go", stream=True)]}
    if text == "fragile":
        raise ValueError(interrupt("Sure?"))
    return await play([{"content": config["configurable"].get("greeting", "hello")}])


async def tools(state, config):
    await until_released(config)
    return {"messages": [ToolMessage("done", tool_call_id=state["messages"][-1].tool_calls[0]["id"])]}


graph = StateGraph(MessagesState).add_node(speak).add_node(tools).add_edge(START, "speak")
graph.add_conditional_edges("speak", lambda state: "tools" if state["messages"][-1].tool_calls else "__end__")
