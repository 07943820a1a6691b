"""One attempt at a run, from its claim to its stored end.

The graph executes in a task of its own, which a stop cancels. The task that settles the run is never cancelled.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, aclosing, nullcontext, suppress
from functools import partial
from typing import Any, Literal

import structlog
from langgraph.errors import GraphDrained
from langgraph.runtime import RunControl

from graphdock import wire
from graphdock.auth.caller import current_caller
from graphdock.auth.quoting import unquoted
from graphdock.engine import run_config
from graphdock.engine.heartbeat import Heartbeat
from graphdock.engine.journal import Journal
from graphdock.engine.observer import Watch
from graphdock.engine.outcome import Outcome, describe, output_keys, read_state, to_ending
from graphdock.engine.pacing import paced_events
from graphdock.engine.parts import Dispatches, Emit, Parts
from graphdock.engine.resources import Resources
from graphdock.engine.resuming import Start, plan_start
from graphdock.engine.screening import Screening
from graphdock.engine.transformers import has_transformers, transformed
from graphdock.errors import DatabaseAway, DatabaseUnavailable, Unreadable
from graphdock.project.introspection import fit_context, typed_context
from graphdock.records import Cancel, Event, Result
from graphdock.storage import queue
from graphdock.storage.batcher import Batcher
from graphdock.storage.checkpoints import results
from graphdock.storage.checkpoints.ledger import Ledger
from graphdock.storage.checkpoints.saver import ThreadSaver
from graphdock.storage.progress import Progress, Receipt
from graphdock.storage.runs import UNREADABLE
from graphdock.telemetry.secrets import secrets_of
from graphdock.wire import Json

log = structlog.get_logger(__name__)

StopReason = Cancel | Literal["shutdown", "lost", "unstorable"]

STOP_GRACE_S = 5
"""How long a node may take to give way to a stop, before its run is settled without it."""

# For a node whose own write is refused, while the database takes others. Hand-overs and outages are not counted.
_PROMPT_TRIES = 10
_MOST_TRIES = 20
_LONGEST_REST_S = 60


class Attempt:
    def __init__(
        self,
        resources: Resources,
        batcher: Batcher[Progress, Receipt],
        heartbeat: Heartbeat,
        claim: queue.Claim,
    ) -> None:
        self.run = run = claim.run
        self.deadline = time.monotonic() + resources.settings.engine.run_timeout_s
        self.control = RunControl()
        self._resources = resources
        self._heartbeat = heartbeat
        self._term = heartbeat.term
        self._loop = resources.database.loop
        self._last_state = claim.thread.state
        self._waited_s = claim.waited_s
        self._stored = (Outcome("pending"), Receipt(held=False))
        self._ledger = Ledger(resources.database, claim.thread, run.run_id)
        self._live = resources.hub.open_live(run, claim.thread)
        self._journal = Journal(resources, batcher, run, self._ledger, self._live, self._heed)
        self._stop_reason: StopReason | None = None
        self._cancellable: asyncio.Task[Any] | None = None
        self._outcome: asyncio.Future[Outcome] = self._loop.create_future()
        self._settling = False
        self._reader: Callable[[Outcome], Awaitable[None]] | None = None
        """Reads the graph's state into an outcome. It outlasts the graph's task only if the grace runs out."""
        self._rest_s = 0
        self._screening = Screening(resources.guards.output, self._emit) if resources.guards.output else None
        if run.cancel:
            self.stop(run.cancel)

    def stop(self, reason: StopReason) -> None:
        # The first reason wins: a shutdown must not requeue a run that its user cancelled.
        if self._stop_reason is None and not self._settling:
            self._stop_reason = reason
            if self._cancellable:
                self._cancellable.cancel()
            self._count_down(STOP_GRACE_S)

    def _count_down(self, seconds: int) -> None:
        # A second at a time, so that a process which was frozen or blocked meanwhile has not used up the grace.
        if not seconds:
            self._conclude(self._stopped())
        elif not self._settling:
            self._loop.call_later(1, self._count_down, seconds - 1)

    async def carry_out(self) -> Receipt:
        run = self.run
        watch = Watch(self._resources.observer, run, self._waited_s)
        closing: list[Event] = []
        result: Result | None = None
        self._emit("metadata", (), wire.dumps({"run_id": run.run_id, "attempt": run.attempt}))
        executing = self._loop.create_task(self._execute(watch))
        try:
            receipt, closing, result = await self._settle(await self._outcome)
            return receipt
        finally:
            self._resources.hub.close_live(run.thread_id, self._live, closing, result)
            if not executing.done() and self._stop_reason:
                executing.cancel()
            watch.ended(*self._stored)
            self._journal.release()

    @property
    def _emit_part(self) -> Emit:
        """For whatever the graph produces, which output guards must see first."""
        return self._screening.screen.hold if self._screening else self._emit

    def _heed(self, answer: Receipt | Exception) -> None:
        if isinstance(answer, Exception):
            log.error("The run's state cannot be stored", exc_info=answer)
            self.stop("unstorable")
        elif not answer.held:
            self.stop("lost")
        elif answer.cancel:
            self.stop(answer.cancel)

    def _conclude(self, outcome: Outcome) -> None:
        if not self._outcome.done():
            self._settling = True
            self._outcome.set_result(outcome)

    def _emit(self, mode: str, namespace: tuple[str, ...], data: bytes) -> None:
        if not self._settling:
            self._live.append(mode, namespace, data)
            self._journal.event_added()

    async def _execute(self, watch: Watch) -> None:
        outcome = None
        try:
            if damage := self.run.private.get(UNREADABLE):
                raise Unreadable(damage)
            caller = watch.traced(run_config.caller_of(self.run))
            current_caller.set(caller)
            config, context = run_config.config_of(self.run, caller), run_config.context_of(self.run)
            self._cancellable = None if self._stop_reason else asyncio.current_task()
            async with self._resources.graphs.open(
                self.run.graph_id,
                access="threads.create_run",
                config=config,
                context=context,
                user=caller.user if caller.signed_in else None,
                store=self._resources.store,
            ) as graph:
                outcome = await self._execute_graph(graph, watch.named(config), context)
        except BaseException as error:
            if outcome is None:
                outcome = self._interrupted_by(error)
            elif isinstance(error, Exception):
                log.error("The graph's factory failed to clean up", exc_info=error)
        finally:
            if self._rest_s and not self._stop_reason:
                await self._rest()
            self._cancellable = None
            if not self._settling:
                self._reader = None
            self._conclude(outcome or self._stopped())

    async def _rest(self) -> None:
        log.warning("The database keeps refusing a node, which is tried again", in_seconds=self._rest_s)
        self._cancellable = asyncio.current_task()
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(self._rest_s)

    async def _execute_graph(self, shared: Any, config: Json, context: Json) -> Outcome:
        run, resources = self.run, self._resources
        saver = ThreadSaver(
            self._ledger,
            resources.serde,
            on_write=self._journal.state_added,
            secret_keys=run_config.secret_keys(run),
            hide=self._hide,
            screen=self._screening.screen.check_state if self._screening else None,
        )
        graph, parts = resources.attach(shared, saver), Parts(run.spec, self._emit_part, self._hide)
        self._reader = partial(read_state, run=run, graph=graph, config=config, parts=parts, saver=saver)
        outcome = Outcome("success")
        try:
            if self._stop_reason:
                outcome = self._stopped()
            elif run.crashes > resources.settings.engine.max_retries:
                message = f"The server stopped {run.crashes} times during this run. BG_JOB_MAX_RETRIES sets the limit."
                outcome = Outcome("error", error={"error": "RetriesExhausted", "message": message})
            elif start := await resources.database.on_loop(plan_start(run, graph, config, self._ledger)):
                if run.private["context"]:  # fail here, where no tracer records an error that quotes secrets
                    typed_context(shared.context_schema, context)
                with self._tracing():
                    await self._stream(graph, start, fit_context(shared, context), parts)
        except BaseException as error:
            outcome = self._interrupted_by(error)
            # LangGraph hands over the task that is still saving, if its own wait for that was cancelled.
            if saving := [task for task in error.args if isinstance(task, asyncio.Task)]:
                await asyncio.wait(saving)
        self._cancellable = None
        if self._screening:
            await self._screening.conclude(parts, outcome)
        if not self._settling:
            await self._read_state(outcome)
        return outcome

    async def _stream(self, graph: Any, start: Start, context: Any, parts: Parts) -> None:
        spec, config = self.run.spec, start.config
        if "dispatch" in parts.recorded:
            config = config | {"callbacks": [Dispatches(self._loop, self._emit_part)]}
        options = {
            "context": context,
            "stream_mode": parts.modes,
            "output_keys": output_keys(graph, spec.whole_state),
            "subgraphs": parts.subgraphs,
            "interrupt_before": spec.interrupt_before,
            "interrupt_after": spec.interrupt_after,
            "durability": spec.durability,
            "control": self.control,
        }
        take: Any = parts.take
        if "events" in parts.recorded:
            stream, take = paced_events(graph, start.input, config, **options), parts.take_event
        elif "blocks" in parts.recorded and has_transformers(graph):
            stream, take = transformed(graph, start.input, config, parts, self._emit_part, **options), str
        else:
            stream = graph.astream(start.input, config, **options)
        if self._screening:
            stream = self._screening.watch(stream, parts, graph, config, spec)
        async with aclosing(stream):
            async for part in stream:
                # The graph takes its next step only when the next part is asked for.
                if (take(part) == "updates" and self._may_be_replaced()) or self._journal.behind:
                    await self._journal.flush()

    def _may_be_replaced(self) -> bool:
        term, self._term = self._term, self._heartbeat.term
        return term != self._term or self._heartbeat.lapsed()

    def _tracing(self) -> AbstractContextManager[Any]:
        if not (tracer := self.run.spec.langsmith_tracer):
            return nullcontext()
        from langsmith import tracing_context

        updates = {"reference_example_id": tracer["example_id"]} if tracer.get("example_id") else None
        replica: Any = {"project_name": tracer.get("project_name"), "updates": updates}
        return tracing_context(replicas=[replica])

    async def _read_state(self, outcome: Outcome) -> None:
        read = self._reader
        while read and outcome.status != "pending" and self._stop_reason not in ("rollback", "unstorable"):
            try:
                await read(outcome)
                await results.learn(self._ledger, self._last_state)
                break
            except DatabaseUnavailable:
                await asyncio.sleep(0.5)
            except Exception as error:
                if outcome.status == "success":
                    outcome.status, outcome.error = "error", self._interrupted_by(error).error
                break

    def _interrupted_by(self, error: BaseException) -> Outcome:
        if self._stop_reason:
            if task := asyncio.current_task():
                task.uncancel()
            return self._stopped()
        if isinstance(error, GraphDrained | DatabaseAway):
            return Outcome("pending")
        if isinstance(error, DatabaseUnavailable) and (tries := self.run.refusals + 1) < _MOST_TRIES:
            if tries >= _PROMPT_TRIES:
                self._rest_s = min(1 << (tries - _PROMPT_TRIES), _LONGEST_REST_S)
            return Outcome("pending", refused=True)
        if self.run.private["context"]:
            error = unquoted(error)
        log.error("The run failed", exc_info=error)
        described = describe(error)
        return Outcome("error", error=described | {"message": self._hide(described["message"])})

    def _hide(self, text: str) -> str:
        return str(secrets_of(self.run).hide(text))

    def _stopped(self) -> Outcome:
        match self._stop_reason:
            case "interrupt" | "rollback" as action:
                return Outcome("interrupted", action)
            case "timeout":
                limit = self._resources.settings.engine.run_timeout_s
                message = f"The run took longer than {limit:g} s. BG_JOB_TIMEOUT_SECS sets the limit."
                return Outcome("timeout", "timeout", {"error": "TimeoutError", "message": message})
            case "unstorable":
                return _unstorable()
        return Outcome("pending")

    async def _settle(self, outcome: Outcome) -> tuple[Receipt, list[Event], Result | None]:
        await self._journal.close()
        await self._read_state(outcome)  # if the graph has not given way
        try:
            if self._stop_reason != "unstorable":
                return await self._store(outcome, with_state=True)
        except Exception as error:
            log.error("The run's state cannot be stored", exc_info=error)
        return await self._store(_unstorable(), with_state=False)

    async def _store(self, outcome: Outcome, with_state: bool) -> tuple[Receipt, list[Event], Result | None]:
        run, live = self.run, self._live
        ending = to_ending(outcome, run, self._ledger, self._resources.serde, self._last_state)
        if outcome.status == "pending":
            self._stored = (outcome, await self._journal.save(ending))
            return self._stored[1], [], None
        end = {
            "status": outcome.status,
            "paused": outcome.paused,
            "interrupts": outcome.output.pending_interrupts(),
        }
        closing = [live.make("error", (), wire.dumps(outcome.error))] if outcome.error else []
        closing.append(live.make("end", (), wire.dumps(end)))
        receipt = await self._journal.save(ending, closing, state=with_state and not run.spec.temporary)
        self._stored = (outcome, receipt)
        if not receipt.held or receipt.cancel == "rollback":
            return receipt, [], None
        return receipt, closing, outcome.output


def _unstorable() -> Outcome:
    message = "The run's state could not be stored. The server's log says why."
    return Outcome("error", error={"error": "StorageError", "message": message})
