"""The translator alone: any interleaving of a graph's parts gives a stream that a client accepts."""

import itertools
import json

from ag_ui.core import Event as AguiEvent
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage
from pydantic import TypeAdapter

from graphdock import wire
from graphdock.protocols.agui.contract import Contract
from graphdock.protocols.agui.request import ChatRequest
from graphdock.protocols.agui.streams import frames
from graphdock.protocols.agui.translator import Translator
from graphdock.records import Event
from tests.agui.kit import Run

PROTOCOL = TypeAdapter(AguiEvent)
SUCCESS = {"status": "success", "paused": False, "interrupts": []}

pieces = st.lists(st.text(max_size=3), max_size=3)
replies = st.fixed_dictionaries(
    {
        "thoughts": pieces,
        "words": pieces,
        "calls": st.lists(pieces, max_size=2),
        "marks_its_end": st.booleans(),
        "answered": st.booleans(),
    }
)
tasks = st.recursive(
    st.fixed_dictionaries({"name": st.sampled_from("abc"), "replies": st.lists(replies, max_size=2)}),
    lambda inner: st.fixed_dictionaries(
        {"name": st.sampled_from("abc"), "subgraph": st.lists(inner, min_size=1, max_size=3)}
    ),
    max_leaves=4,
)


def event(mode, payload, namespace=()):
    return Event(0, "run", mode, namespace, wire.dumps(payload))


def chunk(message_id, content="", metadata=None, **fields):
    return event("messages", [AIMessageChunk(content, id=message_id, **fields), metadata or {}])


def translate(*batches, values=None, **fields):
    translator = Translator(ChatRequest("thread", "run", current=True, **fields), Contract(), values)
    out = translator.start()
    for batch in batches:
        out += translator.feed(batch)
    out += translator.finish([])
    sent = [json.loads(line[5:]) for line in frames(out).decode().splitlines() if line]
    for each in sent:
        assert not PROTOCOL.validate_python(each).model_extra
    return Run(sent, 0)


class Script:
    """A run's parts in a random order that a graph could produce, and what a client should end up with."""

    def __init__(self, random):
        self.random, self.numbers = random, itertools.count()
        self.texts, self.thoughts, self.arguments, self.results = {}, {}, {}, set()

    def interleaved(self, streams):
        turns = [index for index, stream in enumerate(streams) for _ in stream]
        self.random.shuffle(turns)
        remaining = [iter(stream) for stream in streams]
        return [next(remaining[index]) for index in turns]

    def task(self, task, namespace=()):
        head = {"id": f"task-{next(self.numbers)}.", "name": task["name"]}
        inside = (*namespace, f"{task['name']}:{head['id']}")
        metadata = {"langgraph_checkpoint_ns": "|".join(inside)}
        streams = [self.reply(reply, metadata) for reply in task.get("replies", ())]
        streams += [self.task(child, inside) for child in task.get("subgraph", ())]
        return [
            event("tasks", {**head, "input": {}}, namespace),
            *self.interleaved(streams),
            event("tasks", {**head, "result": {}}, namespace),
            event("values", {"last": head["id"]}, namespace),
        ]

    def reply(self, reply, metadata):
        name = f"message-{next(self.numbers)}"
        self.texts[name], self.thoughts[f"{name}:reasoning"] = (
            "".join(reply["words"]),
            "".join(reply["thoughts"]),
        )
        streams = [
            [chunk(name, word, metadata) for word in reply["words"]],
            [chunk(name, [{"type": "thinking", "thinking": text}], metadata) for text in reply["thoughts"]],
        ]
        results = []
        for index, fragments in enumerate(reply["calls"]):
            call = f"call-{next(self.numbers)}"
            self.arguments[call] = "".join(fragments)
            parts = [{"id": call, "name": "tool", "args": "".join(fragments[:1])}]
            parts += [{"args": fragment} for fragment in fragments[1:]]
            streams.append(
                [chunk(name, "", metadata, tool_call_chunks=[{**p, "index": index}]) for p in parts]
            )
            if reply["answered"]:
                self.results.add(call)
                results.append(
                    event("messages", [ToolMessage("done", id=f"to-{call}", tool_call_id=call), metadata])
                )
        last = [chunk(name, "", metadata, chunk_position="last")] if reply["marks_its_end"] else []
        return [*self.interleaved(streams), *last, *results]


def filled(mapping):
    return {key: value for key, value in mapping.items() if value}


def batched(events, random):
    cuts = sorted(random.sample(range(len(events) + 1), k=len(events) // 2))
    return [events[start:end] for start, end in itertools.pairwise([0, *cuts, len(events)])]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(tasks, min_size=1, max_size=3), st.randoms(use_true_random=True))
def test_any_interleaving_obeys_the_order_rules_and_loses_nothing(graph, random):
    script = Script(random)
    events = script.interleaved([script.task(task) for task in graph])

    run = translate(*batched([*events, event("end", SUCCESS)], random))

    assert run.ok
    assert run.joined("TEXT_MESSAGE_CONTENT", "messageId") == filled(script.texts)
    assert run.joined("REASONING_MESSAGE_CONTENT", "messageId") == filled(script.thoughts)
    assert run.joined("TOOL_CALL_ARGS", "toolCallId") == filled(script.arguments)
    assert sorted(start["toolCallId"] for start in run.of("TOOL_CALL_START")) == sorted(script.arguments)
    assert all(each["delta"] for each in run.events if "delta" in each)
    order = [(each["type"], each.get("toolCallId")) for each in run.events]
    for call in script.results:
        assert order.index(("TOOL_CALL_END", call)) < order.index(("TOOL_CALL_RESULT", call))


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(tasks, min_size=1, max_size=3), st.randoms(use_true_random=True), st.booleans())
def test_a_run_that_is_cancelled_or_retried_at_any_point_obeys_the_order_rules(graph, random, retried):
    script = Script(random)
    events = script.interleaved([script.task(task) for task in graph])
    again = [event("metadata", {"attempt": 2}), *events] if retried else []
    ending = event("end", {**SUCCESS, "status": "success" if retried else "interrupted"})

    run = translate(*batched([*events[: random.randrange(len(events))], *again, ending], random))

    started = [start["toolCallId"] for start in run.of("TOOL_CALL_START")]
    assert len(started) == len(set(started))
    assert run.end.get("outcome") == (None if retried else {"type": "cancelled"})


def test_a_call_from_before_a_pause_gets_only_its_result():
    asked = AIMessage("", id="m", tool_calls=[{"id": "c", "name": "add", "args": {}}])
    parts = [
        event("messages", [message, {}]) for message in (asked, ToolMessage("3", id="t", tool_call_id="c"))
    ]

    run = translate(parts, values=wire.plain({"messages": [asked]}))

    assert [each["type"] for each in run.events if "TOOL" in each["type"]] == ["TOOL_CALL_RESULT"]


def test_a_result_of_an_unknown_call_is_given_its_call_first():
    run = translate([event("messages", [ToolMessage("3", id="t", tool_call_id="c"), {}])])

    kinds = [each["type"].removeprefix("TOOL_CALL_") for each in run.events if "TOOL" in each["type"]]
    assert kinds == ["START", "ARGS", "END", "RESULT"]


def test_calls_that_share_an_index_stay_apart():
    calls = [{"id": name, "name": "add", "args": f'{{"{name}": 1}}', "index": 0} for name in "xy"]

    run = translate([chunk("m", tool_call_chunks=[call]) for call in calls])

    assert run.joined("TOOL_CALL_ARGS", "toolCallId") == {"x": '{"x": 1}', "y": '{"y": 1}'}


def test_text_takes_the_id_that_the_provider_gave_in_an_empty_first_chunk():
    run = translate([chunk("resp_1"), chunk("lc_run--1", "he")], [chunk("lc_run--1", "llo")])

    assert run.joined("TEXT_MESSAGE_CONTENT", "messageId") == {"resp_1": "hello"}


def test_a_model_that_does_not_stream_is_sent_whole_with_its_usage():
    usage = {"input_tokens": 2, "output_tokens": 3, "total_tokens": 5}
    metadata = {"ls_model_type": "chat", "ls_provider": "acme", "ls_model_name": "one"}

    run = translate(
        [event("messages", [AIMessage("hi", id=name, usage_metadata=usage), metadata]) for name in "mn"]
    )

    assert run.texts == ["hi", "hi"]
    counts = {"inputTokens": 4, "outputTokens": 6, "totalTokens": 10}
    assert run.end["usage"] == [{"provider": "acme", "model": "one", **counts}]


def test_copilotkit_spellings_silence_and_predict():
    predicted = [{"state_key": "draft", "tool": "write", "tool_argument": "text"}]
    metadata = {
        "copilotkit:emit-messages": False,
        "copilotkit:emit-tool-calls": ["write"],
        "copilotkit:emit-intermediate-state": predicted,
    }
    calls = [{"id": name, "name": name, "args": "{}", "index": n} for n, name in enumerate(("write", "peek"))]

    run = translate(
        [
            chunk("m", "hidden", metadata, tool_call_chunks=calls),
            event("messages", [ToolMessage("secret", id="t", tool_call_id="peek"), {}]),
            event("dispatch", {"name": "copilotkit_manually_emit_intermediate_state", "data": {"n": 1}}),
            event(
                "dispatch", {"name": "copilotkit_manually_emit_tool_call", "data": {"id": "k", "name": "go"}}
            ),
            event("dispatch", {"name": "copilotkit_exit", "data": {}}),
        ]
    )

    assert not run.texts and not run.of("TOOL_CALL_RESULT")
    assert [start["toolCallName"] for start in run.of("TOOL_CALL_START")] == ["write", "go"]
    custom = {each["name"]: each["value"] for each in run.of("CUSTOM")}
    assert (custom["PredictState"], custom["Exit"], run.states()[0]) == (predicted, True, {"n": 1})


def test_a_signature_follows_its_reasoning():
    blocks = [{"type": "thinking", "thinking": "hm"}, {"type": "thinking", "signature": "sig"}]

    run = translate([*(chunk("m", [block]) for block in blocks), chunk("m", "yes")])

    (signed,) = run.of("REASONING_ENCRYPTED_VALUE")
    assert (signed["entityId"], signed["encryptedValue"]) == ("m:reasoning", "sig")
