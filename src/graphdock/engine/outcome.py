"""How an attempt left things, and what of that is stored."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from langgraph.channels import BinaryOperatorAggregate, EphemeralValue, LastValue, UntrackedValue
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.errors import EmptyChannelError

from graphdock.engine.parts import INTERRUPT, NOTHING, Parts
from graphdock.engine.snapshots import to_result
from graphdock.engine.waiting import get_state
from graphdock.records import Cancel, Result, Run, RunStatus, ThreadStatus
from graphdock.storage.checkpoints import results
from graphdock.storage.checkpoints.ledger import Ledger
from graphdock.storage.checkpoints.saver import ThreadSaver
from graphdock.storage.checkpoints.sweeping import DAMAGE
from graphdock.storage.progress import Ending
from graphdock.wire import Json

_SELF_CONTAINED = (LastValue, BinaryOperatorAggregate, EphemeralValue)


@dataclass(slots=True)
class Outcome:
    status: RunStatus
    """`pending` if the run goes on in a later attempt."""
    cancel: Cancel | None = None
    error: Json | None = None
    paused: bool = False
    output: Result = field(default_factory=Result)
    state: Result | None = None
    """The thread's values, unless they could not be read."""
    refused: bool = False
    """It is `pending` because the database refused a node."""

    def thread_status(self) -> ThreadStatus:
        if self.error:
            return "error"
        return "interrupted" if self.paused or self.status == "interrupted" else "idle"


def describe(error: BaseException) -> Json:
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return {"error": type(error).__name__, "message": str(error)}


def output_keys(graph: Any, whole_state: bool) -> Any:
    return graph.stream_channels_asis if whole_state else graph.output_channels


async def read_state(
    outcome: Outcome, run: Run, graph: Any, config: Json, parts: Parts, saver: ThreadSaver
) -> None:
    """Fill in the outcome's values. A plain success needs no reading: the stream has just shown them."""
    keys = output_keys(graph, run.spec.whole_state)
    plain = outcome.status == "success" and not parts.paused and INTERRUPT not in saver.written_channels
    if (
        plain
        and parts.values is not NOTHING
        and (values := _whole_state(graph, keys, parts, saver)) is not NOTHING
    ):
        outcome.output, outcome.state = Result(parts.values), Result(values)
        return
    snapshot = await get_state(graph, config)
    outcome.state = to_result(snapshot)
    values = snapshot.values
    if isinstance(keys, str):
        values = None if parts.values is NOTHING or snapshot.interrupts else parts.values
    elif isinstance(values, dict):
        values = {key: value for key, value in values.items() if key in keys}
    outcome.paused = outcome.status == "success" and bool(snapshot.next or snapshot.interrupts)
    outcome.output = Result(values, outcome.state.interrupts if outcome.paused else {})


def _whole_state(graph: Any, keys: Any, parts: Parts, saver: ThreadSaver) -> Any:
    """The output with the keys that the output schema hides, if the last checkpoint is enough to tell them."""
    every = graph.stream_channels_asis
    if isinstance(keys, str) or isinstance(every, str):
        return parts.values if keys == every else NOTHING
    values = dict(parts.values)
    stored = saver.newest[""]["channel_values"] if saver.newest else None
    for key in every:
        channel = graph.channels.get(key)
        if isinstance(channel, UntrackedValue):
            values.pop(key, None)
        elif key not in keys:
            if stored is None or type(channel) not in _SELF_CONTAINED:
                return NOTHING
            with suppress(EmptyChannelError):
                values[key] = (channel.from_checkpoint(stored[key]) if key in stored else channel).get()
    return parts.values if values.keys() == parts.values.keys() else values


def to_ending(
    outcome: Outcome, run: Run, ledger: Ledger, serde: SerializerProtocol, last_state: bytes | None
) -> Ending:
    ending = Ending(outcome.status, outcome.cancel, outcome.thread_status(), refused=outcome.refused)
    if outcome.status == "pending":
        return ending
    short: Any = "cancelled" if outcome.status == "interrupted" else "paused" if outcome.paused else None
    output = outcome.output = replace(outcome.output, error=outcome.error, ending=short)
    ending.output = results.pack(ledger, serde, output, share=not run.spec.temporary)
    if outcome.error and outcome.error["error"] == "UnknownInterruptError":
        ending.thread_status = None  # a refused `strict_resume` leaves the thread as it was
    elif (state := outcome.state) and not run.spec.temporary:
        same = state.values is output.values and state.interrupts == output.interrupts
        ending.state = (
            ending.output if same else results.pack(ledger, serde, replace(state, error=outcome.error))
        )
        ending.scalars = results.scalars(ledger, state.values)
    elif not run.spec.temporary:
        with suppress(*DAMAGE):  # damage must not keep the run from ending
            ending.state = results.with_error(ledger, last_state or ending.output, outcome.error)
    return ending
