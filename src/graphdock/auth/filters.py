"""From an `@auth.on` handler's dict to a `Filter`. What is not understood is an error, never skipped."""

from collections.abc import Mapping
from typing import Any

from graphdock import wire
from graphdock.auth.scope import AllOf, AnyOf, Equals, Filter, Has

NOTHING = AnyOf(())


class BadFilter(ValueError):
    """A handler's filter has a shape or an operator that does not exist."""


def parse_filter(answer: Mapping[str, Any]) -> Filter | None:
    """None when the dict narrows nothing."""
    return _all_of(wire.plain(answer)) if answer else None


def _all_of(terms: Any) -> Filter:
    if not isinstance(terms, dict) or not terms:
        raise BadFilter("each item of $or and $and must be a filter with at least one key")
    parts = [part for key, value in terms.items() for part in _term(key, value)]
    return parts[0] if len(parts) == 1 else AllOf(tuple(parts))


def _term(key: str, value: Any) -> list[Filter]:
    if key in ("$or", "$and"):
        if not isinstance(value, list):
            raise BadFilter(f"{key} takes a list of filters")
        parts = tuple(_all_of(item) for item in value)
        # A list is empty when it was built from, say, the teams of a user who has none.
        return [AllOf(parts) if key == "$and" and parts else AnyOf(parts)]
    if key.startswith("$"):
        raise BadFilter(f"{key} cannot join filters; $or and $and can")
    if isinstance(value, dict) and any(name.startswith("$") for name in value):
        return [_comparison(key, operator, operand) for operator, operand in value.items()]
    return [Equals(key, value)]


def _comparison(key: str, operator: str, operand: Any) -> Filter:
    if operator == "$eq":
        return Equals(key, operand)
    if operator == "$contains":
        items = operand if isinstance(operand, list) else [operand]
        return Has({key: items}) if items else NOTHING
    raise BadFilter(f"{operator} on {key!r} is not an operator; $eq and $contains are")
