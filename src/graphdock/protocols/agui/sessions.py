"""An agent's threads as Idun's sessions. A caller sees those that the SDK would show them."""

from graphdock import wire
from graphdock.errors import NotFound
from graphdock.operations.requests import ThreadSearch
from graphdock.protocols.agui.agents import AgentRoutes, assistant_of
from graphdock.protocols.agui.contract import Contract
from graphdock.protocols.agui.conversation import Conversation
from graphdock.protocols.agui.interrupts import to_outcome
from graphdock.protocols.agui.messages import stored_messages
from graphdock.protocols.agui.request import ChatRequest
from graphdock.protocols.content import text_of
from graphdock.records import SECOND, Thread
from graphdock.web.call import Call
from graphdock.wire import Json

routes = AgentRoutes()

_MOST_SESSIONS = 200
_PREVIEW_CHARACTERS = 120
_OPENING_MESSAGES = 3


@routes.get("/sessions")
async def list_sessions(call: Call, agent: str | None = None) -> list[Json]:
    """The newest 200, each with the start of its first user message."""
    assistant = await assistant_of(call, agent)
    is_default = assistant.owner is None
    metadata = {"graph_id": assistant.graph_id} if is_default else {"assistant_id": assistant.assistant_id}
    search = ThreadSearch(metadata=metadata, limit=min(_MOST_SESSIONS, call.settings.limits.page))
    async with call.ops.assistants.graph_of(call.caller, assistant) as graph:
        has_previews = Contract.of(graph).shows_messages
    return [
        _summary(call, thread) | {"preview": await _preview(call, thread) if has_previews else None}
        for thread in await call.ops.threads.search(call.caller, search)
    ]


async def _preview(call: Call, thread: Thread) -> str | None:
    for first in (_OPENING_MESSAGES, None):
        values = wire.plain((await call.ops.threads.values(thread, ["messages"], first)).values)
        for message in stored_messages(values):
            if message["role"] == "user" and (text := text_of(message.get("content"))):
                return text[:_PREVIEW_CHARACTERS]
    return None


@routes.get("/sessions/{session_id:path}")
async def get_session(call: Call, session_id: str, agent: str | None = None) -> Json:
    """What the user and the assistant said, and the interrupts that wait for an answer."""
    conversation = await Conversation.open(call, agent, ChatRequest(session_id, ""))
    if conversation.thread is None:
        raise NotFound("Session", session_id)
    messages = [
        {"id": message["id"], "role": message["role"], "content": text, "timestamp": None}
        for message in conversation.contract.shown_messages(conversation.values) or ()
        if message["role"] in ("user", "assistant") and (text := text_of(message.get("content")))
    ]
    interrupts = [to_outcome(interrupt) for interrupt in conversation.interrupts]
    return _summary(call, conversation.thread) | {"messages": messages, "interrupts": interrupts}


def _summary(call: Call, thread: Thread) -> Json:
    return {
        "id": thread.thread_id,
        "threadId": thread.thread_id,
        "userId": thread.owner if call.caller.signed_in else None,
        "lastUpdateTime": thread.updated_at / SECOND,
    }
