"""Credentials inside a run's `configurable` or `context`: the graph gets them, and nothing else does.

`merge_secrets(*split_secrets(x)) == x`, and both halves are JSON whenever `x` is.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from graphdock.wire import Json

_WORD_BREAK = re.compile(r"[^A-Za-z0-9]+|(?<=[a-z0-9])(?=[A-Z])")
# A name says what it holds by how it ends: `access_token` is a credential, `token_limit` is not.
_CREDENTIAL = re.compile(
    r"""(?:
        (?:api|access|secret|private|signing|encryption|service|subscription|license|master|auth)_?keys?
      | (?:access|api|auth|bearer|id|oauth|refresh|session)_tokens
      | (?<!bos_)(?<!eos_)(?<!pad_)(?<!stop_)token
      | secrets? | passwords? | passwd | passphrase | credentials? | authorization | cookies?
      | (?:^|_)(?:auth|jwt|bearer|pwd|dsn|pat|connection_string|(?:database|db)_ur[il])
    )(?:_(?:\d+|header|value))?$""",
    re.VERBOSE,
)
_PASSWORD = re.compile("passw", re.IGNORECASE)


@lru_cache(maxsize=2048)
def is_credential_name(name: str) -> bool:
    return _CREDENTIAL.search(_WORD_BREAK.sub("_", name).strip("_").lower()) is not None


def split_secrets(mapping: Mapping[str, Any]) -> tuple[Json, Json]:
    """`mapping` without its credentials, and those alone, at the places where they stood."""
    public: Json = {}
    secret: Json = {}
    for name, value in mapping.items():
        if _is_credential(name, value):
            secret[name] = value
            continue
        public[name], hidden = _split(value)
        if hidden:
            secret[name] = hidden
    return public, secret


def merge_secrets(public: Mapping[str, Any], secret: Mapping[str, Any] | None) -> Json:
    merged = dict(public)
    for name, hidden in (secret or {}).items():
        merged[name] = _merge(public.get(name), hidden)
    return merged


def _is_credential(name: object, value: Any) -> bool:
    if not isinstance(name, str) or value is None or isinstance(value, bool):
        return False
    if isinstance(value, int | float):  # a count, such as `max_token`, unless it is a PIN
        return _PASSWORD.search(name) is not None
    return is_credential_name(name[-64:])


def _split(value: Any) -> tuple[Any, Any]:
    if isinstance(value, dict):
        return split_secrets(value)
    if isinstance(value, list):
        halves = [_split(item) for item in value]
        if any(hidden for _, hidden in halves):
            return [public for public, _ in halves], [hidden or None for _, hidden in halves]
    return value, None


def _merge(public: Any, hidden: Any) -> Any:
    if isinstance(public, dict) and isinstance(hidden, dict):
        return merge_secrets(public, hidden)
    if isinstance(public, list) and isinstance(hidden, list) and len(public) == len(hidden):
        return [_merge(item, part) if part else item for item, part in zip(public, hidden, strict=True)]
    return hidden
