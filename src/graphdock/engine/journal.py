"""When an attempt's checkpoints and events are stored. What a caller waits for goes at once; the rest on a timer.

Timers fire on a common beat, so that the attempts of an instance share their transactions.
"""

import asyncio
import math
from collections.abc import Callable
from functools import partial

import structlog

from graphdock.engine.resources import Resources
from graphdock.errors import DatabaseUnavailable
from graphdock.events.live import LiveLog
from graphdock.records import Event, Run
from graphdock.storage import log as stored_log
from graphdock.storage.batcher import Batcher
from graphdock.storage.checkpoints import sweeping
from graphdock.storage.checkpoints.ledger import Ledger
from graphdock.storage.progress import Ending, Progress, Receipt

log = structlog.get_logger(__name__)

_BEAT_S = 0.025
_CHECKPOINT_WAIT_S = 0.05
_EVENT_WAIT_S = 0.25
_BACKLOG_BYTES = 4 << 20


class Journal:
    def __init__(
        self,
        resources: Resources,
        batcher: Batcher[Progress, Receipt],
        run: Run,
        ledger: Ledger,
        live: LiveLog,
        heed: Callable[[Receipt | Exception], None],
    ) -> None:
        """`heed` hears how each save in the background went."""
        self._heed = heed
        self._resources = resources
        self._batcher = batcher
        self._run = run
        self._ledger = ledger
        self._live = live
        self._loop = resources.database.loop
        self._watched = False
        self._closed = False
        self._timer: asyncio.TimerHandle | None = None
        self._due = math.inf
        self._saving: asyncio.Task[None] | None = None
        self._wanted = False

    @property
    def behind(self) -> bool:
        return not self._closed and self._live.unsaved_bytes > _BACKLOG_BYTES

    def event_added(self) -> None:
        if self._live.unsaved_bytes >= stored_log.BATCH_BYTES:
            self._start()
        else:
            self._save_within(_BEAT_S if self._watched else _EVENT_WAIT_S)

    async def state_added(self, is_checkpoint: bool) -> None:
        if is_checkpoint and self._run.spec.durability == "sync":
            await self.flush()
        else:
            self._save_within(_CHECKPOINT_WAIT_S)

    async def flush(self) -> None:
        """Return once all that was added is stored, or the attempt has been told to stop."""
        self._start()
        if self._saving:
            await asyncio.shield(self._saving)

    async def close(self) -> None:
        """Stop saving in the background. Only `save` stores anything after this."""
        self._closed = self._ledger.sealed = True
        if self._timer:
            self._timer.cancel()
        if self._saving:
            await self._saving

    def release(self) -> None:
        """Let go of the run's events and values. LangGraph's loop is a cycle, and holds this until a collection."""
        self._closed = self._ledger.sealed = True
        if self._saving is None:
            self._ledger.items.keep_only(())
            del self._heed, self._live, self._ledger

    def _save_within(self, seconds: float) -> None:
        beat = max(_BEAT_S, seconds / 2)
        due = (self._loop.time() + seconds) // beat * beat
        if due < self._due and not self._closed:
            if self._timer:
                self._timer.cancel()
            self._due, self._timer = due, self._loop.call_at(due, self._start)

    def _start(self) -> None:
        self._wanted = True
        if self._saving is None and not self._closed:
            self._saving = self._loop.create_task(self._save_wanted())

    async def _save_wanted(self) -> None:
        try:
            while self._wanted and not self._closed:
                if self._timer:
                    self._timer.cancel()
                self._wanted, self._timer, self._due = False, None, math.inf
                self._heed(await self.save())
        except Exception as error:
            self._closed = self._ledger.sealed = True
            self._heed(error)
        finally:
            self._saving = None

    async def save(
        self, ending: Ending | None = None, closing: list[Event] | None = None, *, state: bool = True
    ) -> Receipt:
        """One fenced write of everything unsaved. It waits for a database that is away."""
        resources, thread_id = self._resources, self._run.thread_id
        # Under `exit`, a subgraph can end long before the root stores the input, which a later attempt would repeat.
        state = state and (ending is not None or self._run.spec.durability != "exit")
        draft, events = self._ledger.take() if state else None, self._live.unsaved()
        rows = stored_log.to_rows(resources.database.blobs, thread_id, events + (closing or []))
        progress = Progress(self._run, resources.instance_id, draft, rows, ending)
        receipt, waited = None, False
        while receipt is None or receipt.needs_leftovers:
            try:
                if receipt and progress.leftovers is None:
                    find = partial(sweeping.find, thread_ids=[thread_id], without_run=self._run.run_id)
                    progress.leftovers = await resources.database.read(find, bulk=True)
                receipt = await self._batcher.submit(progress)
            except DatabaseUnavailable as error:
                if not waited:
                    log.warning("The run waits for the database", cause=str(error))
                waited = True
                await asyncio.sleep(0.5)
        if receipt.held:
            if draft:
                self._ledger.saved(draft)
            self._live.saved(events)
        self._watched = receipt.watched
        if receipt.watched and (rows or ending):
            resources.wakeups.send(thread_id)
        return receipt
