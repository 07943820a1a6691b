import asyncio
import operator
from typing import Annotated, TypedDict

from fastapi import FastAPI, Request
from langgraph.graph import StateGraph
from langgraph.types import interrupt


class State(TypedDict):
    log: Annotated[list, operator.add]


async def work(state):
    match state["log"][-1]:
        case "fail":
            raise ValueError("no luck")
        case "ask":
            interrupt("sure?")
        case "sleep":
            await asyncio.sleep(600)
    return {"log": ["worked"]}


agent = StateGraph(State).add_node(work).add_edge("__start__", "work")

app = FastAPI()
received = []


@app.post("/inbox")
async def receive(request: Request):
    received.append((await request.json())["run_id"])


@app.get("/inbox")
async def show():
    return received
