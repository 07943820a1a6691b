"""From a request to the run that admission may store. The auth handler and the input guards come first."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from graphdock import wire
from graphdock.auth.authorizer import Authorizer
from graphdock.auth.caller import Caller
from graphdock.auth.secrets import split_secrets
from graphdock.engine.resources import Resources
from graphdock.engine.run_config import private_of
from graphdock.errors import Invalid, NotFound
from graphdock.operations.assistants import Assistants
from graphdock.operations.requests import RunRequest, ThreadCreate
from graphdock.operations.rules import mirror_changes, mirrored
from graphdock.operations.threads import Threads
from graphdock.operations.webhook_policy import WebhookPolicy
from graphdock.records import (
    SECOND,
    Assistant,
    Run,
    RunSpec,
    Thread,
    new_id,
)
from graphdock.storage.admission import NewRun
from graphdock.wire import Json


class RunDrafts:
    def __init__(
        self,
        resources: Resources,
        authorizer: Authorizer,
        threads: Threads,
        assistants: Assistants,
        webhooks: WebhookPolicy,
    ) -> None:
        self._resources = resources
        self._authorizer = authorizer
        self._threads = threads
        self._assistants = assistants
        self._webhooks = webhooks
        self._cap = resources.settings.auth.limits.active_runs

    async def authorize(
        self,
        caller: Caller,
        thread_id: str | None,
        request: RunRequest,
        modes: Sequence[str] | None = None,
        whole_state: bool = False,
        run_id: str | None = None,
        stamps: Json | None = None,
    ) -> tuple[NewRun, Run, RunRequest]:
        """The run and its request, as the auth handler leaves them. Nothing is stored."""
        if thread_id and request.on_completion == "delete":
            raise Invalid("on_completion: only a stateless run can delete its thread.")
        assistant_id = self._assistants.resolve(request.assistant_id)
        spec = self._spec(
            request, thread_id is None, request.stream_mode if modes is None else modes, whole_state
        )
        value: Json = {
            "assistant_id": assistant_id,
            "thread_id": thread_id or new_id(),
            "run_id": run_id or new_id(),
            "status": "pending",
            "metadata": (request.metadata or {}) | (stamps or {}),
            "multitask_strategy": request.multitask_strategy,
            "prevent_insert_if_inflight": request.multitask_strategy == "reject",
            "if_not_exists": request.if_not_exists,
            "after_seconds": request.after_seconds,
            "kwargs": {
                name: getattr(spec, name) for name in ("input", "command", "config", "context", "webhook")
            },
        }
        run_id, own_thread_id = value["run_id"], value["thread_id"]
        before = (dict(spec.config.get("configurable", {})), dict(spec.context))
        scope = await self._authorizer.authorize(caller, "threads", "create_run", value)
        for name in ("input", "command", "config", "context", "webhook"):
            setattr(spec, name, value["kwargs"].get(name))
        if self._authorizer.enabled:
            spec.config, spec.context = mirror_changes(before, spec.config or {}, spec.context or {})
            request = _as_rewritten(request, value)
        if self._resources.guards.input:
            await self._resources.guards.check_input(spec.input, spec.command)
        if spec.webhook is not None:
            spec.webhook = await self._webhooks.admit(spec.webhook)
        metadata = value["metadata"] or {}
        draft = Run(
            run_id=run_id,
            thread_id=own_thread_id,
            assistant_id=assistant_id,
            graph_id="",
            owner=caller.user.identity,
            multitask_strategy=request.multitask_strategy,
            created_at=0,
            updated_at=0,
            metadata=metadata,
            spec=spec,
        )
        assistant_scope = await self._assistants.scope_for_use(caller, assistant_id)
        thread_scopes = [scope]
        if thread_id:
            thread_scopes.append(await self._threads.scope(caller, "read", thread_id))
        new = NewRun(
            run_id=run_id,
            thread_id=own_thread_id,
            assistant_id=assistant_id,
            build=partial(self._build, caller, draft),
            assistant_scope=assistant_scope,
            thread_scopes=thread_scopes,
            delay=int(request.after_seconds * SECOND),
            cap=(caller.user.identity, self._cap) if self._cap else None,
        )
        return new, draft, request

    async def with_thread(self, caller: Caller, new: NewRun, draft: Run, request: RunRequest) -> NewRun:
        """The thread gets what the auth handler has stamped on the run, as on the caller's other resources."""
        if draft.spec.temporary:
            thread = self._threads.new_record(caller, new.thread_id, draft.metadata)
        else:
            given = request.metadata or {}
            stamps = {key: item for key, item in draft.metadata.items() if given.get(key) != item}
            thread = await self._threads.authorized_record(
                caller, ThreadCreate(thread_id=new.thread_id, metadata=stamps)
            )
        return replace(new, thread=thread, claimant=None)

    def _spec(self, request: RunRequest, stateless: bool, modes: Sequence[str], whole_state: bool) -> RunSpec:
        config, context = mirrored(request.config, request.context)
        checkpoint = request.coordinates()
        named = request.config.configurable.get("checkpoint_id") if request.config else None
        if named and isinstance(named, str):
            checkpoint.setdefault("checkpoint_id", named)
        during = {None: None, True: "async", False: "exit"}[request.checkpoint_during]
        durability: Any = request.durability or during or self._resources.settings.durability
        return RunSpec(
            input=request.input,
            command=wire.plain(request.command) if request.command else None,
            config=config,
            context=context,
            checkpoint=checkpoint or None,
            stream_mode=list(modes),
            subgraphs=request.stream_subgraphs,
            whole_state=whole_state,
            interrupt_before=request.interrupt_before,
            interrupt_after=request.interrupt_after,
            durability=durability,
            strict_resume=request.strict_resume,
            webhook=request.webhook,
            temporary=stateless and request.on_completion != "keep",
            langsmith_tracer=request.langsmith_tracer.model_dump() if request.langsmith_tracer else None,
        )

    def _build(self, caller: Caller, draft: Run, assistant: Assistant, thread: Thread) -> Run:
        """The run's settings over its assistant's, and its metadata over the thread's and the assistant's."""
        if assistant.graph_id not in self._resources.graphs:
            raise NotFound("Graph", assistant.graph_id)
        # Runs that are admitted together get one `assistant`, and a node may change in place what it is handed.
        config, settings, metadata = wire.plain((assistant.config, assistant.context, assistant.metadata))
        own = draft.spec.config or {}
        configurable, secret_settings = split_secrets(
            config.get("configurable", {}) | own.get("configurable", {})
        )
        context, secret_context = split_secrets(settings | (draft.spec.context or {}))
        ids = {"graph_id": assistant.graph_id, "assistant_id": assistant.assistant_id}
        return replace(
            draft,
            graph_id=assistant.graph_id,
            metadata=metadata | thread.metadata | draft.metadata | ids,
            spec=replace(draft.spec, config=config | own | {"configurable": configurable}, context=context),
            private=private_of(caller, secret_settings, secret_context),
        )


def _as_rewritten(request: RunRequest, value: Json) -> RunRequest:
    """`request` with the options that an auth handler has changed."""
    names = ("multitask_strategy", "if_not_exists", "after_seconds")
    changed = {name: value[name] for name in names if value.get(name) not in (None, getattr(request, name))}
    return RunRequest.model_validate(dict(request) | changed) if changed else request
