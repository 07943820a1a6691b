"""`get_client()` and `get_sync_client()` without a URL call this server, in process.

The SDK has no hook for that: the first imports LangChain's server, and the second dials a fixed port. So both names
are replaced before the project is imported. With a URL they are the SDK's own.
"""

from collections.abc import Callable, Mapping
from functools import wraps
from importlib import import_module
from typing import Any

import httpx
import langgraph_sdk
from langgraph_sdk.client import LangGraphClient, SyncLangGraphClient

from graphdock.config.settings import Settings
from graphdock.web.loopback import Loopback

_TIMEOUT_S = 300
_GETTERS = (
    ("get_client", "_async", LangGraphClient, httpx.AsyncClient),
    ("get_sync_client", "_sync", SyncLangGraphClient, httpx.Client),
)


def install_loopback(settings: Settings) -> Loopback:
    """A process has one, because the clients that a project has made outlive a server that is started again."""
    loopback: Loopback | None = getattr(langgraph_sdk.get_client, "loopback", None)
    if loopback is None:
        loopback = Loopback()
        for name, package, sdk_client, http_client in _GETTERS:
            getter = _getter(getattr(langgraph_sdk, name), loopback, sdk_client, http_client)
            for module in ("", ".client", f".{package}", f".{package}.client"):
                setattr(import_module(f"langgraph_sdk{module}"), name, getter)
    loopback.base_url = settings.local_url + settings.http.mount_prefix
    return loopback


def _getter(original: Callable[..., Any], loopback: Loopback, sdk_client: Any, http_client: Any) -> Any:
    def in_process(api_key: Any = None, headers: Mapping[str, str] | None = None, timeout: Any = None) -> Any:
        # Unlike the SDK, it does not send a LangSmith key from the environment as a credential.
        key = {"x-api-key": api_key} if isinstance(api_key, str) else {}
        return sdk_client(
            http_client(
                base_url=loopback.base_url,
                transport=loopback,
                headers={"accept-encoding": "identity", **key, **(headers or {})},
                timeout=_TIMEOUT_S if timeout is None else timeout,
            )
        )

    @wraps(original)
    def getter(*, url: str | None = None, **options: Any) -> Any:
        return in_process(**options) if url is None else original(url=url, **options)

    vars(getter)["loopback"] = loopback
    return getter
