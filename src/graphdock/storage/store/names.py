"""Namespaces and keys. One that both databases could not store alike is refused on both."""

import re
from collections.abc import Iterable

from graphdock.auth.namespaces import Namespace
from graphdock.errors import Invalid

LONGEST_NAME = 2000
"""Bytes of a namespace and a key together. An index entry of PostgreSQL holds 2,700."""

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def encode(namespace: Iterable[str], field: str = "namespace") -> str:
    """The stored form. That of a prefix starts the stored form of all that is under it."""
    stored = ""
    for label in namespace:
        if not isinstance(label, str) or not label or "." in label or _UNSTORABLE.search(label):
            raise Invalid(
                f"{field}: {label!r} is not a label. A label is text, not empty, with no '.' or NUL."
            )
        stored += f"{label}."
    return stored


def decode(stored: str) -> Namespace:
    return tuple(stored.split(".")[:-1])


def after(prefix: str) -> str:
    """The first text that sorts after everything under an encoded prefix, which is not empty."""
    return f"{prefix[:-1]}/"


def address(namespace: Iterable[str], key: str) -> tuple[str, str]:
    stored = encode(namespace)
    if not isinstance(key, str) or _UNSTORABLE.search(key):
        raise Invalid("key: it must be text with no NUL.")
    if len(f"{stored}{key}".encode()) > LONGEST_NAME:
        raise Invalid(f"namespace and key: together they may have at most {LONGEST_NAME} bytes.")
    return stored, key


def writable_address(namespace: Namespace, key: str) -> tuple[str, str]:
    if not namespace:
        raise Invalid("namespace: it needs at least one label.")
    if namespace[0] == "langgraph":
        raise Invalid("namespace: LangGraph reserves the first label 'langgraph'.")
    return address(namespace, key)


def starts_with(namespace: Namespace, pattern: Namespace) -> bool:
    """In `pattern`, `*` is any one label."""
    pairs = zip(namespace, pattern, strict=False)
    return len(namespace) >= len(pattern) and all(wanted in ("*", label) for label, wanted in pairs)
