"""Fires crons at their ticks. A tick that cannot fire yet is tried again; one that is refused is skipped."""

from functools import partial

import structlog

from graphdock.background.pacing import Worker
from graphdock.engine.resources import Resources
from graphdock.errors import GraphdockError, Unavailable
from graphdock.operations.crons import Crons
from graphdock.storage import crons
from graphdock.storage.crons import Cron

log = structlog.get_logger(__name__)

_POLL_S = 0.75  # a cron made on another instance just before its tick still fires within a second
_BATCHES_AT_ONCE = 10


class Scheduler:
    def __init__(self, resources: Resources, operations: Crons) -> None:
        self._database = resources.database
        self._metrics = resources.observer.metrics
        self._batch_size = resources.settings.crons.batch_size
        self._operations = operations

    async def run(self) -> None:
        await Worker(
            due_in=partial(self._database.read, crons.next_due_in),
            claim=self._claim,
            do=self._tick,
            at_once=_BATCHES_AT_ONCE * self._batch_size,
            woken=self._operations.changed,
            poll_s=_POLL_S,
        ).run()

    async def _claim(self, room: int) -> list[tuple[Cron, int]]:
        # All batches come before any run, because runs that execute would make the later ones late.
        claimed: list[tuple[Cron, int]] = []
        while limit := min(self._batch_size, room - len(claimed)):
            claimed += (batch := await self._database.write(partial(crons.claim_due, limit=limit)))
            if len(batch) < limit:
                break
        return claimed

    async def _tick(self, claim: tuple[Cron, int]) -> None:
        cron_id = claim[0].cron_id
        try:
            outcome = await self._fire_or_skip(*claim)
        except Unavailable as error:
            log.warning("A cron's tick has to wait", cron_id=cron_id, cause=str(error))
        except Exception:
            log.exception("A cron's tick failed, and will be tried again", cron_id=cron_id)
        else:
            if outcome and self._metrics:
                self._metrics.cron_ticks.labels(outcome).inc()

    async def _fire_or_skip(self, cron: Cron, moment: int) -> str | None:
        try:
            return "fired" if await self._operations.fire(cron, moment) else None
        except Unavailable:
            raise
        except GraphdockError as refusal:
            log.warning("A cron's tick is skipped", cron_id=cron.cron_id, cause=str(refusal))
            await self._operations.skip(cron, moment)
            return "skipped"
