"""One request's dealings with its thread: what the thread holds, and the run that the request becomes."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from typing import Any

from graphdock import wire
from graphdock.errors import NotFound, Refused
from graphdock.operations.requests import RunRequest, StateEdit, ThreadCreate
from graphdock.project.guards.checks import GuardRejected
from graphdock.protocols.agui import turn
from graphdock.protocols.agui.agents import assistant_of
from graphdock.protocols.agui.contract import Contract
from graphdock.protocols.agui.echoes import Echoes
from graphdock.protocols.agui.interrupts import (
    answers_of,
    breakpoint_interrupt,
    is_breakpoint,
    is_cancellation,
)
from graphdock.protocols.agui.messages import stored_messages
from graphdock.protocols.agui.request import ChatRequest
from graphdock.protocols.agui.translator import STREAM_MODES
from graphdock.records import UNFINISHED, Run, Thread
from graphdock.web.call import Call, validated
from graphdock.wire import Json

_STOPPING_S = 2
_HISTORY_PAGE = 8
_RETRIED_RUNS = 20
_DIGEST = "agui_request"


@dataclass(slots=True)
class Conversation:
    call: Call
    request: ChatRequest
    assistant_id: str
    contract: Contract
    thread: Thread | None = None
    values: Any = None
    interrupts: list[Json] = field(default_factory=list)

    @classmethod
    async def open(cls, call: Call, agent: str | None, request: ChatRequest) -> "Conversation":
        validated(ThreadCreate.model_validate, {"thread_id": request.thread_id})
        assistant = await assistant_of(call, agent)
        async with call.ops.assistants.graph_of(call.caller, assistant) as graph:
            conversation = cls(call, request, assistant.assistant_id, Contract.of(graph))
        await conversation.refresh()
        return conversation

    async def refresh(self) -> None:
        call = self.call
        try:
            self.thread = await call.ops.threads.get(call.caller, self.request.thread_id)
        except NotFound:
            return
        result = await call.ops.threads.values(self.thread)
        self.values, self.interrupts = wire.plain(result.values), wire.plain(result.pending_interrupts())
        if self.thread.status == "interrupted" and not self.interrupts:
            self.interrupts = await self.breakpoints()

    async def breakpoints(self) -> list[Json]:
        """The pause of a thread that stands between two steps, unless a cancel left it there."""
        call, thread_id = self.call, self.request.thread_id
        state = await call.ops.states.get(call.caller, thread_id)
        if not state["next"]:
            return []
        if state["metadata"].get("source") != "update" and (run_id := state["metadata"].get("run_id")):
            with suppress(NotFound):
                if (await call.ops.runs.get(call.caller, thread_id, run_id)).status != "success":
                    return []
        return [breakpoint_interrupt(state["checkpoint_id"], state["next"])]

    async def take_turn(self) -> Run | None:
        """The run that the request starts. None if there is nothing to execute."""
        await self._let_a_stopped_run_end()
        request, values = self.request, self.values if isinstance(self.values, dict) else {}
        stored = stored_messages(values)
        if earlier := await self._earlier_try(stored):
            if earlier.status in UNFINISHED:
                return earlier
            await self.refresh()
            return None
        if (answers := answers_of(request, self.interrupts)) is not None:
            return await self._resume(answers)
        if self.interrupts and self.thread and self.thread.status == "interrupted":
            return None

        frontend = turn.frontend_input(request, values, self.contract)
        if not self.contract.takes("messages"):
            return await self._start(input=turn.state_input(request, values, self.contract) | frontend)
        request = await self._without_echoes(values, stored)
        changed = turn.state_input(request, values, self.contract)
        if point := turn.rewind_point(request, stored):
            return await self._rewind(request, point, changed, stored)
        messages = turn.unstored_messages(request, stored)
        if (
            stored
            and not (messages or changed)
            and (not request.messages or turn.misses_the_answer(request, stored))
        ):
            return None
        changed |= frontend
        try:
            return await self._start(input=changed | {"messages": turn.message_input(messages, stored)})
        except GuardRejected:
            # A client keeps a message that was rejected, and sends it again before every later one.
            if (latest := turn.without_unanswered(messages)) == messages:
                raise
            return await self._start(input=changed | {"messages": turn.message_input(latest, stored)})

    async def _let_a_stopped_run_end(self) -> None:
        """The message after a stop can overtake the cancel. A run that goes on is queued behind instead."""
        if self.thread and self.thread.active:
            events = self.call.ops.runs.thread_events(self.thread, self.thread.logged)
            with suppress(TimeoutError, NotFound):
                async with asyncio.timeout(_STOPPING_S), aclosing(events):
                    async for batch in events:
                        if any(event.mode == "end" for event in batch):
                            break
            await self.refresh()

    async def _earlier_try(self, stored: list[Json]) -> Run | None:
        """The run of this same request, if it did not fail. Sought only where a retry would pass for new input."""
        call, request = self.call, self.request
        is_resume = request.resume or "command" in request.forwarded
        if self.thread and (self.thread.active or is_resume or turn.rewind_point(request, stored)):
            digest, limit = request.digest(), min(_RETRIED_RUNS, call.settings.limits.page)
            with suppress(NotFound, Refused):  # a caller may be allowed to start runs but not to list them
                for run in await call.ops.runs.of_thread(call.caller, request.thread_id, limit=limit):
                    if run.metadata.get(_DIGEST) == digest and run.owner == call.caller.user.identity:
                        is_going = run.status in UNFINISHED and not run.cancel
                        return run if is_going or run.status == "success" else None
        return None

    async def _without_echoes(self, values: Json, stored: list[Json]) -> ChatRequest:
        echoes = Echoes(self.request, values, stored, self.contract)
        if echoes.undecided:
            async with aclosing(self._history()) as states:
                async for state in states:
                    echoes.compare(state)
                    if not echoes.undecided:
                        break
        return echoes.removed()

    async def _resume(self, answers: Json) -> Run | None:
        interrupt_id, answer = next(iter(answers.items()))
        if not is_breakpoint(interrupt_id):
            return await self._start(command={"resume": answers}, multitask_strategy="reject")
        if not is_cancellation(answer):
            return await self._start(multitask_strategy="reject")
        await self.call.ops.states.update(
            self.call.caller, self.request.thread_id, StateEdit(as_node="__end__")
        )
        await self.refresh()
        return None

    async def _rewind(self, request: ChatRequest, point: str, changed: Json, stored: list[Json]) -> Run:
        fork, after = await self._arrival_of(point)
        if fork:
            changed = turn.state_input_at(fork) | changed
            values, removals = wire.plain(fork["values"]), []
            before = stored_messages(values)
        else:  # the thread's history was pruned, or began with this message in place
            values, cut = self.values, [message["id"] for message in stored].index(point)
            before = stored[:cut]
            removals = [
                {"type": "remove", "id": message["id"], "content": ""} for message in stored[cut + 1 :]
            ]
        messages = turn.message_input(
            turn.replayed_messages(request, point, before, after or stored, stored), before
        )
        frontend = turn.frontend_input(request, values, self.contract)
        return await self._start(
            input=changed | frontend | {"messages": removals + messages},
            checkpoint_id=fork and fork["checkpoint_id"],
        )

    async def _arrival_of(self, message_id: str) -> tuple[Json | None, list[Json]]:
        """The newest ancestor of the thread's state that lacks the message, and the messages of the next one.

        Other branches do not count.
        """
        wanted = None
        after: list[Json] = []
        async with aclosing(self._history()) as states:
            async for state in states:
                if wanted in (None, state["checkpoint_id"]):
                    messages = stored_messages(wire.plain(state["values"]))
                    if all(message["id"] != message_id for message in messages):
                        return state, after
                    if (wanted := state["parent_checkpoint_id"]) is None:
                        break
                    after = messages
        return None, []

    async def _history(self) -> AsyncGenerator[Json, None]:
        """The states of all branches, newest first."""
        call, before = self.call, None
        limit = min(_HISTORY_PAGE, call.settings.limits.page)
        while page := await call.ops.states.history(
            call.caller, self.request.thread_id, limit=limit, before=before
        ):
            for state in page:
                yield state
            before = page[-1]["checkpoint_id"]

    async def _start(self, **fields: Any) -> Run:
        fields |= {
            "assistant_id": self.assistant_id,
            "metadata": {"agui_run_id": self.request.run_id, _DIGEST: self.request.digest()},
            "stream_subgraphs": True,
            "if_not_exists": "create",
        }
        if turn.overwrites(fields.get("input") or {}):
            fields["multitask_strategy"] = "reject"  # in its turn, it would drop what the run before it added
        request = validated(RunRequest.model_validate, fields)
        return await self.call.ops.runs.create(
            self.call.caller, self.request.thread_id, request, modes=STREAM_MODES, whole_state=True
        )
