"""The caller of the run or custom route that is executing, in the form that Aegra's projects ask for."""

from typing import Any

from langgraph_sdk.auth.types import BaseAuthContext

from graphdock.auth.caller import current_caller


def get_auth_ctx() -> BaseAuthContext | None:
    caller = current_caller.get()
    if caller is None:
        return None
    user: Any = caller.user
    return BaseAuthContext(permissions=user.permissions, user=user)
