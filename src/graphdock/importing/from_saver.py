"""A LangGraph saver's database. It names no graph and no owner, so the command's options do."""

from collections.abc import AsyncIterator, Sequence

from graphdock.auth.caller import ANONYMOUS
from graphdock.errors import ConfigError, Invalid
from graphdock.importing.history import History
from graphdock.importing.job import PAGE, Job
from graphdock.importing.store import copy_store, langgraph_items
from graphdock.importing.threads import Origin, Staged
from graphdock.records import Thread, default_assistant_id
from graphdock.storage.database import Row
from graphdock.storage.imports import savers
from graphdock.storage.snapshot import Snapshot


class FromSaver(Origin):
    def __init__(self, job: Job, source: Snapshot) -> None:
        self.name = f"LangGraph's {'PostgreSQL' if source.dialect == 'postgres' else 'SQLite'} saver"
        self._job = job
        self._source = source
        request, ids = job.request, job.graphs.ids
        self._graph_id = request.graph or (ids[0] if len(ids) == 1 else "")
        if self._graph_id not in job.graphs:
            raise ConfigError(
                "A saver's database does not say which graph its threads belong to. Name one of the config's "
                f"with --graph: {', '.join(ids) or 'it has none'}."
            )
        if job.settings.auth.enabled and not (request.owner or request.owner_key):
            raise ConfigError(
                "The config has auth, and a saver's database does not say whose its threads are. Give them to "
                "one identity with --owner, or name the key of their checkpoint metadata with --owner-key."
            )

    async def count_threads(self) -> int:
        return await savers.count_threads(self._source)

    def threads(self) -> AsyncIterator[Sequence[Row]]:
        return savers.threads(self._source, PAGE)

    async def stage(self, row: Row) -> Staged:
        history, request = History(self._job, row[0]), self._job.request
        await history.copy_from(self._source)
        owner = history.metadata.get(request.owner_key or "") or request.owner
        if not owner and request.owner_key:
            raise Invalid(
                f"its metadata has no {request.owner_key!r}. --owner names an owner for such threads"
            )
        metadata = {"graph_id": self._graph_id, "assistant_id": default_assistant_id(self._graph_id)}
        if owner:
            metadata["owner"] = str(owner)  # the key that auth handlers commonly filter on
        times = (history.first_at, history.last_at, history.last_at)
        return await history.stage(
            Thread(row[0], str(owner or ANONYMOUS.user.identity), *times, metadata=metadata)
        )

    async def copy_the_rest(self) -> None:
        job, source = self._job, self._source
        if "prefix" not in source.tables.get("store", ()):
            return
        if source.dialect == "postgres":
            return await copy_store(job, source, langgraph_items(job, source))
        left = await savers.count_store_items(source)
        job.tally.notes["Items left in LangGraph's SQLite store, which is not imported: {}."] += left
