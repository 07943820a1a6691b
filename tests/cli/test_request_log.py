import json

import pytest

from tests.cli.project_files import CONFIG, FILES


@pytest.fixture(scope="module")
def server(module_serve):
    config = CONFIG | {
        "http": {"logging_headers": {"includes": ["x-*", "authorization"], "excludes": ["x-no"]}}
    }
    return module_serve(files=FILES | {"aegra.json": config}, env={"LOG_EXCLUDE_PATHS": "/assistants, /info"})


def lines_of(server, request_id):
    server.wait_for_log(f'"{request_id}"')
    return [line for line in map(json.loads, server.log.splitlines()) if line.get("request_id") == request_id]


def test_a_request_is_logged_once_with_its_id_and_chosen_headers_but_no_secret(server):
    headers = {
        "x-request-id": "r1",
        "x-team": "a",
        "x-no": "b",
        "x-auth-token": "hunter2",
        "authorization": "hunter2",
    }
    response = server.http.get("/threads/a%0Ab?token=hunter2", headers=headers)
    assert response.headers["x-request-id"] == "r1"
    [line] = lines_of(server, "r1")
    assert (line["event"], line["status"]) == ("GET /threads/a%0Ab", response.status_code)
    assert line["headers"] == {"x-request-id": "r1", "x-team": "a"}
    assert "hunter2" not in server.log


def test_probes_and_excluded_paths_are_logged_only_when_they_fail(server):
    quiet = [server.http.get(path).headers["x-request-id"] for path in ("/ready", "/info")]
    failed = server.http.get("/assistants/gone", headers={"x-request-id": "x" * 500}).headers["x-request-id"]
    assert len(failed) == 36
    assert [line["event"] for line in lines_of(server, failed)] == ["GET /assistants/gone"]
    assert not any(request_id in server.log for request_id in quiet)
