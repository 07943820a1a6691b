"""The failures. A message names the thing, the fault and the fix, and is safe to show to a caller."""

from collections.abc import Mapping


class GraphdockError(Exception):
    """A failure that graphdock expects and can explain."""


class ConfigError(GraphdockError):
    """The server cannot start as it is set up."""


class BadRequest(GraphdockError):
    """The request is well formed, but cannot be carried out as it stands."""


class Invalid(GraphdockError):
    """A field of the request has a value that is not allowed."""


class TooLarge(GraphdockError):
    """The request is past a stated size limit."""


class NotFound(GraphdockError):
    """The resource does not exist, or the caller may not know that it does."""

    def __init__(self, kind: str, name: object) -> None:
        super().__init__(f"{kind} {name!r} not found.")


class Conflict(GraphdockError):
    """The resource's present state rules the request out."""


class Refused(GraphdockError):
    """The caller is not let in (401), may not do this (403), or must slow down (429)."""

    def __init__(self, message: str, status: int = 403, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = dict(headers or {})


class Unsupported(GraphdockError):
    """The feature needs an extra that is not installed."""


class Unavailable(GraphdockError):
    """Something that the server depends on is failing. The same request may succeed later."""


class DatabaseUnavailable(Unavailable):
    """The database is away or has no room. A run that meets this is tried again."""


class DatabaseAway(DatabaseUnavailable):
    """An outage, as opposed to a refusal. No run is to blame, so it counts against none."""


class Unreadable(GraphdockError):
    """Stored data cannot be loaded. It is left as it is."""
