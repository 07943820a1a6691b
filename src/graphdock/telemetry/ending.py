"""How an attempt at a run ended, as logs, traces and metrics tell it."""

from typing import Any, Literal, NamedTuple

from graphdock.wire import Json

FINAL = ("success", "paused", "error", "timeout", "interrupted")
"""The statuses that end the run itself."""

Status = Literal["success", "paused", "error", "timeout", "interrupted", "handed_over", "lost"]


class End(NamedTuple):
    status: Status
    seconds: float
    error: Json | None = None
    output: Any = None
    first_token_s: float | None = None
    input_tokens: int = 0
    output_tokens: int = 0
