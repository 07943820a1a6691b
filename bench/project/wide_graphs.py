"""Graphs of other shapes than those that the server was tuned on."""

import operator
import random
import uuid
from typing import Annotated, TypedDict

from deepagents import create_deep_agent
from graphs import WORDS, ScriptedModel, answer, chat, script
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Send, interrupt


def text(words):
    return " ".join(random.choices(WORDS, k=words))


def call(name, **args):
    return AIMessage("", tool_calls=[{"name": name, "args": args, "id": uuid.uuid4().hex}])


class FileWriter(ScriptedModel):
    """Writes a file, then answers."""

    disable_streaming: bool = True

    def bind_tools(self, tools, **options):
        return self

    async def _agenerate(self, messages, stop=None, run_manager=None, **kwargs):
        order, since = script(messages)
        path = f"/{uuid.uuid4().hex}.txt"
        reply = (
            AIMessage(text(order["words"]))
            if since
            else call("write_file", file_path=path, content=text(100))
        )
        return ChatResult(generations=[ChatGeneration(message=reply)])


deep = create_deep_agent(model=FileWriter())


def wrap(graph):
    return StateGraph(MessagesState).add_node("inner", graph).add_edge(START, "inner").compile()


nested = wrap(wrap(wrap(chat)))


class Fan(TypedDict, total=False):
    width: int
    pages: Annotated[list, operator.add]


async def page(state: Fan):
    return {"pages": [{"text": text(50)}]}


branch = StateGraph(Fan).add_node(page).add_edge(START, "page").compile()
fan_out = (
    StateGraph(Fan)
    .add_node("branch", branch)
    .add_conditional_edges(START, lambda state: [Send("branch", {}) for _ in range(state["width"])])
    .compile()
)


@tool
def look(query: str) -> str:
    """Return a page of text."""
    return text(80)


def decide(state: MessagesState):
    order, since = script(state["messages"])
    done = len(since) // 2 >= order["tools"]
    return {"messages": [AIMessage(text(order["words"])) if done else call("look", query="x")]}


threaded = (
    StateGraph(MessagesState)
    .add_node(decide)
    .add_node("tools", ToolNode([look]))
    .add_edge(START, "decide")
    .add_conditional_edges("decide", tools_condition)
    .add_edge("tools", "decide")
    .compile()
    .with_config(recursion_limit=1000)
)


class Bulk(TypedDict, total=False):
    rows: list
    report: str
    step: int


async def revise(state: Bulk):
    step = state.get("step", 0) + 1
    return {"rows": [*state["rows"], {"n": step}], "report": f"{state['report']} {step}", "step": step}


bulky = (
    StateGraph(Bulk)
    .add_node(revise)
    .add_edge(START, "revise")
    .add_conditional_edges("revise", lambda state: "revise" if state["step"] % 5 else [])
    .compile()
)


class ForeignModel(ScriptedModel):
    async def _astream(self, messages, stop=None, run_manager=None, **kwargs):
        for word in random.choices(
            ["日本語", "привет", "🙂", "مرحبا", "naïve"], k=script(messages)[0]["words"]
        ):
            yield ChatGenerationChunk(message=AIMessageChunk(f"~{word} "))


async def speak(state: MessagesState):
    return {"messages": [await ForeignModel().ainvoke(state["messages"])]}


foreign = StateGraph(MessagesState).add_node(speak).add_edge(START, "speak").compile()


def factory(config: RunnableConfig):
    return StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()


async def ask(state: MessagesState):
    assert interrupt("Go on?") == "yes"
    return await answer(state)


approval = StateGraph(MessagesState).add_node(ask).add_edge(START, "ask").compile()


def chain(length):
    steps = [(f"step_{n}", chat) for n in range(length)]
    return StateGraph(MessagesState).add_sequence(steps).add_edge(START, "step_0").compile()


chain_5, chain_50 = chain(5), chain(50)
