"""The two versions on the wire. Inside there is only 1.0: `a2a-sdk` parses both, and converts to and from 0.3."""

from typing import Any

from a2a.compat.v0_3 import conversions
from a2a.compat.v0_3 import types as old
from a2a.types import a2a_pb2 as pb
from a2a.utils import errors
from a2a.utils.proto_utils import validate_proto_required_fields
from google.protobuf.json_format import Error as JsonError
from google.protobuf.json_format import ParseDict
from google.protobuf.message import Error as ProtobufError

from graphdock.errors import Invalid
from graphdock.protocols.jsonrpc import METHOD_NOT_FOUND, RpcCall, RpcError
from graphdock.web.call import validated
from graphdock.wire import Json

_REQUESTS: dict[str, Any] = {
    "SendMessage": pb.SendMessageRequest,
    "SendStreamingMessage": pb.SendMessageRequest,
    "GetTask": pb.GetTaskRequest,
    "ListTasks": pb.ListTasksRequest,
    "CancelTask": pb.CancelTaskRequest,
    "SubscribeToTask": pb.SubscribeToTaskRequest,
}
_OLD_REQUESTS: dict[str, tuple[str, Any, Any]] = {
    "message/send": ("SendMessage", old.SendMessageRequest, conversions.to_core_send_message_request),
    "message/stream": (
        "SendStreamingMessage",
        old.SendStreamingMessageRequest,
        conversions.to_core_send_message_request,
    ),
    "tasks/get": ("GetTask", old.GetTaskRequest, conversions.to_core_get_task_request),
    "tasks/cancel": ("CancelTask", old.CancelTaskRequest, conversions.to_core_cancel_task_request),
    "tasks/resubscribe": (
        "SubscribeToTask",
        old.TaskResubscriptionRequest,
        conversions.to_core_subscribe_to_task_request,
    ),
}
_EXTENDED_CARD = ("GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard")
_LONGEST_FAULT = 300


def fault(kind: type[errors.A2AError], message: str) -> RpcError:
    info = {
        "@type": "type.googleapis.com/google.rpc.ErrorInfo",
        "reason": errors.A2A_ERROR_REASONS[kind],
        "domain": "a2a-protocol.org",
    }
    return RpcError(errors.JSON_RPC_ERROR_CODE_MAP[kind], message, [info])


def no_push() -> RpcError:
    return fault(
        errors.PushNotificationNotSupportedError, "There are no push notifications. Subscribe to the task."
    )


class Version:
    """1.0."""

    major = "1"

    def parse(self, rpc: RpcCall) -> tuple[str, Any]:
        """The method's name and its request, both as 1.0 has them."""
        try:
            method, request = self._parse(rpc)
            validate_proto_required_fields(request)
        except errors.InvalidParamsError as error:
            fields = ", ".join(each["field"] for each in (error.data or {})["errors"])
            raise Invalid(f"These fields are required: {fields}.") from None
        except (JsonError, ProtobufError, ValueError, TypeError, KeyError, OverflowError) as error:
            raise Invalid(f"params: {str(error)[:_LONGEST_FAULT]}") from None
        return method, request

    def _parse(self, rpc: RpcCall) -> tuple[str, Any]:
        # The protocol has servers pass over fields that a later minor version may add.
        return rpc.method, ParseDict(rpc.params, _REQUESTS[rpc.method](), ignore_unknown_fields=True)

    def task(self, task: Json) -> Json:
        return task

    def response(self, response: Json) -> Json:
        """`response` has one of `task`, `statusUpdate` and `artifactUpdate`."""
        return response


class _OldVersion(Version):
    """0.3."""

    major = "0"

    def _parse(self, rpc: RpcCall) -> tuple[str, Any]:
        method, model, to_core = _OLD_REQUESTS[rpc.method]
        given = validated(model.model_validate, {"id": 0, "method": rpc.method, "params": rpc.params})
        request = to_core(given)
        # The conversion takes a history length of 0 for none given.
        if method == "GetTask" and given.params.history_length == 0:
            request.history_length = 0
        elif getattr(getattr(given.params, "configuration", None), "history_length", None) == 0:
            request.configuration.history_length = 0
        return method, request

    def task(self, task: Json) -> Json:
        return self.response({"task": task})

    def response(self, response: Json) -> Json:
        result = conversions.to_compat_stream_response(ParseDict(response, pb.StreamResponse())).result
        # In 0.3, `final` marks the end of the stream, which a request for input is too.
        if (
            isinstance(result, old.TaskStatusUpdateEvent)
            and result.status.state == old.TaskState.input_required
        ):
            result.final = True
        return result.model_dump(mode="json", by_alias=True, exclude_none=True)


def version_of(method: str, header: str | None) -> Version:
    """The method's spelling decides. An `A2A-Version` header must agree with it."""
    if "pushnotificationconfig" in method.lower():
        raise no_push()
    if method in _EXTENDED_CARD:
        raise fault(errors.ExtendedAgentCardNotConfiguredError, "There is no extended card.")
    if method not in _REQUESTS and method not in _OLD_REQUESTS:
        raise RpcError(
            METHOD_NOT_FOUND, f"There is no method {method[:100]!r}. These are: {', '.join(_REQUESTS)}."
        )
    version = Version() if method in _REQUESTS else _OldVersion()
    if header and header.partition(".")[0] != version.major:
        message = f"{method} is not a method of A2A {header[:20]}. This server speaks 1.0 and 0.3."
        raise fault(errors.VersionNotSupportedError, message)
    return version
