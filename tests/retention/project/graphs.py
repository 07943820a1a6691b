import asyncio
import operator
from typing import Annotated, TypedDict

from langgraph.channels import DeltaChannel
from langgraph.graph import StateGraph
from langgraph.types import interrupt


class Log(TypedDict):
    log: Annotated[list, operator.add]
    sleep: float


class Deltas(TypedDict):
    often: Annotated[list, DeltaChannel(lambda old, new: old + sum(new, []), snapshot_frequency=3)]  # noqa: RUF017
    never: Annotated[list, DeltaChannel(lambda old, new: old + sum(new, []))]  # noqa: RUF017


class Answers(TypedDict):
    answers: list


class Count(TypedDict):
    calls: Annotated[int, operator.add]
    answers: list


def chain(schema, **nodes):
    return StateGraph(schema).add_sequence(list(nodes.items())).add_edge("__start__", next(iter(nodes)))


async def work(state):
    await asyncio.sleep(state.get("sleep", 0))
    return {"log": ["worked"]}


def ask(state):
    return {"answers": [*state["answers"], interrupt(f"question {len(state['answers'])}")]}


agent = chain(Log, work=work)
deltas = chain(Deltas, one=lambda state: {"often": [len(state["often"])]}, two=lambda state: None)

leaf = chain(Answers, first=ask, second=ask).compile()
middle = chain(Answers, before=lambda state: {"answers": ["before"]}, leaf=leaf).compile()
finished = chain(Answers, done=lambda state: None).compile()
nested = chain(Answers, finished=finished, middle=middle)

counter = chain(Count, count=lambda state: {"calls": 1, "answers": [state["calls"]]})
remembering = chain(Answers, counter=counter.compile(checkpointer=True))
