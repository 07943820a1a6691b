"""Delivers the webhooks that are owed, at least once each."""

import asyncio
import random
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http import HTTPStatus

import structlog

from graphdock import wire
from graphdock.background.courier import Courier
from graphdock.background.pacing import Worker
from graphdock.engine.resources import Resources
from graphdock.errors import DatabaseUnavailable, Invalid
from graphdock.records import Result, Run
from graphdock.storage import webhooks
from graphdock.storage.batcher import Batcher
from graphdock.storage.webhooks import Delivery
from graphdock.wire import Json

log = structlog.get_logger(__name__)

WAITS_S = (1, 5, 30, 120, 600, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600)
"""Between tries: eleven in about a day."""
_TIMEOUT_S = 15
_LEASE_S = _TIMEOUT_S + 5
_AT_ONCE = 100


class Deliverer:
    def __init__(
        self,
        resources: Resources,
        courier: Courier,
        render: Callable[[Run, Result], Json],
        woken: asyncio.Event,
    ) -> None:
        """`render` makes a delivery's body. `woken` is set when this instance ends a run that has a webhook."""
        self._resources = resources
        self._database = resources.database
        self._courier = courier
        self._render = render
        self._woken = woken
        self._local = resources.settings.role != "worker"  # a worker serves no routes
        self._settlements: Batcher[tuple[Delivery, float | None], None] = Batcher(
            self._database, webhooks.settle
        )

    async def run(self) -> None:
        await Worker(
            due_in=partial(self._database.read, partial(webhooks.next_due_in, local=self._local)),
            claim=self._claim,
            do=self._deliver,
            at_once=_AT_ONCE,
            woken=self._woken,
            poll_s=self._resources.settings.engine.poll_s,
        ).run()

    async def _claim(self, room: int) -> list[Delivery]:
        return await self._database.write(
            partial(webhooks.claim_due, local=self._local, limit=room, lease_s=_LEASE_S)
        )

    async def _deliver(self, delivery: Delivery) -> None:
        wait_s = None
        if failure := await self._try(delivery):
            cause, least_wait_s = failure
            if least_wait_s is not None and delivery.tries <= len(WAITS_S):
                wait_s = max(WAITS_S[delivery.tries - 1] * random.uniform(0.9, 1.1), least_wait_s)
            # A URL often holds a token, so the log names only the run.
            facts = {"run_id": delivery.run_id, "tries": delivery.tries, "cause": cause}
            if wait_s is None:
                log.error("A webhook is given up", **facts)
            else:
                log.warning("A webhook failed, and will be tried again", **facts, in_seconds=round(wait_s))
        if metrics := self._resources.observer.metrics:
            metrics.webhooks.labels("retried" if wait_s else "given_up" if failure else "delivered").inc()
        with suppress(DatabaseUnavailable):
            await self._settlements.submit((delivery, wait_s))

    async def _try(self, delivery: Delivery) -> tuple[str, float | None] | None:
        """None on success. Else the cause, and the least seconds to wait, or None if trying again is of no use."""
        try:
            run, result = await webhooks.contents(self._database, self._resources.serde, delivery)
            body = wire.dumps(self._render(run, result))
            async with asyncio.timeout(_TIMEOUT_S):
                reply = await self._courier.post(run.spec.webhook or "", run.run_id, body)
        except Invalid as refusal:
            return str(refusal), None
        except Exception as error:
            return f"{type(error).__name__}: {error}", 0
        if reply.is_success:
            return None
        asked = reply.headers.get("retry-after", "")[:9]
        least_wait_s = min(int(asked), WAITS_S[-1]) if asked.isdecimal() else 0
        return f"HTTP {reply.status_code}", None if reply.status_code == HTTPStatus.GONE else least_wait_s
