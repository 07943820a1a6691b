"""A request's headers, in the one form that suits handlers written for Aegra and for LangChain's server."""

import fnmatch
import re
from collections.abc import Iterable, Sequence
from typing import Any

from graphdock.auth.reserved import is_reserved

RawHeaders = Iterable[tuple[bytes, bytes]]

# They carry credentials for the server itself, so no pattern copies them.
_NEVER_COPIED = frozenset({"x-api-key", "x-tenant-id", "x-service-key"})


class Headers(dict[Any, Any]):
    """Lower-case `str` names and values. A lookup takes any case; a `bytes` name gets a `bytes` value."""

    def __init__(self, raw: RawHeaders = ()) -> None:
        found: dict[str, str] = {}
        for raw_name, raw_value in raw:
            name, value = raw_name.decode("latin-1").lower(), raw_value.decode("latin-1")
            if name in found:
                value = found[name] + ("; " if name == "cookie" else ", ") + value
            found[name] = value
        super().__init__(found)

    def __missing__(self, name: Any) -> Any:
        value = self.get(name)
        if value is None:
            raise KeyError(name)
        return value

    def __contains__(self, name: object) -> bool:
        return self.get(name) is not None

    def get(self, name: Any, default: Any = None) -> Any:
        if isinstance(name, bytes):
            value = super().get(name.decode("latin-1").lower())
            return default if value is None else value.encode("latin-1")
        return super().get(name.lower(), default) if isinstance(name, str) else default

    def __repr__(self) -> str:
        return f"<headers {', '.join(self)}>"

    def bearer_token(self) -> str | None:
        scheme, _, token = self.get("authorization", "").partition(" ")
        return (token.strip() or None) if scheme.lower() == "bearer" else None


class HeaderPatterns:
    """The headers that an `includes` and `excludes` setting selects. `excludes` wins."""

    def __init__(self, includes: Sequence[str], excludes: Sequence[str]) -> None:
        self._includes, self._excludes = _any_of(includes), _any_of(excludes)

    def select(self, headers: Headers) -> dict[str, str]:
        return {
            name: value
            for name, value in headers.items()
            if self._includes.match(name)
            and not (self._excludes.match(name) or name in _NEVER_COPIED or is_reserved(name))
        }


def _any_of(patterns: Sequence[str]) -> re.Pattern[str]:
    return re.compile("|".join(fnmatch.translate(pattern.lower()) for pattern in patterns) or "(?!)")
