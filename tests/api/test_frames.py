import json
import operator
from itertools import accumulate

from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessageChunk, message_chunk_to_message

from graphdock import wire
from graphdock.protocols.sdk.frames import Framer
from graphdock.records import Event

CHUNKS = st.builds(
    AIMessageChunk,
    id=st.just("reply"),
    content=st.sampled_from(["", "a", "é ", [{"type": "text", "text": "b", "index": 0}]]),
    response_metadata=st.sampled_from([{}, {"model_provider": "openai"}, {"finish_reason": "stop"}]),
    tool_call_chunks=st.sampled_from([[], [], [{"index": 0, "id": "c", "name": None, "args": "{"}]]),
)


def partials(frames):
    lines = [frame.split(b"\n") for frame in frames.split(b"\n\n")]
    return [json.loads(line[1][6:])[0] for line in lines if line[0] == b"event: messages/partial"]


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(CHUNKS, min_size=1, max_size=6), st.integers(0, 6))
def test_partials_are_langchains_own_sums_wherever_a_client_rejoins(chunks, seen):
    events = [
        Event(64 * n, "run", "messages", (), wire.dumps([chunk, {}])) for n, chunk in enumerate(chunks, 1)
    ]
    expected = [wire.plain(message_chunk_to_message(total)) for total in accumulate(chunks, operator.add)]

    assert partials(Framer(["messages"], after=64 * seen + 1).frames(events)) == expected[seen:]
