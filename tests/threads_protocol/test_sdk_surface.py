"""Every public method of the Python SDK, called with every argument, must find a route that knows what it sends.

A new release of the SDK fails here with the route, field or query parameter that it added.
"""

import inspect
import json
from collections.abc import Iterator
from datetime import UTC, datetime

import httpx
import pytest
from langgraph_sdk.client import LangGraphClient, SyncLangGraphClient
from pydantic import TypeAdapter, ValidationError

from graphdock.protocols import sdk
from graphdock.protocols.sdk.store import ItemAddress
from graphdock.protocols.sdk.v2.routes import routes as v2_routes
from graphdock.web.routing import Router

GROUPS = ("assistants", "threads", "runs", "crons", "store")
ROUTER = Router([*sdk.routes, *v2_routes])
ONLY_IN_THE_CLIENT = {"self", "headers", "params", "on_run_created", "response_format"}
SAMPLES = {
    "namespace": ["a"],
    "payloads": [{"assistant_id": "a"}],
    "supersteps": [{"updates": [{"values": {}, "as_node": "a"}]}],
    "command": {"resume": 1, "update": {"a": 1}, "goto": "a"},
    "checkpoint": {"checkpoint_ns": "", "checkpoint_id": "a"},
    "langsmith_tracing": {"project_name": "a", "example_id": "a"},
    "end_time": datetime(2100, 1, 1, tzinfo=UTC),
    "timezone": "UTC",
    "metadata": {"a": 1},
    "version": "v1",
}


def public_methods(client):
    return {
        f"{group}.{name}": method
        for group in GROUPS
        for name, method in inspect.getmembers(getattr(client, group), inspect.ismethod)
        if not name.startswith("_")
    }


class Sent(BaseException):
    """Stops the SDK at its first request."""


def stop(request):
    raise Sent(request)


METHODS = public_methods(
    SyncLangGraphClient(httpx.Client(base_url="http://server", transport=httpx.MockTransport(stop)))
)


def request_of(name):
    method = METHODS[name]
    arguments, keywords = [], {}
    for parameter in inspect.signature(method).parameters.values():
        if parameter.name not in ONLY_IN_THE_CLIENT:
            is_label = parameter.name == "namespace" and name.startswith("assistants")
            value = "a" if is_label else SAMPLES.get(parameter.name, "a")
            if parameter.kind is parameter.POSITIONAL_ONLY:
                arguments.append(value)
            else:
                keywords[parameter.name] = value
    with pytest.raises(Sent) as sent:
        if name == "threads.stream":
            with method(assistant_id="a") as stream:
                stream.run.start(input={})
        elif isinstance(result := method(*arguments, **keywords), Iterator):
            next(result)
    return sent.value.args[0]


def test_both_clients_have_the_same_methods_and_no_group_is_left_out():
    client = LangGraphClient(httpx.AsyncClient(transport=httpx.MockTransport(stop)))
    assert vars(client).keys() == {"http", *GROUPS}
    assert public_methods(client).keys() == METHODS.keys()


@pytest.mark.parametrize("name", METHODS)
def test_a_route_knows_all_that_the_method_sends(name):
    request = request_of(name)
    found = ROUTER.match(request.method, [part for part in request.url.path.split("/") if part])
    assert isinstance(found, tuple), f"No route for {request.method} {request.url.path}"
    route = found[0]
    query = route.types.get("query")
    assert set(request.url.params) <= set(query.model_fields if query else ())
    if body := json.loads(request.content or "null"):
        model = (
            TypeAdapter(ItemAddress) if name == "store.delete_item" else route.body
        )  # it takes a query too
        assert model, f"{route.path} reads no body"
        try:
            model.validate_python(body)
        except ValidationError as error:  # the sample values are mostly of the wrong type
            assert [fault["loc"] for fault in error.errors() if fault["type"] == "extra_forbidden"] == []
