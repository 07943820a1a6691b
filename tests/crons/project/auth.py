"""A user is refused runs while a file of their name exists. Creating one dies while `crash` does."""

import os
from pathlib import Path

from langgraph_sdk import Auth

auth = Auth()


@auth.authenticate
async def authenticate(authorization):
    return {"identity": authorization, "team": "blue", "access_token": "the-users-token"}


@auth.on.threads.create_run
async def create_run(ctx, value):
    if Path("crash").exists():
        Path("crash").unlink()
        os._exit(1)
    return not Path(ctx.user.identity).exists()
