"""The bearer token is the user's name, and a handler keeps each thread to its owner."""

from langgraph_sdk import Auth

auth = Auth()


@auth.authenticate
async def authenticate(headers):
    return {"identity": headers["authorization"].removeprefix("Bearer ")}


@auth.on.threads
async def own(ctx, value):
    mine = {"owner": ctx.user.identity}
    value["metadata"] = (value.get("metadata") or {}) | mine
    return mine
