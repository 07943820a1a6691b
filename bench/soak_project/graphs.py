"""`work` leaves a trail that shows whether each step of each run took effect once. `vitals` looks at its instance."""

import asyncio
import operator
import random
from typing import Annotated, TypedDict

from langgraph.config import get_stream_writer
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt


class Work(TypedDict, total=False):
    log: Annotated[list, operator.add]
    tag: str
    ask: bool


def step(name):
    async def node(state: Work):
        answer = interrupt("go on?") if name == "b" and state["ask"] else ""
        for tick in range(5):
            get_stream_writer()({"tag": state["tag"], "tick": f"{name}{tick}"})
            await asyncio.sleep(random.random() / 10)
        return {"log": [{"tag": state["tag"], "step": name + answer}]}

    return name, node


work = StateGraph(Work).add_sequence([step(name) for name in "abc"]).add_edge(START, "a").compile()


class Vitals(TypedDict):
    tasks: int


async def count(state: Vitals):
    return {"tasks": len(asyncio.all_tasks())}


vitals = StateGraph(Vitals).add_node(count).add_edge(START, "count").compile()
