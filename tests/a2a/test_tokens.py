from langchain_core.messages import AIMessageChunk

from graphdock import wire
from graphdock.operations.tasks import Task
from graphdock.protocols.a2a.views import Tokens
from graphdock.records import Event, Run


def updates(*chunks):
    tokens = Tokens(Task(Run("r", "t", "a", "g", "o", "enqueue", 0, 0, metadata={"a2a_task_id": "r"})))
    events = [Event(0, "r", "messages", (), wire.dumps((chunk, {}))) for chunk in chunks]
    sent = [update["artifactUpdate"] for event in events for update in tokens.updates(event)]
    return [(update["artifact"]["parts"][0]["text"], update["append"]) for update in sent]


def token(text, **fields):
    return AIMessageChunk(text, id=text[0], **fields)


def test_parallel_messages_are_shown_one_after_the_other():
    chunks = [token("a1"), token("b1"), token("a2", chunk_position="last"), token("b2"), token("b3")]
    assert updates(*chunks) == [("a1", False), ("a2", True), ("b1b2", False), ("b3", True)]


def test_a_message_that_broke_off_gives_way_to_the_next():
    assert updates(token("a1"), token("b1"), token("b2"), token("b3")) == [("a1", False), ("b1b2b3", False)]
