"""What a graph is handed: its config, its context and its caller. The server's keys win over a client's."""

import uuid
from typing import Any

from langgraph.types import Command, Send

from graphdock.auth.caller import Caller, User
from graphdock.auth.secrets import merge_secrets
from graphdock.records import Run
from graphdock.telemetry.secrets import HIDDEN
from graphdock.wire import Json

STRICT_RESUME = "__pregel_strict_resume"

_IDS = ("run_id", "thread_id", "assistant_id", "graph_id")


def private_of(caller: Caller, configurable: Json, context: Json) -> Json:
    """What `Run.private` holds, given the secret parts of the run's settings."""
    return {
        "user": caller.user.to_dict(),
        "signed_in": caller.signed_in,
        "headers": caller.headers,
        "request_id": caller.request_id,
        "trace": caller.trace,
        "configurable": configurable,
        "context": context,
    }


def caller_of(run: Run) -> Caller:
    private = run.private
    return Caller(
        user=User(**private["user"]),
        signed_in=private["signed_in"],
        headers=private["headers"],
        request_id=private["request_id"],
        trace=private["trace"],
    )


def secret_keys(run: Run) -> set[str]:
    return {*run.private["configurable"], *run.private["headers"]}


def context_of(run: Run) -> Json:
    """A context mirrors `configurable`, so a client cannot claim the server's keys there either."""
    context = merge_secrets(run.spec.context, run.private["context"])
    for name in _IDS:
        if name in context:
            context[name] = getattr(run, name)
    if "user_id" in context and run.private["signed_in"]:
        context["user_id"] = run.owner
    return context


def config_for(caller: Caller, config: Json, ids: Json) -> Json:
    """`config` with the caller's keys and `ids` in its `configurable`."""
    user, given = caller.user, config.get("configurable") or {}
    configurable = {
        **given,
        **caller.headers,
        **ids,
        "user_id": user.identity if caller.signed_in else given.get("user_id", user.identity),
        "user_display_name": user.display_name or user.identity,
        "langgraph_auth_user": user,
        "langgraph_auth_user_id": user.identity,
        "langgraph_auth_permissions": user.permissions,
        "langgraph_request_id": caller.request_id,
    }
    return config | {"configurable": configurable}


def config_of(run: Run, caller: Caller) -> Json:
    """Without the checkpoint to start from, which depends on what earlier attempts stored."""
    stored = run.spec.config
    given = stored | {"configurable": merge_secrets(stored["configurable"], run.private["configurable"])}
    ids = {name: getattr(run, name) for name in _IDS}
    config = config_for(caller, given, ids)
    config["metadata"] = {**stored.get("metadata", {}), **run.metadata, **ids, "run_attempt": run.attempt}
    # LangSmith's tracer copies every scalar of `configurable` for which the metadata has no entry.
    for name in secret_keys(run):
        if isinstance(config["configurable"].get(name), str | int | float):
            config["metadata"].setdefault(name, HIDDEN)
    if run.attempt == 1:
        config["run_id"] = uuid.UUID(run.run_id)
    return config


def at(config: Json, **keys: Any) -> Json:
    """`config` with further keys in its `configurable`."""
    return config | {"configurable": config["configurable"] | keys}


def to_command(command: Json) -> Command[Any]:
    goto, update = command.get("goto") or [], command.get("update")
    targets = [
        Send(target["node"], target.get("input")) if isinstance(target, dict) else target
        for target in (goto if isinstance(goto, list) else [goto])
    ]
    pairs = [tuple(pair) for pair in update] if isinstance(update, list) else update
    return Command(update=pairs, goto=targets, resume=command.get("resume"))
