"""Handlers, a factory and nodes that stop where a test wants to do something else first."""

import asyncio
from contextlib import suppress
from pathlib import Path

from auth import sign_in
from graphs import chat, graph_of
from langgraph.config import get_stream_writer
from langgraph_sdk import Auth

FOLDER = Path(__file__).parent
TWINS = asyncio.Barrier(2)

auth = Auth()
auth.authenticate(sign_in)


async def gate(name):
    (FOLDER / f"{name}.reached").touch()
    while not (FOLDER / f"{name}.open").exists():
        await asyncio.sleep(0.01)


@auth.on.threads.create
async def stamp(ctx, value):
    value["metadata"]["of"] = ctx.user.identity
    if ctx.user.identity == "copier" and value["thread_id"] != "copied":
        await gate("copy")


@auth.on.threads.create_run
async def start_twins_together(ctx, value):
    if ctx.user.team == "twin":
        await TWINS.wait()


@auth.on.threads.read
async def read(ctx, value):
    if ctx.user.identity == "late" and "run_id" in value:
        await gate("read")
    return {"of": ctx.user.identity}


@auth.on.threads.update
async def refuse_by_id(ctx, value):
    return value["thread_id"] in (None, f"thread-of-{ctx.user.identity}")


@auth.on.threads.search
async def narrow_without_a_filter(ctx, value):
    if ctx.user.team == "ids":
        value["ids"] = [f"thread-of-{ctx.user.identity}"]
    else:
        value["metadata"]["of"] = ctx.user.identity


@auth.on.assistants.read
async def share_assistants(ctx, value):
    return None


async def sign(state, runtime):
    runtime.context["names"].append(runtime.server_info.user.identity)
    return {"seen": runtime.context["names"]}


async def outstay(state):
    get_stream_writer()("A private word")
    with suppress(asyncio.CancelledError):
        await gate("outstay")
    await gate("outstay")


async def pause(state):
    await gate("pause")


signing, outstaying, pausing = graph_of(sign), graph_of(outstay), graph_of(pause)


async def made(runtime):
    if runtime.user.identity == "reader" and runtime.access_context == "threads.read":
        await gate("factory")
    return chat
