"""Where an attempt meets its output guards. Without any, none of this runs."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Any

from langgraph.errors import GraphDrained
from langgraph.types import StateSnapshot

from graphdock.engine.outcome import Outcome, describe
from graphdock.engine.parts import INTERRUPT, NOTHING, Emit, Parts
from graphdock.errors import GraphdockError
from graphdock.project.guards.checks import Check
from graphdock.project.guards.screen import Screen
from graphdock.records import RunSpec
from graphdock.wire import Json


class Screening:
    def __init__(self, checks: Sequence[Check], emit: Emit) -> None:
        self.screen = Screen(checks, emit)
        self._released: Any = NOTHING
        self._bare_output: str | None = None

    async def watch(
        self, stream: AsyncGenerator[Any, None], parts: Parts, graph: Any, config: Json, spec: RunSpec
    ) -> AsyncGenerator[Any, None]:
        """`stream`, whose parts the caller gives to `parts`. The graph takes no step past a rejected text."""
        async with aclosing(stream):
            await self._begin(graph, config, spec)
            try:
                async for part in stream:
                    yield part
                    # The root's values end a step, unless they report an interrupt: others may still speak.
                    if parts.values is not self._released and not _is_interrupted(parts.values):
                        await self._release(parts)
            except GraphDrained:
                await self._release(parts)
                raise
        await self._release(parts)

    async def _begin(self, graph: Any, config: Json, spec: RunSpec) -> None:
        """Neither what the thread holds nor what the client sent is this run's output."""
        outputs = graph.output_channels
        answers = [outputs] if isinstance(outputs, str) else () if "messages" in graph.channels else outputs
        self._bare_output = outputs if isinstance(outputs, str) else None
        snapshot = await graph.aget_state(config, subgraphs=True)
        self.screen.begin(answers, [spec.input, spec.command, _contents(snapshot)])

    async def _release(self, parts: Parts) -> None:
        values = self._released = parts.values
        if values is NOTHING:
            values = {}
        elif self._bare_output and not _is_interrupted(values):
            values = {self._bare_output: values}
        await self.screen.release(values.items())

    async def conclude(self, parts: Parts, outcome: Outcome) -> None:
        """Leave nothing unchecked in the outcome of a run that stopped early."""
        if outcome.status != "success":
            parts.values = NOTHING
        rejection = self.screen.failure and describe(self.screen.failure)
        if outcome.status == "error" and outcome.error and outcome.error != rejection:
            try:
                await self.screen.check_error(outcome.error["message"])
            except GraphdockError:
                outcome.error |= {"message": "A guard withheld this error's text. The server's log has it."}


def _is_interrupted(values: Any) -> bool:
    return isinstance(values, dict) and INTERRUPT in values


def _contents(snapshot: StateSnapshot) -> list[Any]:
    inner = [_contents(task.state) for task in snapshot.tasks if isinstance(task.state, StateSnapshot)]
    return [snapshot.values, snapshot.interrupts, inner]
