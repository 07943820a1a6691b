"""One try at a webhook: signed as Standard Webhooks says, and sent only to an address that the policy has passed.

It uses httpx's transports without a client, so no redirect, cookie or proxy setting can lead it elsewhere.
"""

import asyncio
import base64
import hmac
import time
from typing import Any

import httpx

from graphdock.config.webhooks import Webhooks, signing_key
from graphdock.operations.webhook_policy import WebhookPolicy

_CONNECT_S = 5


class Courier:
    def __init__(self, options: Webhooks, policy: WebhookPolicy, own_app: Any) -> None:
        """`own_app` is the ASGI app that gets the webhooks whose URL is a path."""
        self._headers = options.headers
        self._key = signing_key(options.secret) if options.secret else None
        self._policy = policy
        self._own_app = own_app
        self._transport: httpx.AsyncHTTPTransport | None = None
        self._opening = asyncio.Lock()

    async def _network(self) -> httpx.AsyncHTTPTransport:
        async with self._opening:
            if self._transport is None:
                # A kept connection is found by its address, and would serve another name unchecked.
                limits = httpx.Limits(max_keepalive_connections=0)
                # Loading the certificate authorities takes long enough to stall the loop.
                self._transport = await asyncio.to_thread(httpx.AsyncHTTPTransport, limits=limits)
        return self._transport

    async def post(self, target: str, message_id: str, body: bytes) -> httpx.Response:
        """The reply, without its body. Raises `Invalid` if the policy refuses the URL."""
        url = self._policy.parse(target)
        headers = self._headers_for(url, message_id, body)
        if not url.host:
            request = httpx.Request(
                "POST", httpx.URL("http://localhost").join(url), headers=headers, content=body
            )
            return await _send(httpx.ASGITransport(self._own_app), request)

        headers["host"] = url.netloc.decode()
        extensions = {"sni_hostname": url.raw_host.decode(), "timeout": {"connect": _CONNECT_S}}
        failure: Exception = OSError("The host has no address.")
        for address in await self._policy.addresses(url):
            pinned = url.copy_with(host=address, userinfo=b"")
            try:
                request = httpx.Request("POST", pinned, headers=headers, content=body, extensions=extensions)
                return await _send(await self._network(), request)
            except (httpx.ConnectError, httpx.ConnectTimeout) as error:
                failure = error
        raise failure

    def _headers_for(self, url: httpx.URL, message_id: str, body: bytes) -> httpx.Headers:
        headers = httpx.Headers({"content-type": "application/json", "user-agent": "graphdock"})
        if url.userinfo:
            headers["authorization"] = (
                f"Basic {base64.b64encode(f'{url.username}:{url.password}'.encode()).decode()}"
            )
        headers.update(self._headers)
        sent_at = str(int(time.time()))
        headers.update({"webhook-id": message_id, "webhook-timestamp": sent_at})
        if self._key:
            digest = hmac.digest(self._key, f"{message_id}.{sent_at}.".encode() + body, "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(digest).decode()}"
        return headers


async def _send(transport: httpx.AsyncBaseTransport, request: httpx.Request) -> httpx.Response:
    response = await transport.handle_async_request(request)
    await response.aclose()
    return response
