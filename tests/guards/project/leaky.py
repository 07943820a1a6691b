"""Graphs that say a forbidden word by each route that there is. The user's message picks the route."""

import asyncio
import json
from typing import Annotated, TypedDict

from langchain_core.callbacks import adispatch_custom_event
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langgraph.config import get_stream_writer
from langgraph.func import entrypoint
from langgraph.graph import START, StateGraph
from langgraph.graph.message import add_messages
from langgraph.stream import StreamTransformer
from langgraph.types import interrupt

PIECES = ["try ", "rut", "abaga", " today"]
BANNED = "".join(PIECES)
RUDE = ["you ", "nin", "compoop"]


class Speaker(BaseChatModel):
    chunks: list[dict]
    streaming: bool

    @property
    def _llm_type(self):
        return "speaker"

    def _generate(self, *args, **kwargs):
        raise NotImplementedError

    async def _astream(self, *args, **kwargs):
        for chunk in self.chunks:
            await asyncio.sleep(0)
            yield ChatGenerationChunk(message=AIMessageChunk(**{"content": "", **chunk}))


class Judge(BaseChatModel):
    """Finds one word rude, and has no answer to another."""

    @property
    def _llm_type(self):
        return "judge"

    def _generate(self, messages, *args, **kwargs):
        text = json.loads(messages[-1].text)["text"]
        verdict = (
            "no idea" if "riddle" in text else json.dumps({"score": 0.9 if "nincompoop" in text else 0.1})
        )
        return ChatResult(generations=[ChatGeneration(message=AIMessage(verdict))])


judge = Judge()


class State(TypedDict, total=False):
    messages: Annotated[list, add_messages]
    note: str


async def speak(chunks):
    return await Speaker(chunks=chunks, streaming=True).ainvoke("go")


async def say(pieces):
    return await speak([{"content": piece} for piece in pieces])


async def act(state, config):
    route = state["messages"][-1].text
    if route in ("tokens", "subgraph"):
        return {"messages": [await say(PIECES)]}
    if route == "discarded":
        await say(PIECES)
    elif route == "discarded-judged":
        await say(RUDE)
    elif route == "reasoning":
        blocks = [{"type": "reasoning", "reasoning": piece, "index": 0} for piece in PIECES]
        return {"messages": [await speak([{"content": [block]} for block in blocks])]}
    elif route == "arguments":
        parts = [{"name": "post", "id": "c", "args": '{"text": "'}, *({"args": p} for p in [*PIECES, '"}'])]
        return {"messages": [await speak([{"tool_call_chunks": [{**part, "index": 0}]} for part in parts])]}
    elif route == "result":
        return {"messages": [ToolMessage(BANNED, tool_call_id="c")]}
    elif route == "relabelled":
        return {"messages": [HumanMessage(BANNED)]}
    elif route == "state":
        return {"note": BANNED}
    elif route == "writer":
        for piece in PIECES:
            get_stream_writer()({"token": piece})
    elif route == "dispatch":
        await adispatch_custom_event("manually_emit_message", {"message": "".join(RUDE)}, config=config)
    elif route == "interrupt":
        interrupt({"draft": BANNED})
    elif route == "error":
        raise ValueError(f"cannot parse {BANNED}")
    elif route == "judged":
        return {"messages": [await say(RUDE)]}
    elif route == "judged-pieces":
        for piece in RUDE:
            get_stream_writer()(piece)
        return {"messages": [("assistant", "".join(RUDE))]}
    elif route == "judged-error":
        raise ValueError(f"cannot parse {(await say(RUDE)).text}")
    elif route == "undecided":
        return {"messages": [AIMessage("a riddle")]}
    elif route == "ask":
        interrupt("Go on?")
    get_stream_writer()("working")
    return {"messages": [await say(["all ", "is ", "well"])]}


def afterwards(state):
    return {"note": f"after {state['messages'][0].text}"}


inner = StateGraph(State).add_node(act).add_edge(START, "act").compile()
builder = StateGraph(State).add_node(act).add_node("inner", inner).add_node(afterwards)
builder.add_conditional_edges(
    START, lambda state: "inner" if state["messages"][-1].text == "subgraph" else "act"
)
chat = builder.add_edge("act", "afterwards").add_edge("inner", "afterwards").compile()


class Onlooker(StreamTransformer):
    required_stream_modes = ("custom",)

    def init(self):
        return {}

    def process(self, event):
        return True


transformed = builder.compile(transformers=[Onlooker])


class Form(TypedDict, total=False):
    rude: bool
    reply: str


form = StateGraph(Form).add_node("fill", lambda state: {"reply": "".join(RUDE) if state["rude"] else "fine"})
form.add_edge(START, "fill")


@entrypoint()
def functional(request: dict) -> str:
    return "".join(RUDE) if request["rude"] else "fine"
