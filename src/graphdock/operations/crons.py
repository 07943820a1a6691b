"""Crons: runs on a schedule. Each tick is authorized anew, as the cron's creator."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial

from pydantic import ValidationError

from graphdock import wire
from graphdock.auth.authorizer import Authorizer
from graphdock.auth.caller import Caller, User
from graphdock.auth.scope import EVERYTHING, Scope
from graphdock.auth.secrets import merge_secrets, split_secrets
from graphdock.engine.resources import Resources
from graphdock.errors import Conflict, Invalid, NotFound, Refused, TooLarge
from graphdock.operations import schedules
from graphdock.operations.assistants import Assistants
from graphdock.operations.cron_requests import CronCreate, CronFilter, CronSearch, CronUpdate
from graphdock.operations.requests import RunRequest, ThreadCreate
from graphdock.operations.rules import mirrored, page_of, search_value
from graphdock.operations.runs import Runs
from graphdock.operations.threads import Threads
from graphdock.records import SECOND, from_datetime, new_id, now
from graphdock.storage import assistants, crons, runs, threads
from graphdock.storage.crons import Cron
from graphdock.storage.database import Connection
from graphdock.wire import Json

_LATE = 60 * SECOND
"""How long after a cron's end time a tick from before it may still fire."""
_WITH_SECRETS = ("config", "context")


class _TickIsPast(Conflict):
    """Another instance has fired it, or the cron has changed."""


class Crons:
    def __init__(
        self,
        resources: Resources,
        authorizer: Authorizer,
        threads: Threads,
        assistants: Assistants,
        runs: Runs,
    ) -> None:
        self.changed = asyncio.Event()
        """Set when this instance stores a cron, whose tick may come before the next look at the table."""
        self._database = resources.database
        self._limits = resources.settings.limits
        self._options = resources.settings.crons
        self._guards = resources.guards
        self._authorizer = authorizer
        self._threads = threads
        self._assistants = assistants
        self._runs = runs

    async def create(self, caller: Caller, thread_id: str | None, request: CronCreate) -> Cron:
        assistant = await self._assistants.get_for_use(caller, request.assistant_id)
        value: Json = {
            "cron_id": new_id(),
            "assistant_id": assistant.assistant_id,
            "thread_id": thread_id,
            "user_id": caller.user.identity,
            "schedule": request.schedule,
            "end_time": request.end_time,
            "metadata": request.metadata or {},
            "payload": request.payload() | {"assistant_id": assistant.assistant_id},
        }
        cron_id = value["cron_id"]  # before the handler, which may not choose it
        await self._authorizer.authorize(caller, "crons", "create", value)
        moment = now()
        blank = Cron(
            cron_id=cron_id,
            assistant_id=assistant.assistant_id,
            thread_id=thread_id,
            owner=caller.user.identity,
            schedule="",
            timezone=None,
            enabled=True,
            end_time=None,
            next_run_date=None,
            created_at=moment,
            updated_at=moment,
            metadata={},
            payload={},
            private={},
        )
        cron = self._changed(blank, caller, request, value)
        await self._vet(cron.payload)
        if thread_id and request.if_not_exists == "create":
            await self._threads.create(caller, ThreadCreate(thread_id=thread_id, if_exists="do_nothing"))
        thread_scope = await self._threads.scope(caller, "read", thread_id) if thread_id else EVERYTHING
        await self._database.write(partial(self._insert, cron=cron, thread_scope=thread_scope))
        self.changed.set()
        return cron

    async def _vet(self, payload: Json) -> None:
        """Refuse now what would be refused at every tick."""
        await self._runs.webhooks.admit(payload.get("webhook"))
        await self._guards.check_input(payload.get("input"), payload.get("command"))

    async def _insert(self, connection: Connection, cron: Cron, thread_scope: Scope) -> None:
        # The locks keep a deletion of the thread or the assistant from missing this cron.
        if cron.thread_id:
            thread = await threads.get(connection, cron.thread_id, thread_scope, lock=True)
            await runs.refuse_if_stateless(connection, thread)
        await assistants.get(connection, cron.assistant_id, EVERYTHING, lock=True)
        with suppress(NotFound):  # to store it again would bring back a tick that has fired since
            if connection.repeated and await crons.get(connection, cron.cron_id, EVERYTHING):
                return
        await self._require_room(connection, cron)
        await crons.save(connection, cron)

    async def _require_room(self, connection: Connection, cron: Cron) -> None:
        # Without auth everyone is one user, and the default would cap the whole server.
        capped = cron.private["signed_in"] or "max_per_user" in self._options.model_fields_set
        cap = self._options.max_per_user if capped else 0
        if cap and await crons.count_others_of_owner(connection, cron) >= cap:
            raise Refused(f"A user may have {cap} crons. Delete one; CRON_MAX_PER_USER sets this limit.", 429)

    async def get(self, caller: Caller, cron_id: str) -> Cron:
        scope = await self._authorizer.authorize(caller, "crons", "read", {"cron_id": cron_id})
        return await self._database.read(lambda connection: crons.get(connection, cron_id, scope))

    async def update(self, caller: Caller, cron_id: str, request: CronUpdate) -> Cron:
        value: Json = {
            "cron_id": cron_id,
            "schedule": request.schedule,
            "end_time": request.end_time,
            "metadata": request.metadata,
            "payload": request.payload(),
        }
        scope = await self._authorizer.authorize(caller, "crons", "update", value)
        await self._vet(value["payload"] or {})

        async def update(connection: Connection) -> Cron:
            old = await crons.get(connection, cron_id, scope, lock=True)
            new = self._changed(old, caller, request, value)
            if old.has_ended and not new.has_ended:
                await self._require_room(connection, new)
            await crons.save(connection, new)
            return new

        cron = await self._database.write(update)
        self.changed.set()
        return cron

    async def delete(self, caller: Caller, cron_id: str) -> None:
        scope = await self._authorizer.authorize(caller, "crons", "delete", {"cron_id": cron_id})
        await self._database.write(lambda connection: crons.delete(connection, cron_id, scope))

    async def search(self, caller: Caller, request: CronSearch) -> list[Cron]:
        page = page_of(self._limits, request.limit, request.offset, request.sort_by, request.sort_order)
        return await self._database.read(
            partial(crons.search, query=await self._query(caller, request), page=page)
        )

    async def count(self, caller: Caller, request: CronFilter) -> int:
        return await self._database.read(partial(crons.count, query=await self._query(caller, request)))

    async def _query(self, caller: Caller, request: CronFilter) -> crons.Query:
        value = search_value(request)
        scope = await self._authorizer.authorize(caller, "crons", "search", value)
        assistant_id = value["assistant_id"] and self._assistants.resolve(str(value["assistant_id"]))
        thread_id = value["thread_id"] and str(value["thread_id"])
        return crons.Query(scope, assistant_id, thread_id, value["enabled"], value["metadata"])

    def _changed(self, old: Cron, caller: Caller, request: CronCreate | CronUpdate, value: Json) -> Cron:
        """`old` with the request's changes, which `value` holds as the auth handler left them."""
        payload, secrets = self._split(old, _merged_payload(_whole_payload(old), value["payload"] or {}))
        # Others may have the right to edit a cron, but it goes on acting as its creator.
        creator = _creator(caller) if caller.user.identity == old.owner else old.private
        sets_end = value["end_time"] or request.clears_end_time
        new = replace(
            old,
            schedule=value["schedule"] or old.schedule,
            timezone=request.timezone or old.timezone,
            enabled=old.enabled if request.enabled is None else request.enabled,
            end_time=value["end_time"] and from_datetime(value["end_time"]) if sets_end else old.end_time,
            updated_at=max(now(), old.updated_at + 1) if old.schedule else old.updated_at,
            metadata=old.metadata | (value["metadata"] or {}),
            payload=payload,
            private=creator | {"secrets": secrets},
        )
        if value["schedule"] and schedules.has_seconds(new.schedule) and not self._options.allow_seconds:
            raise Invalid("schedule: six fields are refused while CRON_ALLOW_SECONDS_SCHEDULE is false.")
        if value["end_time"] and new.end_time != old.end_time and from_datetime(value["end_time"]) < now():
            raise Invalid("end_time: it is in the past.")
        # A tick that is due, and about to fire, survives an edit that leaves the timing alone.
        same_timing = (new.schedule, new.timezone) == (old.schedule, old.timezone)
        tick = (same_timing and old.next_run_date) or schedules.next_tick(new.schedule, new.timezone, now())
        return replace(new, next_run_date=_unless_over(new, tick))

    def _split(self, cron: Cron, payload: Json) -> tuple[Json, Json]:
        """Check a payload, and part it into what is shown and its secrets."""
        limit = self._options.max_payload_bytes
        if len(wire.dumps(payload)) > limit:
            raise TooLarge(
                f"A cron's run is larger than {limit} bytes. CRON_MAX_PAYLOAD_BYTES sets this limit."
            )
        try:
            request = RunRequest.model_validate(payload)
        except ValidationError as error:
            raise Invalid(f"payload: {error.errors()[0]['msg']}.") from None
        mirrored(request.config, request.context)
        if cron.thread_id and request.on_completion == "delete":
            raise Invalid("on_run_completed: only a stateless cron can delete its threads.")
        public, secrets = split_secrets({name: payload[name] for name in _WITH_SECRETS if name in payload})
        return payload | public, secrets

    async def fire(self, cron: Cron, moment: int) -> bool:
        """The server's own act: store the run of a cron's due tick. False if someone else has.

        Ticks between that one and `moment` were missed, and are not made up for.
        """
        if cron.end_time is not None and moment > cron.end_time + _LATE:
            raise Conflict("The cron's end time has passed.")
        following = _following(cron, moment)

        async def pass_tick(connection: Connection) -> None:
            if not await crons.pass_tick_if_pending(connection, cron, following):
                raise _TickIsPast

        private = cron.private
        caller = Caller(User(**private["user"]), private["signed_in"], private["headers"])
        request = RunRequest.model_validate(
            _whole_payload(cron) | {"metadata": cron.metadata, "if_not_exists": "reject"}
        )
        with suppress(_TickIsPast):
            await self._runs.create(
                caller, cron.thread_id, request, stamps={"cron_id": cron.cron_id}, condition=pass_tick
            )
            return True
        return False

    async def skip(self, cron: Cron, moment: int) -> None:
        """Move on from a due tick without a run."""
        following = _following(cron, moment)
        await self._database.write(lambda connection: crons.pass_tick_if_pending(connection, cron, following))


def _following(cron: Cron, moment: int) -> int | None:
    return _unless_over(cron, schedules.next_tick(cron.schedule, cron.timezone, moment))


def _unless_over(cron: Cron, tick: int) -> int | None:
    return tick if cron.enabled and (cron.end_time is None or tick <= cron.end_time) else None


def _creator(caller: Caller) -> Json:
    # A request's credentials would be stale by the first tick, and must not lie in a table for years.
    return {
        "user": split_secrets(caller.user.to_dict())[0],
        "signed_in": caller.signed_in,
        "headers": split_secrets(caller.headers)[0],
    }


def _whole_payload(cron: Cron) -> Json:
    return merge_secrets(cron.payload, cron.private.get("secrets"))


def _merged_payload(old: Json, changes: Json) -> Json:
    """Each field of `changes` replaces its own, and whichever other it cannot stand beside."""
    kept = dict(old)
    if "input" in changes:
        kept.pop("command", None)
    if "context" in changes and "config" in kept:
        kept["config"] = {name: item for name, item in kept["config"].items() if name != "configurable"}
    if (changes.get("config") or {}).get("configurable"):
        kept.pop("context", None)
    return kept | changes
