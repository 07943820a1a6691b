"""Graphs that show each thing the console draws. The model's reply depends on the first word of the message."""

import asyncio
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypedDict
from uuid import uuid4

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import tool
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import interrupt

REPORT = """Revenue grew **18%** in the third quarter, and the new plan brought most of it.

| Plan | Customers | Revenue | Change |
|---|--:|--:|--:|
| Team | 412 | $148,320 | +31% |
| Starter | 1,906 | $91,488 | +4% |

To follow it week by week:

```python
def weekly_revenue(orders):
    # Refunds count in the week of the order.
    return orders.resample("W", on="paid_at")["net"].sum()
```"""


async def gate(name):
    """Wait until the test creates the file `name`."""
    while not Path(__file__).with_name(name).exists():
        await asyncio.sleep(0.02)


def words(text):
    return [{"content": word} for word in re.findall(r"\s*\S+", text)]


def call(name, index=0, **args):
    text = json.dumps(args)
    halves = [{"name": name, "id": uuid4().hex, "args": text[:5]}, {"args": text[5:]}]
    return [{"content": "", "tool_call_chunks": [{**half, "index": index}]} for half in halves]


def script(last):
    verb, _, rest = last.text.partition(" ")
    if last.type == "tool":
        return words(REPORT if last.name == "query_sales" else f"The tool said: {last.text}")
    match verb.lower():
        case "how":
            thoughts = ["The sales table has this. ", "Grouping by plan shows what changed."]
            reasoning = [
                {"content": "", "additional_kwargs": {"reasoning_content": part}} for part in thoughts
            ]
            return reasoning + call("query_sales", quarter="Q3", group_by="plan")
        case "email":
            return call("send_email", to="finance@example.com", subject=rest)
        case "twice":
            return call("send_email", to="a@example.com", subject=rest) + call(
                "send_email", 1, to="b@example.com", subject=rest
            )
        case "hold":
            return [*words("Before the gate,"), rest, *words(" and after it.")]
        case "blocks":
            blocks = [
                {"type": "thinking", "thinking": "First ", "index": 0},
                {"type": "thinking", "thinking": "think.", "index": 0},
                {"type": "text", "text": "Then ", "index": 1},
                {"type": "text", "text": "speak.", "index": 1},
            ]
            return [
                *({"content": [block]} for block in blocks),
                *call("query_sales", 2, quarter="Q1", group_by="day"),
                rest,
            ]
        case "repeat":
            return [{"content": rest}]
        case "flood":
            return words("\n\n".join([REPORT] * int(rest)))
        case "fail":
            raise RuntimeError(rest)
    return words(f"You said: {last.text}")


class Model(BaseChatModel):
    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, *args, **options):
        raise NotImplementedError

    def _should_stream(self, **options):
        return True

    async def _astream(self, messages, *args, **options):
        pieces = script(messages[-1])
        for piece in pieces:
            if isinstance(piece, str):
                await gate(piece)
            else:
                await asyncio.sleep(0.004)
                yield ChatGenerationChunk(message=AIMessageChunk(**piece))
        usage = {"input_tokens": 100, "output_tokens": len(pieces), "total_tokens": 100 + len(pieces)}
        yield ChatGenerationChunk(message=AIMessageChunk("", usage_metadata=usage))


@tool
def query_sales(quarter: str, group_by: str) -> dict:
    """Sum up a quarter's sales."""
    return {"quarter": quarter, "Team": 148320, "Starter": 91488}


@tool
def send_email(to: str, subject: str) -> str:
    """Send an email."""
    return f"Sent {subject} to {to}"


review = HumanInTheLoopMiddleware(
    {"send_email": {"allowed_decisions": ["approve", "edit", "reject", "respond"]}}
)
type(review).name = "review"
analyst = create_agent(Model(), tools=[query_sales, send_email], middleware=[review])

review_each = HumanInTheLoopMiddleware(
    {"send_email": {"allowed_decisions": ["approve", "reject"]}}, interrupt_mode="per_call"
)
careful = create_agent(Model(), tools=[send_email], middleware=[review_each])


class Question(TypedDict, total=False):
    payload: object
    answer: object


asker = (
    StateGraph(Question)
    .add_node("ask", lambda state: {"answer": interrupt(state["payload"])})
    .add_edge(START, "ask")
    .compile()
)


class Brief(TypedDict, total=False):
    topic: str
    sources: int
    style: Literal["short", "detailed"]
    ask_first: bool


class Article(Brief, total=False):
    notes: list[str]
    verdict: object
    text: str


@dataclass
class House:
    signature: str = "The editors"
    shout: bool = False


async def search(state: Article):
    if state["topic"].startswith("hold "):
        await gate(state["topic"].removeprefix("hold "))
    return {"notes": [f"note {n}" for n in range(state.get("sources", 1))]}


def write(state: Article, runtime: Runtime[House]):
    text = f"A {state.get('style', 'plain')} piece on {state['topic']}, by {runtime.context.signature}"
    return {"text": text.upper() if runtime.context.shout else text}


research = StateGraph(Article).add_sequence([search, ("rank", lambda state: {})]).add_edge(START, "search")
writer = (
    StateGraph(Article, House, input_schema=Brief)
    .add_node("research", research.compile())
    .add_node("confirm", lambda state: {"verdict": interrupt("May I write this?")})
    .add_node(write)
    .add_edge(START, "research")
    .add_conditional_edges(
        "research", lambda s: "confirm" if s.get("ask_first") else "write", ["confirm", "write"]
    )
    .add_edge("confirm", "write")
    .add_edge("write", END)
    .compile()
)


def embed(texts):
    topics = (("tea", "coffee", "drink"), ("cat", "dog", "pet"))
    return [
        [0.1, *(float(sum(word in text.lower() for word in topic)) for topic in topics)] for text in texts
    ]
