"""The methods of A2A, over `operations`. A task outlives its connection, and any instance can answer for it."""

import hashlib
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any, get_args

from a2a.types import a2a_pb2 as pb
from a2a.utils.errors import (
    ContentTypeNotSupportedError,
    TaskNotCancelableError,
    TaskNotFoundError,
    UnsupportedOperationError,
)

from graphdock.errors import Conflict, Invalid, NotFound
from graphdock.operations.requests import RunRequest
from graphdock.operations.tasks import State, Task
from graphdock.project.inputs import GraphInput
from graphdock.protocols import jsonrpc
from graphdock.protocols.a2a import messages, views
from graphdock.protocols.a2a.versions import Version, fault, no_push, version_of
from graphdock.protocols.jsonrpc import CallId, RpcError
from graphdock.records import UNFINISHED, Assistant, Result, new_id, now
from graphdock.storage.admission import ThreadNotFound
from graphdock.web import sse
from graphdock.web.call import Call, validated
from graphdock.web.responses import Response, Stream
from graphdock.wire import Json

_PAGE, _LARGEST_PAGE = 50, 100
_ANSWER_DIGEST = "a2a_answer"


async def answer(call: Call, assistant_id: str) -> Response:
    try:
        rpc = await jsonrpc.read(call)
    except RpcError as error:
        return Response(jsonrpc.failure(error.call_id, error))
    try:
        version = version_of(rpc.method, call.header("a2a-version"))
        method, request = version.parse(rpc)
        assistant = await call.ops.assistants.get_for_use(call.caller, assistant_id)
        return await _Exchange(call, assistant, version, rpc.id).answer(method, request)
    except Exception as error:
        return Response(jsonrpc.failure(rpc.id, error))


class _Exchange:
    def __init__(self, call: Call, assistant: Assistant, version: Version, call_id: CallId) -> None:
        self._caller, self._ops = call.caller, call.ops
        self._assistant = assistant
        self._version = version
        self._call_id = call_id
        self._history_length: int | None = None
        self._text_only = False
        self._input: GraphInput | None = None

    async def answer(self, method: str, request: Any) -> Response:
        options = getattr(request, "configuration", request)
        if hasattr(options, "history_length") and options.HasField("history_length"):
            if options.history_length < 0:
                raise Invalid("historyLength: must not be negative.")
            self._history_length = options.history_length
        match method:
            case "SendMessage" if not options.return_immediately:
                task = await self._send(request, tokens=False)
                return Stream(jsonrpc.awaited(self._call_id, self._outcome(task)))
            case "SendMessage":
                task = await self._send(request, tokens=True)
                result = self._response({"task": await self._view(task)})
            case "SendStreamingMessage":
                return await self._stream(await self._send(request, tokens=True))
            case "SubscribeToTask":
                task = await self._get(request.id)
                if task.state in ("completed", "failed", "canceled"):
                    raise fault(UnsupportedOperationError, f"The task is {task.state}. Get it instead.")
                return await self._stream(task)
            case "GetTask":
                result = self._version.task(await self._view(await self._get(request.id)))
            case "CancelTask":
                result = self._version.task(await self._view(await self._cancel(request.id)))
            case _:
                result = await self._list(request)
        return Response(jsonrpc.success(self._call_id, result))

    async def _get(self, task_id: str) -> Task:
        try:
            return await self._ops.tasks.get(self._caller, self._assistant.assistant_id, _id("id", task_id))
        except NotFound:
            raise fault(TaskNotFoundError, f"Task {task_id[:100]!r} not found.") from None

    async def _cancel(self, task_id: str) -> Task:
        task = await self._get(task_id)
        try:
            return await self._ops.tasks.cancel(self._caller, task)
        except Conflict as error:
            raise fault(TaskNotCancelableError, str(error)) from None

    async def _send(self, request: pb.SendMessageRequest, *, tokens: bool) -> Task:
        if request.configuration.HasField("task_push_notification_config"):
            raise no_push()
        message, resumed = request.message, None
        context_id = _id("contextId", message.context_id)
        await self._agree_on_output(request.configuration.accepted_output_modes)
        metadata = messages.to_metadata(request)
        fields: Json = {"assistant_id": self._assistant.assistant_id, "metadata": metadata}
        if message.task_id:
            resumed = await self._awaiting(message.task_id, context_id)
            digest = hashlib.sha256(message.SerializeToString(deterministic=True)).hexdigest()[:32]
            if resumed.run.metadata.get(_ANSWER_DIGEST) == digest:
                return resumed  # a retry, which would otherwise answer the next question too
            metadata[_ANSWER_DIGEST] = digest
            if earlier_id := resumed.run.metadata.get(views.FOLLOWS):
                metadata[views.FOLLOWS] = earlier_id
            context_id = resumed.run.thread_id
            pending = [interrupt["id"] for interrupt in resumed.result.pending_interrupts()]
            fields["command"] = messages.to_command(message, pending)
        else:
            takes = await self._ops.inputs.of(self._caller, self._assistant)
            fields["input"] = messages.to_input(message, takes)
            if context_id and takes.has_messages and "messages" not in fields["input"]:
                with suppress(NotFound):
                    thread = await self._ops.threads.get(self._caller, context_id)
                    earlier = await self._ops.threads.values(thread, ["messages"])
                    metadata[views.FOLLOWS] = views.last_message_id(earlier.values)
        run = validated(RunRequest.model_validate, fields)
        try:
            return await self._ops.tasks.start(
                self._caller, context_id or new_id(), run, resumed, tokens=tokens
            )
        except ThreadNotFound:
            raise NotFound("Context", context_id) from None
        except Conflict:
            raise fault(UnsupportedOperationError, "The context is busy with another message.") from None

    async def _agree_on_output(self, modes: Sequence[str]) -> None:
        self._text_only = not messages.accepts(modes, "application/json")
        if not (messages.accepts(modes, "text/plain") or messages.accepts(modes, "text/markdown")) and (
            self._text_only or (await self._takes()).has_messages
        ):
            raise fault(ContentTypeNotSupportedError, "acceptedOutputModes: must include text/plain.")

    def _response(self, response: Json) -> Json:
        return self._version.response(views.as_text(response) if self._text_only else response)

    async def _awaiting(self, task_id: str, context_id: str) -> Task:
        task = await self._get(task_id)
        if context_id and context_id != task.run.thread_id:
            raise Invalid("contextId: the task belongs to another context.")
        if task.state != "input_required":
            message = f"The task is {task.state}, and awaits no input. Leave out taskId to start a new one."
            raise fault(UnsupportedOperationError, message)
        return task

    async def _takes(self) -> GraphInput:
        """A factory is asked once for a whole list, and a task can be read even if it fails."""
        if self._input is None:
            [self._input] = await self._ops.inputs.of_each(self._caller, [self._assistant])
        return self._input

    async def _view(self, task: Task) -> Json:
        """With the context's messages as they stand now."""
        values = None
        if self._history_length != 0:
            if (takes := await self._takes()).fields and not takes.has_messages:
                # Its messages are its own notes, unless its output has them.
                task = await self._ops.tasks.with_values(task)
                return views.task(task, task.result.values, self._history_length)
            thread = task.thread or await self._ops.threads.get(self._caller, task.run.thread_id)
            values = (await self._ops.threads.values(thread, ["messages"])).values
        given = task.run.spec.input
        if (
            task.run.status in UNFINISHED
            and isinstance(given, dict)
            and isinstance(given.get("messages"), list)
        ):
            # A thread's values take in a run's input only as the run ends.
            earlier = values.get("messages") if isinstance(values, dict) else None
            values = {"messages": _with_new(earlier, given["messages"])}
        return views.task(task, values, self._history_length)

    async def _settled(self, task: Task) -> AsyncGenerator[Task | None, None]:
        async with aclosing(self._ops.runs.result(task.run)) as waiting:
            async for result in waiting:
                yield _ended(task, result) if result else None

    async def _outcome(self, task: Task) -> AsyncGenerator[Json | None, None]:
        async with aclosing(self._settled(task)) as waiting:
            async for ended in waiting:
                shown = ended and views.task(ended, ended.result.values, self._history_length)
                yield self._response({"task": shown}) if shown else None

    async def _stream(self, task: Task) -> Response:
        return sse.response(self._frames(task, await self._view(task)))

    async def _frames(self, task: Task, first: Json) -> AsyncGenerator[bytes, None]:
        yield self._frame({"task": first})
        try:
            if task.run.status in UNFINISHED:
                async with aclosing(self._progress(task)) as progress:
                    async for frames in progress:
                        yield frames
                async for ended in self._settled(task):
                    task = ended or task
                yield b"".join(
                    self._frame(views.artifact_update(task, each, last=True))
                    for each in views.artifacts(task)
                )
            yield self._frame(views.status_update(task))
        except Exception as error:
            yield sse.frame(jsonrpc.failure(self._call_id, error))

    async def _progress(self, task: Task) -> AsyncGenerator[bytes, None]:
        tokens = views.Tokens(task)
        async with aclosing(self._ops.runs.events(task.run)) as batches:
            async for events in batches:
                updates: list[Json] = []
                for event in events:
                    if event.mode == "messages":
                        updates += tokens.updates(event)
                    elif event.mode == "metadata":
                        updates.append(views.status_update(Task(replace(task.run, status="running"))))
                yield b"".join(map(self._frame, updates)) if events else sse.HEARTBEAT

    def _frame(self, response: Json) -> bytes:
        return sse.frame(jsonrpc.success(self._call_id, self._response(response)))

    async def _list(self, request: pb.ListTasksRequest) -> Json:
        size = request.page_size if request.HasField("page_size") else _PAGE
        if not 1 <= size <= _LARGEST_PAGE:
            raise Invalid(f"pageSize: must be from 1 to {_LARGEST_PAGE}.")
        if request.status not in pb.TaskState.values():
            raise Invalid("status: is not a state of a task.")
        state: Any = request.status and pb.TaskState.Name(request.status).removeprefix("TASK_STATE_").lower()
        found: list[Task] = []
        total = 0
        if not state or state in get_args(State):
            is_bounded = request.HasField("status_timestamp_after")
            found, total = await self._ops.tasks.search(
                self._caller,
                self._assistant.assistant_id,
                thread_id=_id("contextId", request.context_id) or None,
                state=state or None,
                updated_from=request.status_timestamp_after.ToMicroseconds() if is_bounded else None,
                before=_place_in(request.page_token),
                limit=size + 1,
            )
        shown = [await self._listed(task, request.include_artifacts) for task in found[:size]]
        token = "{}:{}".format(*found[size - 1].place) if len(found) > size else ""
        return {"tasks": shown, "nextPageToken": token, "pageSize": size, "totalSize": total}

    async def _listed(self, task: Task, with_artifacts: bool) -> Json:
        if with_artifacts:
            return await self._view(await self._ops.tasks.with_values(task))
        return {name: value for name, value in (await self._view(task)).items() if name != "artifacts"}


def _ended(task: Task, result: Result) -> Task:
    status: Any = "error" if result.error else "interrupted" if result.ending == "cancelled" else "success"
    return Task(replace(task.run, status=status, updated_at=now()), result)


def _with_new(earlier: Any, given: list[Any]) -> list[Any]:
    stored = earlier if isinstance(earlier, list) else []
    ids = [getattr(message, "id", None) for message in stored]
    return [*stored, *(new for new in given if not (isinstance(new, dict) and new.get("id", "") in ids))]


def _id(field: str, value: str) -> str:
    if "\0" in value:
        raise Invalid(f"{field}: cannot contain the character U+0000.")
    return value


def _place_in(token: str) -> tuple[int, str] | None:
    if not token:
        return None
    moment, colon, run_id = _id("pageToken", token).partition(":")
    if not (colon and moment.isdecimal() and len(moment) < 19):
        raise Invalid("pageToken: must be the nextPageToken of an earlier page.")
    return int(moment), run_id
