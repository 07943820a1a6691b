"""`Authorization: Bearer <name>` signs in as <name>. A name's team is what stands before its dash."""

from langgraph_sdk import Auth


async def sign_in(headers, query_params):
    name = headers.get("Authorization", "").removeprefix("Bearer ") or query_params.get("as")
    if not name:
        raise Auth.exceptions.HTTPException(401, "Sign in first.")
    permissions = ["admin"] if name == "admin" else []
    return {
        "identity": name,
        "team": name.partition("-")[0],
        "permissions": permissions,
        "vault": "SECRET-field",
    }


plain = Auth()
plain.authenticate(sign_in)

teams = Auth()
teams.authenticate(sign_in)


@teams.on
async def share_with_the_team(ctx, value):
    if ctx.action in ("create", "update", "create_run"):
        value["metadata"]["team"] = ctx.user.team
    return {"team": ctx.user.team}


careless = Auth()
careless.authenticate(sign_in)


@careless.on.threads.create_run
async def let_anyone_run_cheaply(ctx, value):
    value["metadata"]["of"] = ctx.user.identity
    value["kwargs"]["config"].setdefault("configurable", {})["model"] = "cheap"
    if ctx.user.identity == "impatient":
        value["multitask_strategy"] = "reject"


@careless.on.threads.search
async def narrow_without_a_filter(ctx, value):
    value["metadata"]["of"] = ctx.user.identity
