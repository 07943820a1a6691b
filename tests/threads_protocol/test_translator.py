import json

from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, AIMessageChunk

from graphdock import wire
from graphdock.events.live import LiveLog
from graphdock.protocols.sdk.v2.translator import Translator
from graphdock.records import Run

END = {"status": "success", "paused": False, "interrupts": []}
ARGUMENTS = st.dictionaries(st.text(max_size=3), st.integers(0, 9), max_size=2)


def translated(*parts):
    run = Run("run", "thread", "assistant", "graph", "owner", "enqueue", 0, 0)
    log = LiveLog(run, 1, lambda: None)
    events = [log.make(mode, (), wire.dumps(data)) for mode, data in (("metadata", {}), *parts, ("end", END))]
    return [wire.loads(event.encode()) for event in Translator().feed(run, events)]


def of_messages(*messages):
    events = translated(*(("messages", (message, {})) for message in messages))
    return [event["params"]["data"] for event in events[1:-1]]


def finished(events):
    return [event["content"] for event in events if event["event"] == "content-block-finish"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.text(min_size=1), max_size=3), st.lists(ARGUMENTS, max_size=3), st.randoms())
def test_deltas_add_up_to_the_reply_however_its_tool_calls_interleave(words, calls, random):
    queues = [
        [
            {"index": n, "id": f"c{n}", "name": "f", "args": ""},
            *({"index": n, "args": c} for c in json.dumps(call)),
        ]
        for n, call in enumerate(calls)
    ]
    chunks = [AIMessageChunk(word, id="m") for word in words]
    while waiting := [queue for queue in queues if queue]:
        chunks.append(AIMessageChunk("", id="m", tool_call_chunks=[random.choice(waiting).pop(0)]))
    events, open_blocks = of_messages(*chunks), {}
    for event in events[1:-1]:
        if event["event"] == "content-block-start":
            open_blocks[event["index"]] = ""
        elif event["event"] == "content-block-delta":
            open_blocks[event["index"]] += event["delta"].get("text") or event["delta"]["args"]
        else:
            block, text = event["content"], open_blocks.pop(event["index"])
            assert block["text"] == text if block["type"] == "text" else block["args"] == json.loads(text)
    assert not open_blocks
    assert "".join(block.get("text", "") for block in finished(events)) == "".join(words)
    assert {b["id"]: b["args"] for b in finished(events) if "args" in b} == {
        f"c{n}": c for n, c in enumerate(calls)
    }


def test_a_providers_reasoning_and_usage_become_blocks_and_totals():
    def chunk(block, tokens):
        usage = {"input_tokens": 0, "output_tokens": tokens, "total_tokens": tokens}
        return AIMessageChunk(
            [block], id="m", usage_metadata=usage, response_metadata={"model_provider": "anthropic"}
        )

    events = of_messages(
        chunk({"type": "thinking", "thinking": "Let me ", "index": 0}, 1),
        chunk({"type": "thinking", "thinking": "see", "index": 0}, 2),
        chunk({"type": "text", "text": "Yes", "index": 1}, 3),
    )
    assert finished(events) == [
        {"type": "reasoning", "reasoning": "Let me see"},
        {"type": "text", "text": "Yes"},
    ]
    assert events[-1]["usage"]["total_tokens"] == 6


def test_a_whole_message_and_broken_arguments_are_finished_too():
    whole = AIMessage("hi", id="a", tool_calls=[{"id": "c", "name": "f", "args": {"x": 1}}])
    broken = AIMessageChunk("", id="b", tool_call_chunks=[{"index": 0, "id": "d", "name": "f", "args": "{"}])
    assert [block["type"] for block in finished(of_messages(whole, broken))] == [
        "text",
        "tool_call",
        "invalid_tool_call",
    ]


def test_numbers_keep_rising_when_one_entry_finishes_many_messages():
    chunks = [("messages", (AIMessageChunk("x", id=str(n)), {})) for n in range(100)]
    events = translated(*chunks, ("values", {}), ("custom", 1))
    numbers = [event["seq"] for event in events]
    assert numbers == sorted(set(numbers)) and len(numbers) == 100 * 5 + 4
