"""Which rows an action may touch. Storage applies a `Scope` to every lookup, so no route can miss it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Has:
    """The metadata contains `fragment`, as in a search."""

    fragment: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Equals:
    """The metadata has exactly `value` under `key`."""

    key: str
    value: Any


@dataclass(frozen=True, slots=True)
class AllOf:
    parts: tuple["Filter", ...]


@dataclass(frozen=True, slots=True)
class AnyOf:
    parts: tuple["Filter", ...]


Filter = Has | Equals | AllOf | AnyOf


@dataclass(frozen=True, slots=True)
class Scope:
    """The rows that `owner` created and whose metadata passes `filter`. None does not narrow."""

    owner: str | None = None
    filter: Filter | None = None
    thread_ids: tuple[str, ...] | None = None
    """Those to which a handler has narrowed a search of threads. Only queries apply it, not `matching.admits`."""


EVERYTHING = Scope()
