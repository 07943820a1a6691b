"""Keeps an instance's attempts in step with the queue: starts them, passes on stops, and recovers lost runs."""

import asyncio
import contextvars
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import structlog

from graphdock.auth.caller import Caller, User
from graphdock.engine.attempt import STOP_GRACE_S, Attempt
from graphdock.engine.heartbeat import Heartbeat
from graphdock.engine.resources import Resources
from graphdock.engine.run_config import private_of
from graphdock.errors import DatabaseUnavailable
from graphdock.events.wakeups import QUEUE
from graphdock.records import SECOND, Run
from graphdock.storage import admission, progress, queue
from graphdock.storage.admission import Admitted, NewRun
from graphdock.storage.batcher import Batcher
from graphdock.storage.runs import UNREADABLE

log = structlog.get_logger(__name__)

_CLAIM_AT_ONCE = 100
_FINISH_S = 5
"""How long a draining instance lets runs go on to their end, before it stops them between steps."""
_STRAY_S = 5
# With no broker, a worker that has lately found runs in the queue looks again soon.
_EAGER_POLL_S = 0.05
_EAGER_FOR_S = 60


class Dispatcher:
    def __init__(self, resources: Resources, heartbeat: Heartbeat) -> None:
        self.draining = False
        self.webhook_owed = asyncio.Event()
        """Set when an attempt ends whose run has a webhook."""
        self._resources = resources
        self._database = resources.database
        self._heartbeat = heartbeat
        self._limits = limits = resources.settings.engine
        self._slots = 0 if resources.settings.role == "api" else limits.max_runs
        self._claimant = queue.Claimant(
            instance_id=resources.instance_id,
            graph_ids=list(resources.graphs.ids),
            timeout=int(limits.run_timeout_s * SECOND),
            last_try=limits.max_retries or -1,
        )
        self._admissions: Batcher[NewRun, Admitted] = Batcher(self._database, admission.admit)
        self._saves: Batcher[progress.Progress, progress.Receipt] = Batcher(
            self._database, progress.save_if_held
        )
        self._attempts: dict[tuple[str, int], tuple[Attempt, asyncio.Task[None]]] = {}
        self._reserved = 0
        self._starved = False
        self._eager_until = 0.0
        self._unknown_since: dict[tuple[str, int], float] = {}
        self._woken = asyncio.Event()

    @property
    def executing(self) -> int:
        return len(self._attempts)

    def wake(self) -> None:
        self._woken.set()

    def announce(self) -> None:
        """The queue has changed in a way that any instance may have to act on."""
        self.wake()
        self._resources.wakeups.send(QUEUE)

    async def submit(self, new: NewRun) -> Run:
        """Store a run, and start it at once if this instance has room and nothing is ahead of it."""
        # Runs that have waited for a slot come first.
        if self._free_slots() > 0 and not self._starved:
            new.claimant = self._claimant
            self._reserved += 1
        admitted = self._admissions.submit(new)
        # A callback, so that the run starts even if its caller has gone.
        admitted.add_done_callback(partial(self._on_admitted, new))
        return (await asyncio.shield(admitted)).run

    async def submit_all(self, batch: Sequence[NewRun]) -> list[Run]:
        """Store all of the runs or none, for any instance to claim."""
        admitted = await self._database.write(partial(admission.admit_all, batch=batch), bulk=True)
        self.announce()
        for each in admitted:
            if each.displaced:
                self._resources.hub.announce(each.run.thread_id)
        return [each.run for each in admitted]

    def _on_admitted(self, new: NewRun, admitted: asyncio.Future[Admitted]) -> None:
        self._reserved -= new.claimant is not None
        if admitted.exception():
            return
        run, thread, displaced = admitted.result()
        if displaced:
            self._resources.hub.announce(run.thread_id)
        if run.attempt:
            self._start(queue.Claim(run, thread))
        elif displaced or thread.active == 1:
            self.announce()

    def _free_slots(self) -> int:
        return 0 if self.draining else self._slots - len(self._attempts) - self._reserved

    def _start(self, claim: queue.Claim) -> None:
        if UNREADABLE in (run := claim.run).private:
            # Logs and traces still need a caller and a config, for the attempt that fails it.
            run.private |= private_of(Caller(User(identity=run.owner)), {}, {})
            run.spec.config.setdefault("configurable", {})
        attempt = Attempt(self._resources, self._saves, self._heartbeat, claim)
        key = (run.run_id, run.attempt)
        # An empty context: a run that a node starts must not inherit that node's config.
        task = self._database.loop.create_task(self._carry_out(key, attempt), context=contextvars.Context())
        self._attempts[key] = (attempt, task)

    async def _carry_out(self, key: tuple[str, int], attempt: Attempt) -> None:
        try:
            if (await attempt.carry_out()).successor:
                self.announce()
        except Exception:
            log.exception("The run could not be settled; it will be tried again")
        finally:
            del self._attempts[key]
            if attempt.run.spec.webhook:
                self.webhook_owed.set()
            if self._starved or attempt.run.crashes:
                self.wake()

    async def recover_own(self) -> None:
        """With one instance to a database, whatever is still marked as running died with the last process."""
        if self._database.dialect == "sqlite":
            await self._requeue(await self._database.read(partial(queue.strays, lease=0, grace=0)))

    async def run(self) -> None:
        polled_at = 0.0
        while True:
            woken, wait_s = self._woken.is_set(), self._limits.poll_s
            self._woken.clear()
            try:
                if time.monotonic() - polled_at >= self._limits.poll_s / 2:
                    polled_at = time.monotonic()
                    await self._check_own()
                    await self._check_others()
                elif woken:
                    await self._check_own()
                wait_s = min(wait_s, await self._claim())
                if time.monotonic() < self._eager_until and not self._resources.wakeups.connected:
                    wait_s = min(wait_s, _EAGER_POLL_S)
            except DatabaseUnavailable:
                pass
            except Exception:
                log.exception("The queue could not be read")
            with suppress(TimeoutError):
                async with asyncio.timeout(wait_s):
                    await self._woken.wait()

    async def _claim(self) -> float:
        """Start what is due, and return the seconds until more will be."""
        if self.draining or not self._slots:
            return self._limits.poll_s
        crashes = {attempt.run.crashes for attempt, _ in self._attempts.values()}
        claimant = replace(self._claimant, has_last_try=self._claimant.last_try in crashes)
        due_in = await self._database.read(partial(queue.next_due_in, claimant=claimant))
        room = min(self._free_slots(), _CLAIM_AT_ONCE)
        self._starved = due_in is not None and due_in <= 0 and room <= 0
        if due_in is None or self._starved:
            return self._limits.poll_s
        if due_in > 0:
            return due_in
        self._reserved += room
        try:
            claims = await self._database.write(partial(queue.claim, claimant=claimant, limit=room))
        finally:
            self._reserved -= room
        for claim in claims:
            self._start(claim)
        if claims and self._resources.settings.role == "worker":
            self._eager_until = time.monotonic() + _EAGER_FOR_S
        # A due run that was not claimed is locked by someone, for a moment.
        return 0 if claims else 0.02

    async def _check_own(self) -> None:
        known, moment = dict(self._attempts), time.monotonic()
        for attempt, _ in known.values():
            if moment > attempt.deadline:
                attempt.stop("timeout")
        held = await self._database.read(partial(queue.held_by, instance_id=self._resources.instance_id))
        for key, (attempt, _) in known.items():
            if reason := held.get(key, "lost"):
                attempt.stop(reason)  # type: ignore[arg-type]
        # A claim whose reply was lost leaves a run in this instance's name that nothing here executes.
        self._unknown_since = {
            key: self._unknown_since.get(key, moment)
            for key in held
            if key not in known and key not in self._attempts
        }
        await self._requeue(
            [queue.Stray(*key) for key, since in self._unknown_since.items() if moment - since > _STRAY_S]
        )

    async def _check_others(self) -> None:
        if self._heartbeat.may_judge_others():
            lease = int(self._limits.lease_s * SECOND)
            grace = int((2 * STOP_GRACE_S + self._limits.poll_s) * SECOND)
            await self._requeue(await self._database.read(partial(queue.strays, lease=lease, grace=grace)))

    async def _requeue(self, strays: list[queue.Stray]) -> None:
        if strays and (count := await self._database.write(partial(queue.requeue, attempts=strays))):
            log.warning("Runs that lost their instance are queued again", count=count)
            self._resources.observer.recovered(count)
            self.announce()

    async def drain(self, hurry: asyncio.Event) -> None:
        """Let short runs finish, and hand the others back to the queue from their last checkpoint."""
        self.draining = True
        timeout_s = self._limits.drain_s
        finish_s = min(_FINISH_S, timeout_s / 2)
        await self._until_idle(finish_s, hurry)
        for attempt, _ in self._attempts.values():
            attempt.control.request_drain()
        await self._until_idle(timeout_s - finish_s, hurry)
        for attempt, _ in self._attempts.values():
            attempt.stop("shutdown")
        await self._until_idle(STOP_GRACE_S + 2, asyncio.Event())
        if left := [task for _, task in self._attempts.values()]:
            log.warning(
                "Runs could not be handed over; they resume from their last checkpoint", count=len(left)
            )
            for task in left:
                task.cancel()
            await asyncio.wait(left)

    async def _until_idle(self, seconds: float, hurry: asyncio.Event) -> None:
        deadline = time.monotonic() + seconds
        while (self._attempts or self._reserved) and time.monotonic() < deadline and not hurry.is_set():
            await asyncio.sleep(0.02)
