"""The protocol's commands, each one or two operations. Every outcome, a failure too, is an envelope."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, model_validator

from graphdock.errors import NotFound
from graphdock.operations import requests
from graphdock.operations.requests import Id, Limit, Request, RunRequest, Text
from graphdock.protocols.sdk.v2.translator import MODES
from graphdock.records import EPOCH, Strategy, Thread
from graphdock.web import responses
from graphdock.web.call import Call, validated
from graphdock.wire import Json

_CODES = {401: "permission_denied", 403: "permission_denied", 501: "not_supported"}
_PHASES = {"idle": "completed", "busy": "running", "interrupted": "interrupted", "error": "failed"}


class CommandError(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Envelope(Request):
    id: Annotated[int, Field(ge=0, lt=2**53, strict=True)]
    method: str
    params: Json = {}


class Outcome(NamedTuple):
    result: Json
    applied_through: int | None = None
    """A `seq` before all events of the run that the command started."""


def success(command_id: int, outcome: Outcome) -> Json:
    meta = (
        {} if outcome.applied_through is None else {"meta": {"applied_through_seq": outcome.applied_through}}
    )
    return {"type": "success", "id": command_id, "result": outcome.result, **meta}


def failure(command_id: int | None, error: Exception) -> Json:
    if isinstance(error, CommandError):
        code, message = error.code, str(error)
    else:
        status, message = responses.status_of(error), responses.explain(error)
        code = _CODES.get(status, "invalid_argument" if status < 500 else "unknown_error")
    return {"type": "error", "id": command_id, "error": code, "message": message}


async def execute(call: Call, thread_id: str, command: Envelope) -> Outcome:
    if command.method in _UNSUPPORTED:
        raise CommandError("not_supported", _UNSUPPORTED[command.method])
    if command.method not in _COMMANDS:
        known = ", ".join(_COMMANDS)
        raise CommandError(
            "unknown_command", f"{command.method[:100]!r} is not a command. These are: {known}."
        )
    model, handler = _COMMANDS[command.method]
    return await handler(call, thread_id, validated(model.model_validate, command.params))


class _RunOptions(Request):
    config: requests.Config | None = None
    context: Json | None = None
    metadata: requests.Metadata | None = None
    langsmith_tracer: requests.LangSmithTracing | None = None
    multitask_strategy: Strategy = "enqueue"
    strict_resume: bool = False

    @model_validator(mode="before")
    @classmethod
    def _once(cls, given: Any) -> Any:
        """The JavaScript SDK sends the strategy in both spellings."""
        if isinstance(given, dict) and "multitaskStrategy" in given:
            given = dict(given)
            given.setdefault("multitask_strategy", given.pop("multitaskStrategy"))
        return given


async def _start_run(
    call: Call, thread_id: str, thread: Thread | None, options: _RunOptions, **fields: Any
) -> Outcome:
    given = {name: getattr(options, name) for name in _RunOptions.model_fields} | fields
    request = validated(RunRequest.model_validate, given | {"stream_subgraphs": True})
    run = await call.ops.runs.create(call.caller, thread_id, request, modes=MODES)
    # On an idle thread, all that is in the log lies before the next epoch.
    through = 0 if thread is None else thread.logged if thread.active else (thread.epoch + 1) * EPOCH
    return Outcome({"run_id": run.run_id}, through)


async def _pending_interrupts(call: Call, thread: Thread) -> list[str]:
    result = await call.ops.threads.values(thread, ())
    return [interrupt["id"] for interrupt in result.pending_interrupts()]


def _assistant_of(thread: Thread) -> Any:
    if not (assistant_id := thread.metadata.get("assistant_id") or thread.metadata.get("graph_id")):
        raise CommandError("no_such_run", "The thread has had no run.")
    return assistant_id


class RunStart(_RunOptions):
    assistant_id: Id
    input: Any = None


async def _run_start(call: Call, thread_id: str, params: RunStart) -> Outcome:
    """On a thread that waits at an interrupt, the input is the answer, unless the run forks from the past."""
    thread, given = None, {"input": params.input}
    with suppress(NotFound):
        thread = await call.ops.threads.get(call.caller, thread_id)
    forks = params.config and params.config.configurable.get("checkpoint_id")
    is_paused = thread and thread.status == "interrupted" and await _pending_interrupts(call, thread)
    if is_paused and params.input is not None and not forks:
        given = {"command": {"resume": params.input}}
    return await _start_run(
        call, thread_id, thread, params, assistant_id=params.assistant_id, if_not_exists="create", **given
    )


class Answer(Request):
    interrupt_id: Id
    response: Any = None
    namespace: list[str] = []
    """An interrupt's id is unique across namespaces."""


class InputRespond(_RunOptions):
    responses: Annotated[list[Answer], Field(min_length=1)]
    update: Any = None
    goto: Any = None

    @model_validator(mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        if not isinstance(given, dict) or "responses" in given:
            return given
        answer = {name: value for name, value in given.items() if name in Answer.model_fields}
        return {name: value for name, value in given.items() if name not in answer} | {"responses": [answer]}

    @model_validator(mode="after")
    def _answers_each_once(self) -> Self:
        if len({answer.interrupt_id for answer in self.responses}) < len(self.responses):
            raise ValueError("an interrupt is answered twice")
        return self


async def _input_respond(call: Call, thread_id: str, params: InputRespond) -> Outcome:
    thread = await call.ops.threads.get(call.caller, thread_id)
    pending = await _pending_interrupts(call, thread)
    resume = {answer.interrupt_id: answer.response for answer in params.responses}
    for interrupt_id in resume:
        if interrupt_id not in pending:
            raise CommandError("no_such_interrupt", f"No interrupt {interrupt_id[:100]!r} is pending.")
    command = {"resume": resume, "update": params.update, "goto": params.goto}
    return await _start_run(
        call, thread_id, thread, params, assistant_id=_assistant_of(thread), command=command
    )


class StateFork(_RunOptions):
    checkpoint_id: Id
    input: Any = None


async def _state_fork(call: Call, thread_id: str, params: StateFork) -> Outcome:
    thread = await call.ops.threads.get(call.caller, thread_id)
    try:
        await call.ops.states.get(call.caller, thread_id, {"checkpoint_id": params.checkpoint_id})
    except NotFound as error:
        raise CommandError("no_such_checkpoint", str(error)) from None
    fork = {
        "assistant_id": _assistant_of(thread),
        "checkpoint_id": params.checkpoint_id,
        "input": params.input,
    }
    started = await _start_run(call, thread_id, thread, params, **fork)
    return started._replace(result=started.result | {"thread_id": thread_id})


class _InNamespace(Request):
    namespace: list[Text] = []

    def checkpoint(self) -> Json:
        return {"checkpoint_ns": "|".join(self.namespace)}


class StateGet(_InNamespace):
    keys: list[str] | None = None


async def _state_get(call: Call, thread_id: str, params: StateGet) -> Outcome:
    state = await call.ops.states.get(call.caller, thread_id, params.checkpoint())
    values, checkpoint_id = state["values"], state["checkpoint_id"]
    if params.namespace and not checkpoint_id:
        raise CommandError("no_such_namespace", "The thread has no state in this namespace.")
    if params.keys is not None and isinstance(values, dict):
        values = {key: values[key] for key in params.keys if key in values}
    checkpoint = {"checkpoint": {"id": checkpoint_id, "ns": state["checkpoint"]["checkpoint_ns"]}}
    return Outcome({"values": values} | (checkpoint if checkpoint_id else {}))


class ListCheckpoints(_InNamespace):
    limit: Limit = 10
    before: Text | None = None


async def _list_checkpoints(call: Call, thread_id: str, params: ListCheckpoints) -> Outcome:
    states = await call.ops.states.history(
        call.caller, thread_id, limit=params.limit, before=params.before, checkpoint=params.checkpoint()
    )
    summaries = [
        {
            "id": state["checkpoint_id"],
            "timestamp": state["created_at"],
            "step": state["metadata"].get("step"),
            "metadata": state["metadata"],
        }
        for state in states
    ]
    return Outcome({"checkpoints": summaries})


class GetTree(Request):
    run_id: Id | None = None


async def _get_tree(call: Call, thread_id: str, params: GetTree) -> Outcome:
    """The graph as it stands, with the subgraphs that it is in the middle of."""
    thread = await call.ops.threads.get(call.caller, thread_id)
    newest = await call.ops.runs.of_thread(call.caller, thread_id, limit=1)
    if not newest or params.run_id not in (None, newest[0].run_id):
        raise CommandError("no_such_run", "Only the newest run of a thread has a tree.")
    status = _PHASES[thread.status]

    def node(namespace: list[str], name: str, state: Json) -> Json:
        children = [
            node([*namespace, f"{task['name']}:{task['id']}"], task["name"], task["state"])
            for task in state["tasks"]
            if task["state"]
        ]
        phase = status if state["next"] or not namespace else "completed"
        return {"namespace": namespace, "status": phase, "graph_name": name, "children": children}

    state = await call.ops.states.get(call.caller, thread_id, subgraphs=True)
    return Outcome({"tree": node([], newest[0].graph_id, state)})


_COMMANDS: dict[str, tuple[type[Request], Callable[[Call, str, Any], Awaitable[Outcome]]]] = {
    "run.start": (RunStart, _run_start),
    "input.respond": (InputRespond, _input_respond),
    "state.get": (StateGet, _state_get),
    "state.listCheckpoints": (ListCheckpoints, _list_checkpoints),
    "state.fork": (StateFork, _state_fork),
    "agent.getTree": (GetTree, _get_tree),
}
_NEEDS_SOCKET = "Subscriptions are commands only on a WebSocket. Over HTTP, POST to stream/events."
_UNSUPPORTED = {
    "input.inject": "A running graph takes no input. Send run.start, which waits its turn.",
    "subscription.reconnect": "Subscribe again, with the last `seq` as `since`.",
    "subscription.subscribe": _NEEDS_SOCKET,
    "subscription.unsubscribe": _NEEDS_SOCKET,
}
