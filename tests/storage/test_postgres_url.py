from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphdock.errors import ConfigError
from graphdock.storage.postgres_url import connect_arguments


@settings(derandomize=True, database=None)
@given(st.text(min_size=1), st.text(min_size=1))
def test_any_escaped_user_and_password_come_back_whole(user, password):
    arguments = connect_arguments(f"postgres://{quote(user, safe='')}:{quote(password, safe='')}@db:5/app")
    assert (arguments["user"], arguments["password"]) == (user, password)
    assert arguments["dsn"].startswith("postgresql://db:5/app?")


@pytest.mark.parametrize("password", ["p@ss", "a/b", "50%", "what?#"])
def test_a_password_that_was_not_escaped_is_still_understood(password):
    assert connect_arguments(f"postgresql+asyncpg://me:{password}@[::1]/app")["password"] == password


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("postgres://h/d?sslmode=prefer&channel_binding=require", "sslmode=require"),
        ("postgres://h/d?sslmode=verify-full&channel_binding=require", "sslmode=verify-full"),
        ("postgres://h/d?ssl=true&pgbouncer=true", "sslmode=require"),
        ("postgres://a:1,b:2/d", "target_session_attrs=read-write"),
    ],
)
def test_options_are_translated(url, expected):
    options = set(connect_arguments(url)["dsn"].partition("?")[2].split("&"))
    assert options == {expected, "application_name=graphdock"}


def test_a_bad_url_is_refused_without_being_shown():
    with pytest.raises(ConfigError, match="DATABASE_URL") as caught:
        connect_arguments("mysql://me:hunter2@h/d")
    assert "hunter2" not in str(caught.value)
