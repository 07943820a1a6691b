"""Health, server information, CORS and error responses."""

import pytest

from tests.conformance.support import EMPTY, new_id

ORIGIN = {"Origin": "http://localhost:3000"}


def test_ok_answers_true(http):
    assert http.get("/ok").json().get("ok") is True


def test_info_reports_a_version_and_feature_flags(http):
    info = http.get("/info").json()
    assert isinstance(info["version"], str)
    assert info["flags"]["assistants"] is True


@pytest.mark.aegra
def test_health_ready_and_live_answer_200(http):
    assert [http.get(path).status_code for path in ("/health", "/ready", "/live")] == [200] * 3


def test_docs_page_and_openapi_document_are_served(http):
    assert http.get("/docs").headers["content-type"].startswith("text/html")
    assert "/threads/{thread_id}/runs/stream" in http.get("/openapi.json").json()["paths"]


def test_a_page_on_a_loopback_origin_may_send_custom_headers_and_json_as_text(http):
    asked = {"Access-Control-Request-Method": "PATCH", "Access-Control-Request-Headers": "x-mine"}
    response = http.options("/threads", headers=ORIGIN | asked)
    assert response.is_success
    assert response.headers["access-control-allow-origin"] in ("*", ORIGIN["Origin"])
    assert "x-mine" in response.headers["access-control-allow-headers"]
    as_text = ORIGIN | {"content-type": "text/plain"}
    created = http.post("/threads", content='{"metadata": {"a": 1}}', headers=as_text)
    assert created.json()["metadata"]["a"] == 1


def test_cors_exposes_the_headers_that_browser_clients_read(http):
    exposed = http.get("/info", headers=ORIGIN).headers["access-control-expose-headers"].lower()
    assert {"content-location", "x-pagination-next"} <= set(exposed.replace(" ", "").split(","))


def test_unknown_resources_answer_404(http, thread):
    paths = [
        f"/assistants/{new_id()}",
        f"/assistants/{new_id()}/schemas",
        f"/threads/{new_id()}",
        f"/threads/{new_id()}/state",
        f"/threads/{thread}/runs/{new_id()}",
    ]
    assert {path: http.get(path).status_code for path in paths} == dict.fromkeys(paths, 404)


def test_error_body_has_a_detail_string(http):
    assert "not found" in http.get(f"/threads/{new_id()}").json()["detail"].lower()


def test_malformed_json_and_invalid_search_fields_answer_422(http):
    headers = {"content-type": "application/json"}
    assert http.post("/threads", content=b"{oops", headers=headers).status_code == 422
    for body in ({"status": "asleep"}, {"limit": -1}, {"sort_by": "colour"}):
        assert http.post("/threads/search", json=body).status_code == 422, body


def test_invalid_run_fields_answer_422_and_create_no_run(http, client, thread):
    faults = {
        "assistant_id": None,
        "durability": "x",
        "stream_mode": "x",
        "multitask_strategy": "x",
    }
    for field, value in faults.items():
        body = {"assistant_id": "steps", "input": EMPTY, field: value}
        assert http.post(f"/threads/{thread}/runs", json=body).status_code == 422, field
    assert client.runs.list(thread) == []
