"""`Authorization: Bearer <name>` signs in as <name>. A name that starts with "reader" may start no run."""

from langgraph_sdk import Auth

auth = Auth()


@auth.authenticate
async def authenticate(authorization: str | None) -> dict:
    if not authorization:
        raise Auth.exceptions.HTTPException(status_code=401, detail="sign in first")
    return {"identity": authorization.removeprefix("Bearer ")}


@auth.on.threads.create_run
async def may_run(ctx: Auth.types.AuthContext, value: dict):
    if ctx.user.identity.startswith("reader"):
        raise Auth.exceptions.HTTPException(status_code=403, detail="readers start no runs")
