"""Messages on their way to a graph and back."""

from ag_ui.core import MessagesSnapshotEvent
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import convert_to_messages

from graphdock import wire
from graphdock.protocols.agui.messages import stored_messages, to_client, to_graph
from graphdock.protocols.agui.request import parse_request
from graphdock.protocols.agui.turn import rewind_point, unstored_messages

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)
record = st.fixed_dictionaries
words = st.text("aé \n", min_size=1, max_size=4)
sources = record({"type": st.just("data"), "value": st.just("AAAA"), "mimeType": st.just("a/b")}) | st.just(
    {"type": "url", "value": "https://example.org/a"}
)
parts = record({"type": st.just("text"), "text": words}) | record(
    {"type": st.sampled_from(["image", "audio", "video", "document"]), "source": sources}
)
call = {"id": "c", "type": "function", "function": {"name": "add", "arguments": '{"a":1}'}}
messages = st.one_of(
    record({"role": st.just("user"), "content": words | st.lists(parts, min_size=1, max_size=3)}),
    record({"role": st.just("assistant"), "content": words}, optional={"toolCalls": st.just([call])}),
    record({"role": st.just("tool"), "content": words, "toolCallId": words}),
)
KEYS = [
    "type",
    "content",
    "text",
    "extras",
    "summary",
    "tool_calls",
    "function",
    "id",
    "name",
    "url",
    "image_url",
]
junk = st.recursive(
    st.none() | st.integers(0, 1) | st.sampled_from(["text", "reasoning", "image", "image_url"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
    max_leaves=8,
)


@quick
@given(st.lists(messages, min_size=1, max_size=4))
def test_a_history_comes_back_as_it_was_sent_and_its_echo_is_nothing_new(history):
    history = [{"id": f"m{index}", **message} for index, message in enumerate(history)]
    request = parse_request({"threadId": "t", "runId": "r", "messages": history})

    stored = stored_messages(wire.plain({"messages": convert_to_messages(to_graph(request.messages))}))

    assert to_client(stored) == history
    assert rewind_point(request, stored) is None and unstored_messages(request, stored) == []


@quick
@given(st.sampled_from(["user", "ai", "tool"]), st.dictionaries(st.sampled_from(KEYS), junk), st.lists(junk))
def test_whatever_a_state_holds_gives_a_valid_snapshot(role, fields, blocks):
    values = {"messages": [{**fields, "role": role}, {"role": role, "content": blocks}, *blocks]}

    shown = to_client(stored_messages(values))

    assert len(MessagesSnapshotEvent.model_validate({"messages": shown}).messages) >= 2
