import httpx
import pytest
from langgraph_sdk import get_sync_client

from tests.threads_protocol.served import deployed, new_user


@pytest.fixture(scope="module")
def url(make_servers, module_database):
    with (
        make_servers() as serve,
        deployed(serve, module_database, env={"KEEPALIVE_INTERVAL_SECS": 0.3}) as url,
    ):
        yield url


@pytest.fixture
def user():
    return new_user()


@pytest.fixture
def client(url, user):
    with get_sync_client(url=url, api_key=None, headers=user, timeout=30) as client:
        yield client


@pytest.fixture
def http(url, user):
    with httpx.Client(base_url=url, headers=user, timeout=30) as http:
        yield http


@pytest.fixture
def thread(client):
    return client.threads.create()["thread_id"]
