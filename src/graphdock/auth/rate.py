"""A user's request rate, on this instance. Memory is held only for users seen in the last minute or so."""

import math
import time
from collections.abc import Callable

from graphdock.errors import Refused

_WINDOW = 60.0


class RequestRate:
    """Allows a minute's requests at once, and gives them back evenly over the minute."""

    def __init__(self, per_minute: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._refusal = (
            f"More than {per_minute} requests a minute. auth.limits.requests_per_minute sets this."
        )
        self._cost = _WINDOW / per_minute
        self._clock = clock
        self._paid_off_at: dict[str, float] = {}
        self._next_sweep = clock() + _WINDOW

    def spend(self, identity: str) -> None:
        now = self._clock()
        if now >= self._next_sweep:
            self._paid_off_at = {name: at for name, at in self._paid_off_at.items() if at > now}
            self._next_sweep = now + _WINDOW
        debt = max(self._paid_off_at.get(identity, now) - now, 0.0) + self._cost
        wait = debt - _WINDOW
        if wait > self._cost / 1000:  # less is rounding
            raise Refused(self._refusal, 429, {"Retry-After": str(math.ceil(wait))})
        self._paid_off_at[identity] = now + debt
