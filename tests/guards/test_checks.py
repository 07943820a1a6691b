"""Each guard on its own, set up from a config file."""

import json
import re
import sys

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from graphdock.config.load import load_settings
from graphdock.errors import ConfigError, Unavailable
from graphdock.project.guards.checks import GuardRejected, enforce, load_guards
from graphdock.project.guards.pii import ENTITIES
from graphdock.project.guards.texts import Text, texts_in
from graphdock.project.guards.words import WordList
from tests.support import ROOT

pytestmark = pytest.mark.anyio

MODELS = """
from langchain_core.runnables import RunnableLambda

asked = []


def answer(messages):
    asked.append(messages)
    return 'It says {"score": 0} but ```json\\n{"score": 0.6}\\n```'


model = RunnableLambda(answer)
"""


@pytest.fixture
def guards_of(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))

    def load(guardrails, **files):
        for name, text in files.items():
            (tmp_path / f"{name}.py").write_text(text)
        (tmp_path / "aegra.json").write_text(
            json.dumps({"graphs": {"g": "./g.py:g"}, "guardrails": guardrails})
        )
        return load_guards(load_settings(tmp_path / "aegra.json", environ={}))

    return load


@pytest.mark.parametrize(
    ("entry", "text", "found"),
    [
        ("turnip", "One TURNIP, please", True),
        ("turnip", "a **turnip** or _turnip_", True),
        ("turnip", "ｔｕｒｎｉｐ", True),
        ("turnip", "tur\u200bníp", True),
        ("turnip", "turnips", False),
        ("ass", "a classic assistant", False),
        ("Globex Corporation", "globex\n  corporation's", True),
        ("Globex Corporation", "Globex is a corporation", False),
        ("C++", "written in c++.", True),
        ("C++", "written in C.", False),
        ("萝卜", "我喜欢萝卜汤", True),
    ],
)
def test_a_word_list_matches_whole_words_however_they_are_dressed(entry, text, found):
    assert WordList([entry]).found_in(text) is found


@pytest.mark.parametrize(
    ("entity", "hits", "misses"),
    [
        ("Email", ["write to a.b+c@mail.example.org."], ["@handle", "react@19.3.1", "a@b"]),
        (
            "Phone Number",
            ["+44 20 7946 0958", "(415) 555-0132", "call 415-555-0132.", "06 12 34 56 78", "4155550132"],
            ["2027-01-02 10:30:00", "01.02.2027 10:30", "1798885996", "0.4155550132", "order 1001"],
        ),
        (
            "Credit Card",
            ["4111 1111 1111 1111", "4111-1111-1111-1111 12/30", "378282246310005"],
            ["4111 1111 1111 1112", "1798885996597195"],
        ),
        ("SSN", ["it is 123-45-6789."], ["000-45-6789", "123-45-67890"]),
        ("IBAN", ["DE89 3704 0044 0532 0130 00", "GB82WEST12345698765432"], ["DE89 3704 0044 0532 0130 01"]),
        ("IP Address", ["192.0.2.7", "2001:db8::1"], ["1.2.3", "999.1.1.1", "10:30:00"]),
        ("Location", ["221B Baker Street", "12 rue Victor Hugo", "48.8584, 2.2945"], ["3 more ways to go"]),
    ],
)
def test_a_pattern_finds_its_data_and_not_what_only_resembles_it(entity, hits, misses):
    assert [text for text in hits + misses if ENTITIES[entity].found_in(text)] == hits


@settings(derandomize=True, max_examples=100, database=None)
@given(st.uuids(), st.datetimes())
def test_ids_and_times_are_not_personal_data(identifier, moment):
    text = f"{identifier} {identifier.hex} {moment.isoformat()}"

    assert not [name for name, entity in ENTITIES.items() if entity.found_in(text)]


fields = st.sampled_from(["type", "role", "content", "text", "tool_calls", "args", "extra"])
shapes = st.recursive(
    st.none() | st.integers() | st.sampled_from(["ai", "user", "text", "tool", ""]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(fields, inner, max_size=4),
    max_leaves=12,
)


@settings(derandomize=True, max_examples=200, database=None)
@given(shapes, st.sampled_from(["note", "content", "tool_calls"]))
def test_a_text_is_found_whatever_surrounds_it(shape, key):
    value = {**shape, key: ["needle"]} if isinstance(shape, dict) else [shape, {key: "needle"}]

    assert any("needle" in text.value for text in texts_in(value))


@pytest.mark.parametrize(
    ("guard", "told"),
    [
        ({"config_id": "ban_list"}, "needs `banned_words`"),
        ({"config_id": "model_armor"}, "config_id"),
        (
            {"config_id": "ban_list", "banned_words": ["a"], "competitors": ["b"]},
            "belongs to `competition_check`",
        ),
        ({"config_id": "detect_pii", "pii_entities": ["Shoe Size"]}, "Shoe Size"),
        ({"config_id": "toxic_language"}, "guardrails.model"),
        ({"config_id": "toxic_language", "model": "nobody:nothing"}, "cannot be set up"),
        ({"config_id": "rag_hallucination"}, "Move it to `output`"),
        ({"config_id": "custom", "path": "./missing.py:check"}, "there is no file"),
        ({"config_id": "custom", "path": "os:sep"}, "must name a function"),
    ],
)
def test_a_guard_that_cannot_be_set_up_is_named(guards_of, guard, told):
    with pytest.raises(ConfigError, match=r"guardrails\.input\[0\]") as raised:
        guards_of({"input": [guard]})

    assert told in str(raised.value)


async def test_idun_spellings_work(guards_of):
    guard = {"config_id": "detect_pii", "api_key": "k", "guard_params": {"pii_entities": ["EMAIL_ADDRESS"]}}

    with pytest.raises(GuardRejected, match="detect_pii"):
        await guards_of({"input": [guard]}).check_input({"to": "a@example.org"})


async def test_checks_narrows_a_guard_to_messages(guards_of):
    guards = guards_of(
        {"input": [{"config_id": "ban_list", "banned_words": ["turnip"], "checks": "messages"}]}
    )

    await guards.check_input({"messages": [("assistant", "turnip"), ("user", "hello")], "page": "turnip"})
    with pytest.raises(GuardRejected):
        await guards.check_input({"messages": [("user", "turnip")]})


async def test_a_judge_gets_the_rule_and_the_text_and_rejects_at_its_threshold(guards_of):
    guard = {"config_id": "restrict_to_topic", "valid_topics": ["tea"], "model": "./topic_judge.py:model"}

    await guards_of({"input": [guard | {"threshold": 0.7}]}, topic_judge=MODELS).check_input('say "hi"')
    with pytest.raises(GuardRejected):
        await guards_of({"input": [guard | {"threshold": 0.6}]}).check_input("cars")

    (_, instructions), (_, material) = sys.modules["topic_judge"].asked[0]
    assert "none of these: tea" in instructions and json.loads(material) == {"text": 'say "hi"'}


async def test_a_judge_never_sees_what_a_pattern_rejects_and_gets_sources_for_facts(guards_of):
    output = [{"config_id": "rag_hallucination"}, {"config_id": "ban_list", "banned_words": ["turnip"]}]
    guards = guards_of({"model": "./fact_judge.py:model", "output": output}, fact_judge=MODELS)

    for text in ("turnip", "the sky is green"):
        with pytest.raises(GuardRejected):
            await enforce(guards.output, [Text(text, "assistant")], "assistant", ["the sky is blue"])

    ((_, (_, material)),) = sys.modules["fact_judge"].asked
    assert json.loads(material) == {"sources": ["the sky is blue"], "text": "the sky is green"}


async def test_a_function_passes_rejects_or_fails_closed(guards_of):
    source = "async def check(text):\n    return {'a': True, 'b': None, 'c': False, 'd': 0.2}[text]"
    guards = guards_of({"input": [{"config_id": "custom", "path": "./own_guard.py:check"}]}, own_guard=source)

    await guards.check_input(["a", "b"])
    for text, error in (("c", GuardRejected), ("d", Unavailable), ("e", Unavailable)):
        with pytest.raises(error):
            await guards.check_input(text)


async def test_the_example_in_the_docs_works(guards_of, monkeypatch):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/guardrails.md").read_text(), re.S))
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    guards = guards_of(yaml.safe_load(blocks["yaml"])["guardrails"], guards=blocks["python"])

    with pytest.raises(GuardRejected, match="personal data"):
        await guards.check_input("I am a@example.org")
    with pytest.raises(GuardRejected, match="cannot offer discounts"):
        await enforce(guards.output, [Text("Take 10% off", "assistant")], "assistant")
