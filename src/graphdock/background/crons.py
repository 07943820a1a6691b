"""Fires crons at their ticks. A tick that cannot fire for now is tried again; one that is refused is skipped."""

import asyncio
from functools import partial

import structlog

from graphdock.background.pacing import whenever_due
from graphdock.errors import GraphdockError, Unavailable
from graphdock.operations.crons import Crons
from graphdock.storage import crons
from graphdock.storage.crons import Cron
from graphdock.storage.database import Database

log = structlog.get_logger(__name__)

_POLL_S = 0.75  # a cron made on another instance just before its tick still fires within a second


async def fire_crons(database: Database, operations: Crons, batch_size: int) -> None:
    async def fire_due() -> bool:
        claimed = await database.write(partial(crons.claim_due, limit=batch_size))
        firings = [_fire(operations, cron, moment) for cron, moment in claimed]
        for (cron, _), failure in zip(
            claimed, await asyncio.gather(*firings, return_exceptions=True), strict=True
        ):
            if failure:
                log.error(
                    "A cron's tick failed, and will be tried again", cron_id=cron.cron_id, exc_info=failure
                )
        return bool(claimed)

    await whenever_due(partial(database.read, crons.next_due_in), fire_due, operations.changed, _POLL_S)


async def _fire(operations: Crons, cron: Cron, moment: int) -> None:
    try:
        await operations.fire(cron, moment)
    except Unavailable as error:
        log.warning("A cron's tick has to wait", cron_id=cron.cron_id, cause=str(error))
    except GraphdockError as refusal:
        log.warning("A cron's tick is skipped", cron_id=cron.cron_id, cause=str(refusal))
        await operations.skip(cron, moment)
