"""Makes one PostgreSQL statement of several, because asyncpg cannot pipeline them."""

import re
from collections.abc import Sequence
from functools import lru_cache

Typed = tuple[str, tuple[str, ...]]
"""A statement, and the types of its parameters."""

_INSERT = re.compile(r"(INSERT INTO .*?) VALUES \((.*?)\)( ON CONFLICT .*)?")
_UPDATE = re.compile(r"(UPDATE .*) WHERE (\w+) = \$1")


@lru_cache(maxsize=256)
def pair(first: str, first_args: int, second: str) -> str:
    """One row, with the rows of each query as an array of records."""
    second = re.sub(r"\$(\d+)", lambda match: f"${int(match[1]) + first_args}", second)
    return f"SELECT ARRAY(SELECT q FROM ({first}) q), ARRAY(SELECT q FROM ({second}) q)"


@lru_cache(maxsize=256)
def fuse(statements: Sequence[Typed]) -> str:
    """Each parameter becomes an array with a value for every row, and each statement a part of one `WITH`."""
    parts, first = [], 1
    for number, (sql, types) in enumerate(statements):
        parts.append(f"s{number} AS ({_over_arrays(sql, types, first)})")
        first += len(types)
    return f"WITH {', '.join(parts)} SELECT"


def _over_arrays(sql: str, types: Sequence[str], first: int) -> str:
    arrays = ", ".join(f"${number}::{name}[]" for number, name in enumerate(types, first))
    given = f"unnest({arrays}) AS given({', '.join(f'p{n + 1}' for n in range(len(types)))})"
    if match := _INSERT.fullmatch(sql):
        head, values, tail = match.groups("")
        return f"{head} SELECT {_by_column(values)} FROM {given}{tail}"
    if match := _UPDATE.fullmatch(sql):
        head, key = match.groups()
        # The second condition keeps a plan that was made for a small table from reading all of it.
        return f"{_by_column(head)} FROM {given} WHERE {key} = given.p1 AND {key} = ANY(${first})"
    raise ValueError(f"This statement cannot be fused: {sql}")


def _by_column(sql: str) -> str:
    return re.sub(r"\$(\d+)", r"given.p\1", sql)
