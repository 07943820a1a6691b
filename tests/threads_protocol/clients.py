"""Fixtures for a new user of the server at `url`."""

import httpx
import pytest
from langgraph_sdk import get_sync_client

from tests.threads_protocol.served import new_user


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
