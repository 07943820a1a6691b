"""FastAPI dependencies for a project's own routes, under the names that Aegra gives them."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, HTTPException
from starlette.requests import HTTPConnection

from graphdock.auth.caller import User, current_caller
from graphdock.errors import Refused, TooLarge, Unavailable

SIGN_IN = "graphdock.sign_in"
"""The scope's entry for `async (connection) -> Caller`. Every request to a custom route has it."""


async def require_auth(connection: HTTPConnection) -> User:
    """The signed-in user, or else a 401. On a server without auth, `anonymous`."""
    if SIGN_IN not in connection.scope:
        raise RuntimeError(
            "require_auth works in an app that graphdock serves as http.app. "
            "In tests, use graphdock.create_app() or override the dependency."
        )
    try:
        caller = await connection.scope[SIGN_IN](connection)
    except Refused as refusal:
        raise HTTPException(refusal.status, str(refusal), refusal.headers) from None
    except (TooLarge, Unavailable) as error:
        raise HTTPException(413 if isinstance(error, TooLarge) else 503, str(error)) from None
    current_caller.set(caller)
    user: User = caller.user
    return user


AuthenticatedUser = Annotated[User, Depends(require_auth)]
auth_dependency = [Depends(require_auth)]


def get_current_user(connection: HTTPConnection) -> User:
    """The user whom `require_auth` or `http.enable_custom_route_auth` has let in already."""
    user = connection.scope.get("user")
    if not isinstance(user, User):
        raise HTTPException(401, "Authentication required.", {"WWW-Authenticate": "Bearer"})
    return user


async def require_authenticated(user: AuthenticatedUser) -> User:
    return user


async def get_user_id(user: AuthenticatedUser) -> str:
    return user.identity


def require_permission(permission: str) -> Callable[[User], Awaitable[User]]:
    async def user_with_permission(user: AuthenticatedUser) -> User:
        if permission not in user.permissions:
            raise HTTPException(403, f"The permission {permission!r} is required.")
        return user

    return user_with_permission
