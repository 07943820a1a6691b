"""An app as a project written for Aegra has it."""

from contextlib import asynccontextmanager
from typing import Annotated

import httpx
from aegra_api.core.auth_ctx import get_auth_ctx
from aegra_api.core.auth_deps import AuthenticatedUser, require_auth, require_permission
from aegra_api.models.auth import User
from fastapi import APIRouter, Depends, FastAPI, Request, WebSocket
from fastapi.responses import JSONResponse, PlainTextResponse
from langgraph_sdk import get_client
from pydantic import BaseModel


@asynccontextmanager
async def lifespan(app):
    app.state.pool = "open"
    client = get_client(api_key=None, headers={"Authorization": "Bearer seeder"})
    await client.threads.create(metadata={"made": "at start"})
    yield {"yielded": "yes"}
    print("the app's lifespan has ended")


app = FastAPI(lifespan=lifespan)


@app.middleware("http")
async def session(request, call_next):
    if name := request.cookies.get("session"):
        request.scope["headers"] = [*request.scope["headers"], (b"authorization", name.encode())]
    user = request.scope.get("user")
    response = await call_next(request)
    response.headers["x-middleware"] = f"{app.state.pool} {user and user.identity}"
    return response


@app.exception_handler(LookupError)
async def lookup_failed(request, error):
    return JSONResponse({"missing": str(error)}, 410)


@app.exception_handler(409)
async def conflict(request, error):
    return JSONResponse({"clash": error.detail}, 409)


class Thread(BaseModel):
    colour: str


@app.get("/open")
async def opened(request: Request):
    context = get_auth_ctx()
    return {"yielded": request.state.yielded, "user": context and context.user.identity}


@app.post("/me")
async def me(thread: Thread, user: Annotated[User, Depends(require_auth)]):
    return {"team": user.to_dict().get("team"), "colour": thread.colour, "ctx": get_auth_ctx().user.identity}


@app.get("/admin", dependencies=[Depends(require_permission("admin"))])
def admin(user: AuthenticatedUser):
    return user.identity


@app.get("/count")
async def count():
    try:
        return await get_client(api_key=None).threads.count()
    except httpx.HTTPStatusError as error:
        return str(error.response.status_code)


@app.get("/fails")
async def fails():
    raise LookupError("it")


@app.get("/info")
@app.get("/ok")
async def ours():
    return "the app's"


inner, outer = APIRouter(prefix="/inner"), APIRouter(prefix="/outer")


@inner.get("/leaf")
async def leaf():
    return "leaf"


@inner.websocket("/socket")
async def socket(websocket: WebSocket):
    await websocket.accept()
    await websocket.send_text(websocket.user.identity if "user" in websocket.scope else "nobody")
    await websocket.close()


outer.include_router(inner)
app.include_router(outer)
app.add_route("/plain", lambda request: PlainTextResponse("plain"))
app.mount("/files", PlainTextResponse("a file"))
app.mount("/", PlainTextResponse("a page"))
