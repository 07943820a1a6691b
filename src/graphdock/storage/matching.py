"""Filters on rows and their JSON: as SQL for a search, and in Python for rows already in hand.

Containment is PostgreSQL's `@>`. Keys and values are always bound, never written into the SQL.
"""

from collections.abc import Mapping
from typing import Any

from graphdock import wire
from graphdock.auth.scope import AllOf, AnyOf, Equals, Filter, Has, Scope
from graphdock.records import Page
from graphdock.storage.database import Dialect


def contains(whole: Any, part: Any) -> bool:
    if isinstance(part, Mapping):
        return isinstance(whole, dict) and all(k in whole and contains(whole[k], v) for k, v in part.items())
    if isinstance(part, list | tuple):
        return isinstance(whole, list) and all(any(contains(w, p) for w in whole) for p in part)
    return bool(whole == part) and isinstance(whole, bool) == isinstance(part, bool)


def equal(document: Mapping[str, Any], key: str, value: Any) -> bool:
    return key in document and document[key] == value and contains(document[key], value)


def admits(scope: Scope, owner: str | None, metadata: Mapping[str, Any]) -> bool:
    if scope.owner is not None and owner != scope.owner:
        return False
    return scope.filter is None or _passes(scope.filter, metadata)


def _passes(condition: Filter, metadata: Mapping[str, Any]) -> bool:
    match condition:
        case Has(fragment):
            return contains(metadata, fragment)
        case Equals(key, value):
            return equal(metadata, key, value)
        case AllOf(parts):
            return all(_passes(part, metadata) for part in parts)
        case AnyOf(parts):
            return any(_passes(part, metadata) for part in parts)


def json_text(value: Any) -> str:
    """What a JSON column takes."""
    return wire.dumps(value).decode()


class Where:
    """Collects the conditions of a query and the arguments that they bind."""

    def __init__(self, dialect: Dialect, table: str = "") -> None:
        self.args: list[Any] = []
        self._dialect = dialect
        self._prefix = f"{table}." if table else ""
        self._conditions: list[str] = []

    def __str__(self) -> str:
        return " AND ".join(self._conditions) or "TRUE"

    def bind(self, value: Any) -> str:
        self.args.append(value)
        return f"${len(self.args)}"

    def add(self, condition: str, *values: Any) -> "Where":
        """Each `{}` in `condition` stands for the next of `values`."""
        self._conditions.append(condition.format(*map(self.bind, values)) if values else condition)
        return self

    def equals(self, **columns: Any) -> "Where":
        """Columns given as None do not narrow."""
        for column, value in columns.items():
            if value is not None:
                self.add(f"{self._prefix}{column} = {{}}", value)
        return self

    def has(self, fragment: Mapping[str, Any] | None, column: str = "metadata") -> "Where":
        return self.add(self._sql(Has(fragment), self._prefix + column)) if fragment else self

    def scope(self, scope: Scope, *, or_ownerless: bool = False) -> "Where":
        if scope.owner is not None:
            owner = f"{self._prefix}owner"
            self.add(
                f"({owner} = {{}} OR {owner} IS NULL)" if or_ownerless else f"{owner} = {{}}", scope.owner
            )
        if scope.thread_ids is not None:
            self.add(f"{self._prefix}thread_id = ANY({{}})", list(scope.thread_ids))
        return self.add(self._sql(scope.filter, f"{self._prefix}metadata")) if scope.filter else self

    def page(self, page: Page, tiebreak: str) -> str:
        """The end of the query. `page.sort_by` must be a column name that no client wrote freely."""
        direction = "DESC" if page.descending else "ASC"
        order = f"{self._prefix}{page.sort_by} {direction}, {self._prefix}{tiebreak} {direction}"
        return f"ORDER BY {order} LIMIT {self.bind(page.limit)} OFFSET {self.bind(page.offset)}"

    def _sql(self, condition: Filter, column: str) -> str:
        postgres = self._dialect == "postgres"
        match condition:
            case Has(fragment) if postgres:
                return f"{column} @> {self.bind(json_text(fragment))}::jsonb"
            case Has(fragment):
                return " AND ".join(self._sqlite_has(column, *item) for item in fragment.items()) or "TRUE"
            case Equals(key, value) if not isinstance(value, dict | list | tuple):
                return self._sql(Has({key: value}), column)
            case Equals(key, value) if postgres:
                return f"{column} -> {self.bind(key)}::text = {self.bind(json_text(value))}::jsonb"
            case Equals(key, value):
                return f"json_is({column}, {self.bind(key)}, {self.bind(json_text(value))})"
            case AllOf(parts):
                return f"({' AND '.join(self._sql(part, column) for part in parts) or 'TRUE'})"
            case AnyOf(parts):
                return f"({' OR '.join(self._sql(part, column) for part in parts) or 'FALSE'})"

    def _sqlite_has(self, column: str, key: str, value: Any) -> str:
        # Text and small integers are matched inside SQLite; `json_has` calls back into Python for each row.
        quick = (type(value) is str and "\0" not in value) or (type(value) is int and abs(value) < 2**53)
        if not quick or len(self.args) > 40:
            return f"json_has({column}, {self.bind(json_text({key: value}))})"
        kinds = "'text'" if type(value) is str else "'integer', 'real'"
        entry = f"e.key = {self.bind(key)} AND e.atom = {self.bind(value)} AND e.type IN ({kinds})"
        return f"EXISTS (SELECT 1 FROM json_each({column}) e WHERE {entry})"
