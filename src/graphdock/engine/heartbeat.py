"""An instance's sign of life. It has its own thread and connection, so a blocked event loop loses no runs."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

import structlog

from graphdock.config.settings import Settings
from graphdock.errors import DatabaseUnavailable
from graphdock.storage import instances
from graphdock.storage.database import Database
from graphdock.storage.setup import make_database

log = structlog.get_logger(__name__)


class Heartbeat:
    def __init__(self, settings: Settings, database: Database, instance_id: str) -> None:
        self.term = 0
        """Rises after each silence long enough for others to have taken this instance's runs."""
        self._settings = settings
        self._database = database
        self._instance_id = instance_id
        self._beat = partial(instances.beat, instance_id=instance_id, role=settings.role)
        self._alone = database.dialect == "sqlite"
        self._lease_s = settings.engine.lease_s
        self._beaten_at = self._steady_since = time.monotonic()
        self._stopped = threading.Event()

    def lapsed(self) -> bool:
        return not self._alone and time.monotonic() - self._beaten_at > self._lease_s

    def may_judge_others(self) -> bool:
        """An instance that has just started or reconnected cannot tell the dead from those who were cut off too."""
        moment = time.monotonic()
        steady = moment - self._beaten_at < self._lease_s / 2
        return not self._alone and steady and moment - self._steady_since > self._lease_s

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self._database.write(
            partial(instances.forget_silent, silence=0) if self._alone else instances.forget_silent
        )
        await self._database.write(self._beat)
        self._beaten_at = self._steady_since = time.monotonic()
        thread = threading.Thread(
            target=lambda: asyncio.run(self._keep_beating()), name="graphdock-heartbeat", daemon=True
        )
        if not self._alone:
            thread.start()
        try:
            yield
        finally:
            self._stopped.set()
            with suppress(DatabaseUnavailable, TimeoutError):
                async with asyncio.timeout(2):
                    await self._database.write(partial(instances.leave, instance_id=self._instance_id))

    async def _keep_beating(self) -> None:
        database = make_database(self._settings, pool_size=1, patience_s=0)
        database.loop = asyncio.get_running_loop()
        wait_s = self._settings.engine.heartbeat_s
        # Nothing else runs on this thread's loop, so it may block.
        while not self._stopped.wait(wait_s):
            sent_at = time.monotonic()
            try:
                async with asyncio.timeout(self._lease_s / 2):
                    await database.write(self._beat)
            except Exception as error:
                if not isinstance(error, DatabaseUnavailable | TimeoutError):
                    log.error("The heartbeat failed", exc_info=error)
                self._steady_since, wait_s = time.monotonic(), self._settings.engine.heartbeat_s / 4
                continue
            silence = time.monotonic() - self._beaten_at
            if silence > self._lease_s / 2:
                self._steady_since = time.monotonic()
            self.term += silence > self._lease_s
            self._beaten_at, wait_s = sent_at, self._settings.engine.heartbeat_s
        await database.close()
