"""Requests generated from our own OpenAPI document, valid and not, never draw a 500."""

import os
from collections import Counter

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, reject, settings
from hypothesis import strategies as st

from tests.api.setup import EMPTY, PROJECT

EXAMPLES = int(os.environ.get("SCHEMATHESIS_EXAMPLES", "12"))


@pytest.fixture(scope="module")
def server(module_serve, module_database):
    # No webhooks: a generated URL must never be dialled.
    files = {"aegra.json": {"graphs": {"steps": "./graphs.py:steps"}, "http": {"disable_webhooks": True}}}
    env = {"KEEPALIVE_INTERVAL_SECS": "0.2", "CRON_ENABLED": "false"}
    return module_serve(PROJECT, files=files, database=module_database, env=env)


def real_ids(client):
    """Generated ids name nothing, so most requests would stop at a 404."""
    thread = client.threads.create()["thread_id"]
    run = client.runs.create(thread, "steps", input=EMPTY)["run_id"]
    client.runs.join(thread, run)
    assistant = client.assistants.create("steps")["assistant_id"]
    cron = client.crons.create("steps", schedule="0 0 1 1 *", input=EMPTY)["cron_id"]
    return {
        "thread_id": thread,
        "run_id": run,
        "assistant_id": assistant,
        "cron_id": cron,
        "graph_id": "steps",
    }


@pytest.mark.timeout(1800)
def test_no_generated_request_draws_a_500(server):
    schema = schemathesis.openapi.from_dict(server.http.get("/openapi.json").json())
    operations = [result.ok() for result in schema.get_all_operations()]
    ids, failures, statuses, session = {}, {}, Counter(), requests.Session()

    for operation in operations:
        ids.update(real_ids(server.client))
        cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode)

        @settings(
            max_examples=EXAMPLES,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(cases, st.integers(0, 3))
        def send(case, made_up):
            for place in () if made_up == 3 else (case.path_parameters, case.body):
                if isinstance(place, dict):
                    place.update({name: ids[name] for name in ids if name in place})
            try:
                # Only the head is read: a stream may never end.
                with session.request(
                    **case.as_transport_kwargs(server.url), stream=True, timeout=30
                ) as response:
                    statuses[response.status_code] += 1
                    if response.status_code >= 500:
                        failures[case.operation.label] = (
                            response.status_code,
                            case.path_parameters,
                            case.query,
                            case.body,
                        )
            except (requests.exceptions.InvalidJSONError, UnicodeError):
                reject()  # the client cannot send it

        send()

    assert failures == {}
    assert len(operations) > 50
    assert min(statuses[200], statuses[422]) > len(operations)
