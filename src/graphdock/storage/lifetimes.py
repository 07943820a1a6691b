"""Times to live, which users give in minutes."""

from graphdock.errors import Invalid
from graphdock.records import SECOND

LONGEST_MINUTES = 10**9


def lifetime(minutes: float) -> int:
    """In microseconds."""
    if (
        isinstance(minutes, bool)
        or not isinstance(minutes, int | float)
        or not 0 < minutes <= LONGEST_MINUTES
    ):
        raise Invalid(f"ttl: it must be a number of minutes, above 0 and at most {LONGEST_MINUTES}.")
    return max(1, round(minutes * 60 * SECOND))
