"""An agent's threads as Idun's sessions. A caller sees those that the SDK would show them."""

from graphdock import wire
from graphdock.errors import NotFound
from graphdock.operations.requests import ThreadSearch
from graphdock.protocols.agui.agents import AgentRoutes, assistant_of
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


@routes.get("/sessions")
async def list_sessions(call: Call, agent: str | None = None) -> list[Json]:
    """The newest 200, each with the start of its first user message."""
    assistant = await assistant_of(call, agent)
    is_default = assistant.owner is None
    metadata = {"graph_id": assistant.graph_id} if is_default else {"assistant_id": assistant.assistant_id}
    search = ThreadSearch(metadata=metadata, limit=min(_MOST_SESSIONS, call.settings.limits.page))
    sessions = []
    for thread in await call.ops.threads.search(call.caller, search):
        values = (await call.ops.threads.values(thread, ["messages"])).values
        asked = (
            text_of(m.get("content")) for m in stored_messages(wire.plain(values)) if m["role"] == "user"
        )
        preview = next(filter(None, asked), "")[:_PREVIEW_CHARACTERS]
        sessions.append(_summary(call, thread) | {"preview": preview or None})
    return sessions


@routes.get("/sessions/{session_id:path}")
async def get_session(call: Call, session_id: str, agent: str | None = None) -> Json:
    """What the user and the assistant said, and the interrupts that wait for an answer."""
    conversation = await Conversation.open(call, agent, ChatRequest(session_id, ""))
    if conversation.thread is None:
        raise NotFound("Session", session_id)
    messages = [
        {"id": message["id"], "role": message["role"], "content": text, "timestamp": None}
        for message in stored_messages(conversation.values)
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
