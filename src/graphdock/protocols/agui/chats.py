"""The routes that run an agent, or reopen its thread."""

from functools import partial

from pydantic import BaseModel, ConfigDict

from graphdock import wire
from graphdock.errors import BadRequest, Conflict
from graphdock.operations.requests import Id
from graphdock.protocols.agui import streams
from graphdock.protocols.agui.agents import AgentRoutes
from graphdock.protocols.agui.conversation import Conversation
from graphdock.protocols.agui.interrupts import TurnRefused
from graphdock.protocols.agui.request import ChatRequest, parse_request
from graphdock.protocols.content import text_of
from graphdock.records import Result, new_id
from graphdock.web import sse
from graphdock.web.call import Call
from graphdock.web.responses import Response
from graphdock.web.routing import EVENT_STREAM
from graphdock.wire import Json

routes = AgentRoutes()


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    session_id: Id
    query: str

    def as_request(self) -> ChatRequest:
        message = {"id": new_id(), "role": "user", "content": self.query}
        return ChatRequest(self.session_id, new_id(), [message])


@routes.post("/copilotkit/stream", returns=EVENT_STREAM, documented=False)
@routes.post("/run", returns=EVENT_STREAM)
async def run_agent(call: Call, body: Json, agent: str | None = None) -> Response:
    """Takes AG-UI's `RunAgentInput`, and streams the run as AG-UI events."""
    request = parse_request(body, call.settings.agui.interrupt_outcome)
    return await _stream_turn(await Conversation.open(call, agent, request))


@routes.post("/connect", returns=EVENT_STREAM)
async def connect_to_agent(call: Call, body: Json, agent: str | None = None) -> Response:
    """Takes `RunAgentInput` and starts nothing: streams the thread as it stands, and any run in progress."""
    request = parse_request(body, call.settings.agui.interrupt_outcome)
    conversation = await Conversation.open(call, agent, request)
    if conversation.thread and conversation.thread.active:
        for status in ("running", "pending"):
            for run in await call.ops.runs.of_thread(call.caller, request.thread_id, status=status, limit=1):
                return sse.response(streams.following(conversation, run, joined=True))
        await conversation.refresh()
    return sse.response(streams.standing(conversation))


@routes.post("/stream", returns=EVENT_STREAM)
async def stream_answer(call: Call, body: Question, agent: str | None = None) -> Response:
    """Sends one message, and streams the run as AG-UI events."""
    return await _stream_turn(await Conversation.open(call, agent, body.as_request()))


@routes.post("/invoke")
async def invoke_agent(call: Call, body: Question, agent: str | None = None) -> Json:
    """Sends one message, and answers with the reply's text, or with a structured graph's output as JSON."""
    conversation = await Conversation.open(call, agent, body.as_request())
    try:
        run = await conversation.take_turn()
    except TurnRefused as error:
        raise BadRequest(str(error)) from None
    if run is None:
        raise Conflict(f"Session {body.session_id!r} is waiting on an interrupt. Answer it at /agent/run.")
    result = [result async for result in call.ops.runs.result(run)][-1] or Result()
    if result.error:
        raise BadRequest(f"The run failed. {result.error['error']}: {result.error['message']}")
    values, interrupts = wire.plain(result.values), result.pending_interrupts()
    if messages := conversation.contract.shown_messages(values):
        response = text_of(messages[-1].get("content")) if messages[-1]["role"] == "assistant" else ""
    else:
        response = wire.dumps(conversation.contract.shown(values)).decode()
    return {"session_id": body.session_id, "response": response} | (
        {"interrupts": interrupts} if interrupts else {}
    )


async def _stream_turn(conversation: Conversation) -> Response:
    try:
        run = await conversation.take_turn()
    except TurnRefused as error:
        return sse.response(streams.refusal(conversation, error))
    if run is None:
        return sse.response(streams.standing(conversation))
    call = conversation.call
    cancels = call.settings.agui.on_disconnect == "cancel"
    return sse.response(
        streams.following(conversation, run),
        on_disconnect=partial(call.ops.runs.abandon, run) if cancels else None,
    )
