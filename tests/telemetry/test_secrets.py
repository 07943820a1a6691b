import json

from hypothesis import given, settings
from hypothesis import strategies as st

from graphdock.telemetry.secrets import HIDDEN, Secrets

ENCODINGS = [str, json.dumps, lambda text: json.dumps(text, ensure_ascii=False)]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.text(), st.sampled_from([*ENCODINGS, repr]), st.sampled_from(ENCODINGS))
def test_a_secret_is_hidden_however_it_was_quoted(middle, inner, outer):
    secret = f"BEGIN{middle}END"
    shown = Secrets({"keys": [secret]}).hide(outer(inner(f"the key {secret} is used")))
    assert f"the key {HIDDEN} is used" in shown


def test_short_words_and_public_ids_stay():
    secrets = Secrets({"role": "admin", "sub": "user-12345", "key": "sk-1234567"}, public={"user-12345"})
    assert secrets.hide(("admin user-12345 sk-1234567", 5)) == [f"admin user-12345 {HIDDEN}", 5]


def test_with_too_many_secrets_to_search_for_no_long_text_is_shown():
    secrets = Secrets([f"secret-{number:05}" for number in range(5000)])
    assert [secrets.hide(text) for text in ("any longer text", "LLM")] == [HIDDEN, "LLM"]
