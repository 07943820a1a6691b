"""Graphs and routes that call their own server. The clients are made at import, beside a `langgraph_api`."""

import asyncio
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TypedDict

from fastapi import Depends, FastAPI
from graphs import chain
from langgraph.config import get_stream_writer
from langgraph.graph import MessagesState
from langgraph.pregel.remote import RemoteGraph
from langgraph_sdk import get_client, get_sync_client
from langgraph_sdk.errors import APIStatusError

from graphdock import require_auth

client, sync_client = get_client(), get_sync_client()


class State(TypedDict, total=False):
    given: Any
    found: Any


def graph_of(node):
    return chain(State, {"node": node}).compile()


def says(text):
    return {"messages": [{"role": "user", "content": text}]}


def open_on_first_token(part, gate):
    """The reply cannot finish unless its first token arrives while it is still being written."""
    if part.event != "messages":
        return ""
    Path(gate).touch()
    return part.data[0]["content"]


async def stream_held(gate):
    parts = client.runs.stream(None, "held", input=says(gate), stream_mode="messages-tuple")
    return "".join([open_on_first_token(part, gate) async for part in parts])


@graph_of
async def streams(state):
    return {"found": await stream_held(state["given"])}


@graph_of
def streams_on_another_loop(state):
    return {"found": asyncio.run(stream_held(state["given"]))}


@graph_of
def streams_in_sync(state):
    parts = sync_client.runs.stream(None, "held", input=says(state["given"]), stream_mode="messages-tuple")
    return {"found": "".join(open_on_first_token(part, state["given"]) for part in parts)}


@graph_of
async def waits(state):
    get_stream_writer()("calling")
    return {"found": await client.runs.wait(None, "held", input=says(state["given"]), on_disconnect="cancel")}


@graph_of
async def reads(state):
    try:
        return {"found": (await client.threads.get_state(state["given"]))["values"]}
    except APIStatusError as error:
        return {"found": error.status_code}


@graph_of
async def blocks(state):
    return {"found": sync_client.threads.search()}


report = RemoteGraph("report", client=client)


async def ask_report(state):
    return await report.ainvoke(state)


remote = chain(MessagesState, {"far": ask_report}).compile()
remote_on_own_thread = chain(MessagesState, {"far": report}).compile()


@asynccontextmanager
async def lifespan(app):
    await get_client(headers={"Authorization": "Bearer founder"}).threads.create(
        thread_id="first", if_exists="do_nothing"
    )
    yield


app = FastAPI(lifespan=lifespan)


@app.post("/mine", dependencies=[Depends(require_auth)])
async def mine():
    return (await client.threads.create())["user_id"]


@app.post("/mine-in-sync", dependencies=[Depends(require_auth)])
def mine_in_sync():
    return sync_client.threads.create()["user_id"]


@app.post("/public")
async def public():
    reply = await client.http.client.post("/threads")
    return {"status": reply.status_code, "imported": "langgraph_api" in sys.modules}
