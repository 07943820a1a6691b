"""Filters on a store item's value.

Python has the last word, because a value may be encrypted or hold what a JSON column cannot. SQL only rules
items out beforehand, by the short scalars that are stored beside each value.
"""

import operator
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from graphdock import wire
from graphdock.auth.namespaces import label_of
from graphdock.errors import Invalid
from graphdock.storage.checkpoints.results import is_scalar
from graphdock.storage.database import Connection
from graphdock.storage.matching import Where, json_text
from graphdock.wire import Json

_ORDERS = {
    "$gt": (">", operator.gt),
    "$gte": (">=", operator.ge),
    "$lt": ("<", operator.lt),
    "$lte": ("<=", operator.le),
}
_OPERATORS = ("$eq", "$ne", *_ORDERS)
_MOST_IN_SQL = 8


class _Test(NamedTuple):
    path: tuple[str, ...]
    operator: str
    operand: Any

    def passes(self, value: Any) -> bool:
        for key in self.path:
            if not isinstance(value, dict):
                return False
            value = value.get(key)
        if self.operator == "object":
            return isinstance(value, dict)
        if self.operator in _ORDERS:
            comparable = _is_number(value) if _is_number(self.operand) else type(value) is str
            return comparable and bool(_ORDERS[self.operator][1](value, self.operand))
        return _same(value, self.operand) == (self.operator == "$eq")


class ValueFilter:
    def __init__(self, conditions: Mapping[str, Any] | None) -> None:
        given = wire.plain(conditions) if conditions else {}
        if not isinstance(given, dict):
            raise Invalid("filter: it must be an object.")
        if combinators := given.keys() & {"$and", "$or", "$not", *_OPERATORS}:
            raise Invalid(f"filter: {min(combinators)} cannot stand at the top. Each key names a field.")
        self._tests = [test for key, wanted in given.items() for test in _tests((key,), wanted)]

    def __bool__(self) -> bool:
        return bool(self._tests)

    def passes(self, value: Json) -> bool:
        return all(test.passes(value) for test in self._tests)

    def narrow(self, where: Where, connection: Connection) -> None:
        """Add conditions on the table `s` that every passing item meets."""
        if connection.blobs.cipher:
            return
        for path, name, operand in self._tests[:_MOST_IN_SQL]:
            key = _scalar_key(path)
            if operand is None or not is_scalar(key, operand):
                continue
            if name == "$eq":
                where.has({key: operand}, "scalars")
            elif name in _ORDERS and _is_number(operand):
                _narrow_by_order(where, connection, key, _ORDERS[name][0], operand)


def scalars(value: Json) -> str:
    """What the column `scalars` holds for a value that is plain JSON."""
    return json_text(dict(_scalars((), value)))


def _scalars(path: tuple[str, ...], value: Json) -> Iterator[tuple[str, Any]]:
    for key, item in value.items():
        if type(item) is dict:
            yield from _scalars((*path, key), item)
        elif _is_number(item) or is_scalar("", item):
            yield _scalar_key((*path, key)), item


def _scalar_key(path: tuple[str, ...]) -> str:
    return ".".join(map(label_of, path))


def _narrow_by_order(where: Where, connection: Connection, key: str, sign: str, bound: float) -> None:
    if connection.dialect == "postgres":
        where.add(f"s.scalars -> {{}}::text {sign} {{}}::jsonb", key, json_text(bound))
    else:
        entry = f"e.key = {{}} AND e.atom {sign} {{}}"
        where.add(f"EXISTS (SELECT 1 FROM json_each(s.scalars) e WHERE {entry})", key, bound)


def _tests(path: tuple[str, ...], wanted: Any) -> Iterator[_Test]:
    if not isinstance(wanted, dict):
        yield _Test(path, "$eq", wanted)
    elif not any(key.startswith("$") for key in wanted):
        yield _Test(path, "object", None)
        for key, inner in wanted.items():
            yield from _tests((*path, key), inner)
    else:
        field = ".".join(("filter", *path))
        for name, operand in wanted.items():
            if name not in _OPERATORS:
                raise Invalid(f"{field}: {name!r} is not an operator. These are: {', '.join(_OPERATORS)}.")
            if name in _ORDERS and not (_is_number(operand) or type(operand) is str):
                raise Invalid(f"{field}: {name} compares with a number or a text.")
            yield _Test(path, name, operand)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _same(one: Any, other: Any) -> bool:
    """Equality in JSON, where `true` is not `1`."""
    if one != other:
        return False
    if type(one) is dict:
        return all(_same(item, other[key]) for key, item in one.items())
    if type(one) is list:
        return all(map(_same, one, other))
    return (type(one) is bool) == (type(other) is bool)
