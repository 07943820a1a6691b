"""One entry of a thread's log."""

from typing import NamedTuple

EPOCH = 1 << 28
"""A position is `epoch * EPOCH + n`. Each claim of a run and each state update starts an epoch."""


class Event(NamedTuple):
    """A part of a run's stream, encoded once.

    `mode` is one of LangGraph's stream modes, with its payload as `data` (`messages` is
    `[message, metadata]`; a run's last `values` has `__interrupt__` if it paused), or one of ours:

    - `metadata`: `{run_id, attempt}`, first in each attempt.
    - `dispatch`: `{name, data}` from `dispatch_custom_event`.
    - `error`: `{error, message}`, just before the `end` of a failed run.
    - `end`: `{status, paused, interrupts}`, last in each run. `status` is the run's, `paused` is true at an
      interrupt or a breakpoint, and `interrupts` is `[{id, value}]`.
    - `state_update`: `{state}`, after a state update. Its `run_id` is empty.
    """

    position: int
    run_id: str
    mode: str
    namespace: tuple[str, ...]
    data: bytes


def room(data: bytes) -> int:
    """How many positions an event takes, so that a protocol can number the several events it becomes."""
    return min(64 + len(data) // 16, 4096)
