"""An Aegra database. Ids, owners and times stay; users' credentials are left behind."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from typing import Any, get_args

from pydantic import ValidationError

from graphdock import wire
from graphdock.auth.secrets import split_secrets
from graphdock.errors import GraphdockError
from graphdock.importing.history import History
from graphdock.importing.job import PAGE, Job, moment
from graphdock.importing.store import copy_store, langgraph_items
from graphdock.importing.threads import Origin, Staged
from graphdock.operations import schedules
from graphdock.operations.requests import RunRequest
from graphdock.records import UNFINISHED, Assistant, Result, Run, RunSpec, Strategy, Thread, now
from graphdock.storage import assistants, crons
from graphdock.storage.checkpoints import results
from graphdock.storage.crons import Cron
from graphdock.storage.database import Row
from graphdock.storage.imports import aegra
from graphdock.storage.imports.target import Table
from graphdock.storage.snapshot import Snapshot
from graphdock.wire import Json


class FromAegra(Origin):
    name = "Aegra"

    def __init__(self, job: Job, source: Snapshot) -> None:
        self._job = job
        self._source = source

    async def count_threads(self) -> int:
        return await aegra.count_threads(self._source)

    def threads(self) -> AsyncIterator[Sequence[Row]]:
        return aegra.threads(self._source, PAGE)

    async def stage(self, row: Row) -> Staged:
        job, theirs = self._job, wire.loads(row[2])
        thread = _thread(theirs, wire.loads(row[3]) if row[3] else None)
        history = History(job, thread.thread_id)
        await history.copy_from(self._source)
        runs, error = [], None
        async for stored in aegra.runs(self._source, thread.thread_id):
            run, result = _run(stored, thread)
            runs.append(replace(run, output=results.pack(history.ledger, job.serde, result)))
            error = result.error
            if stored["status"] in UNFINISHED:
                job.tally.notes[
                    "Runs that had not ended, and arrive as interrupted: {}. A run with no input goes on "
                    "from the thread's last checkpoint."
                ] += 1
        return await history.stage(thread, runs, error if theirs["status"] == "error" else None)

    async def copy_the_rest(self) -> None:
        job, source = self._job, self._source
        await self._copy_assistants()
        await self._copy_crons()
        if "store" in source.tables:
            await copy_store(job, source, langgraph_items(job, source))
        job.tally.notes[
            "Threads left out because Aegra has deleted them and kept only their checkpoints: {}."
        ] += await aegra.count_orphans(source)

    async def _copy_assistants(self) -> None:
        blobs = self._job.database.blobs
        async for page in aegra.assistants(self._source, PAGE):
            current = [_assistant(row, row["user_id"]) for row, _ in page]
            versions = [_assistant(version, row["user_id"]) for row, each in page for version in each]
            for table, kind, records in (
                ("assistant_versions", "assistant version", versions),
                ("assistants", "assistant", current),
            ):
                rows = [assistants.to_row(blobs, record) for record in records]
                await self._job.put_if_newer(Table(table, tuple(assistants.FIELDS)), rows, kind)

    async def _copy_crons(self) -> None:
        job = self._job
        async for page in aegra.crons(self._source, PAGE):
            rows = []
            for row in page:
                try:
                    cron = self._cron(row)
                    rows.append((*crons.to_row(job.database.blobs, cron), cron.next_run_date))
                except ValidationError as error:
                    job.tally.fail("cron", row["cron_id"], error.errors()[0]["msg"])
                except GraphdockError as error:
                    job.tally.fail("cron", row["cron_id"], error)
            await job.put_if_newer(Table("crons", (*crons.FIELDS, "due_at")), rows, "cron")

    def _cron(self, row: Json) -> Cron:
        payload = {**row["payload"], "assistant_id": row["assistant_id"]}
        timezone = payload.pop("timezone", None)
        if payload.pop("webhook", None):
            self._job.tally.notes["Crons whose webhook is left out, because Aegra never called it: {}."] += 1
        if not row["thread_id"]:
            payload["on_completion"] = row.get("on_run_completed") or "delete"
        # Aegra takes both at once. Here one stands for the other.
        if payload.get("context") and payload.get("config"):
            payload["context"] = payload["config"].pop("configurable", {}) | payload["context"]
        RunRequest.model_validate(payload)
        public, secrets = split_secrets(
            {name: payload[name] for name in ("config", "context") if name in payload}
        )
        end = moment(row["end_time"]) if row["end_time"] else None
        tick = schedules.next_tick(row["schedule"], timezone, now())
        creator = {"user": {"identity": row["user_id"]}, "signed_in": self._job.settings.auth.enabled}
        return Cron(
            cron_id=row["cron_id"],
            assistant_id=row["assistant_id"],
            thread_id=row["thread_id"],
            owner=row["user_id"],
            schedule=row["schedule"],
            timezone=timezone,
            enabled=row["enabled"],
            end_time=end,
            next_run_date=tick if row["enabled"] and (end is None or tick <= end) else None,
            created_at=moment(row["created_at"]),
            updated_at=moment(row["updated_at"]),
            metadata=row["metadata"] or {},
            payload=payload | public,
            private=creator | {"headers": {}, "secrets": secrets},
        )


def _thread(row: Json, ttl: Json | None) -> Thread:
    updated_at = moment(row["updated_at"])
    # Aegra writes these two as null before the first run.
    metadata = {
        name: value
        for name, value in (row["metadata_json"] or {}).items()
        if value is not None or name not in ("graph_id", "assistant_id")
    }
    thread = Thread(
        row["thread_id"], row["user_id"], moment(row["created_at"]), updated_at, updated_at, metadata=metadata
    )
    if ttl:
        thread.ttl_minutes, thread.ttl_strategy = float(ttl["ttl_minutes"]), ttl["strategy"]
        thread.expires_at = moment(ttl["expires_at"])
    return thread


def _run(row: Json, thread: Thread) -> tuple[Run, Result]:
    parameters = row.get("execution_params") or {}
    execution, behavior = parameters.get("execution") or {}, parameters.get("behavior") or {}
    values, status, error = row["output"], row["status"], None
    interrupts = values.pop("__interrupt__", None) if isinstance(values, dict) else None
    if status in ("error", "timeout"):
        error = {"error": "Error", "message": row["error_message"] or status}
    elif status != "success":
        # Aegra has one word for a run that waits for an answer and for one that was cancelled.
        status = "success" if interrupts else "interrupted"
    strategy: Any = behavior.get("multitask_strategy")
    ids = {
        "graph_id": parameters.get("graph_id") or thread.metadata.get("graph_id", ""),
        "assistant_id": row["assistant_id"] or "",
    }
    run = Run(
        run_id=row["run_id"],
        thread_id=thread.thread_id,
        owner=row["user_id"],
        multitask_strategy=strategy if strategy in get_args(Strategy) else "enqueue",
        created_at=moment(row["created_at"]),
        updated_at=moment(row["updated_at"]),
        status=status,
        attempt=1,
        metadata=(parameters.get("run_metadata") or {}) | ids,
        spec=RunSpec(
            input=row["input"],
            command=execution.get("command"),
            config=split_secrets(row["config"] or {})[0],
            context=split_secrets(row["context"] or {})[0],
            interrupt_before=behavior.get("interrupt_before"),
            interrupt_after=behavior.get("interrupt_after"),
        ),
        **ids,
    )
    return run, Result(values, {"": interrupts} if interrupts else {}, error)


def _assistant(row: Json, owner: str) -> Assistant:
    return Assistant(
        assistant_id=row["assistant_id"],
        owner=owner,
        version=row["version"],
        graph_id=row["graph_id"],
        name=row["name"] or "Untitled",
        description=row["description"],
        created_at=moment(row["created_at"]),
        updated_at=moment(row.get("updated_at") or row["created_at"]),
        metadata=row["metadata"] or {},
        config=row["config"] or {},
        context=row["context"] or {},
    )
