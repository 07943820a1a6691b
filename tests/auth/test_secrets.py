import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphdock.auth.secrets import merge_secrets, split_secrets
from graphdock.errors import Unreadable
from graphdock.storage.cipher import make_cipher

CREDENTIALS = """apiKeys api_key OPENAI_API_KEY openaiAPIKey apikey x-api-key access_token accessToken token
x-supabase-access-token client_secret password db_password credentials Authorization cookie private_key
aws_secret_access_key refresh_tokens auth jwt github_pat database_url api_key_2 auth_header"""
ORDINARY = """max_tokens maxTokens research_model_max_tokens token_limit tokenizer eos_token model key keyword
sort_key cache_key author authority secretary user_id thread_id format compat auth_required"""

names = st.sampled_from(["a", "b", "model", "token", "apiKeys"])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=12,
)
quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)


def test_names_of_credentials_are_told_from_ordinary_ones():
    public, secret = split_secrets(dict.fromkeys(CREDENTIALS.split() + ORDINARY.split(), "text"))
    assert (list(public), list(secret)) == (ORDINARY.split(), CREDENTIALS.split())


def test_counts_and_switches_are_no_credentials():
    mapping = {"max_token": 100, "use_token": True, "api_key": None}
    assert split_secrets(mapping | {"password": 1234}) == (mapping, {"password": 1234})


def test_credentials_are_found_inside_objects_and_lists():
    servers = [{"url": "a"}, {"url": "b", "headers": {"Authorization": "Bearer s3"}}]
    public, _ = split_secrets({"mcp": {"servers": servers}})
    assert public == {"mcp": {"servers": [{"url": "a"}, {"url": "b", "headers": {}}]}}


@quick
@given(st.dictionaries(names, values))
def test_the_stored_halves_merge_to_what_was_given(mapping):
    public, secret = json.loads(json.dumps(split_secrets(mapping)))
    assert merge_secrets(public, secret) == mapping
    assert split_secrets(public) == (public, {})


@quick
@given(st.binary(max_size=64), st.integers(min_value=0))
def test_a_blob_decrypts_only_unchanged_and_under_its_key(data, position):
    cipher = make_cipher("k" * 32)
    blob = cipher.encrypt(data)
    assert cipher.decrypt(blob) == data
    assert cipher.encrypt(data) != blob
    position %= len(blob)
    flipped = blob[:position] + bytes([blob[position] ^ 1]) + blob[position + 1 :]
    for reader, damaged in ((cipher, flipped), (cipher, blob[:position]), (make_cipher("j" * 32), blob)):
        with pytest.raises(Unreadable, match="LANGGRAPH_AES_KEY"):
            reader.decrypt(damaged)
