"""The response streams. Each begins with RUN_STARTED and ends with RUN_FINISHED or RUN_ERROR, whatever fails."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from graphdock import wire
from graphdock.protocols.agui.conversation import Conversation
from graphdock.protocols.agui.interrupts import TurnRefused
from graphdock.protocols.agui.translator import Translator
from graphdock.records import Run
from graphdock.web import responses, sse
from graphdock.wire import Json


def frames(events: list[Json]) -> bytes:
    return b"".join([sse.frame(wire.dumps(event)) for event in events])


async def refusal(conversation: Conversation, error: TurnRefused) -> AsyncGenerator[bytes, None]:
    translator = _translator(conversation)
    yield frames(translator.start() + translator.fail(str(error), error.code))


async def standing(conversation: Conversation) -> AsyncGenerator[bytes, None]:
    """The thread's state, messages and interrupts, with no run."""
    translator = _translator(conversation)
    yield frames(translator.start() + translator.finish(conversation.interrupts))


async def following(
    conversation: Conversation, run: Run, joined: bool = False
) -> AsyncGenerator[bytes, None]:
    """A run from its first event. A client that has `joined` it gets the thread's messages first."""
    translator = _translator(conversation)
    yield frames(translator.start() + (translator.snapshots() if joined else []))
    try:
        async with aclosing(conversation.call.ops.runs.events(run)) as batches:
            async for events in batches:
                translated = translator.feed(events)
                if translator.ending:
                    yield frames(
                        translated + await _closing(conversation, translator, translator.ending, joined)
                    )
                elif translated or not events:
                    yield frames(translated) or sse.HEARTBEAT
    except Exception as error:
        yield frames(translator.fail(responses.explain(error), type(error).__name__))


def _translator(conversation: Conversation) -> Translator:
    return Translator(conversation.request, conversation.contract, conversation.values)


async def _closing(
    conversation: Conversation, translator: Translator, ending: Json, joined: bool
) -> list[Json]:
    if ending["status"] == "success" and not (ending["paused"] or joined):
        return translator.finish([])
    # The last `values` event may lack what finished beside a paused node, or may not have been recorded.
    await conversation.refresh()
    interrupts = ending["interrupts"] or (conversation.interrupts if ending["paused"] else [])
    return translator.finish(interrupts, conversation.values)
