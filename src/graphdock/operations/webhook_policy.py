"""Where a webhook may go. A name can resolve otherwise later, so a delivery asks again and dials what it is given."""

import asyncio
import re
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx

from graphdock.config.webhooks import UrlPolicy
from graphdock.errors import Invalid

Resolver = Callable[[str], Awaitable[list[str]]]

_LOOKUP_S = 2
_PORTS = {"http": 80, "https": 443}
_HOST = re.compile(r"[\w.:-]+")
_NAT64 = ip_network("64:ff9b::/96")
_LOOPBACK_SETTING = "Set webhooks.url.disable_loopback to false to allow it"


async def resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


class WebhookPolicy:
    def __init__(self, rules: UrlPolicy, resolver: Resolver = resolve, *, off: bool = False) -> None:
        self._off = off
        self._rules = rules
        self._resolver = resolver

    async def admit(self, text: str | None) -> str | None:
        """The webhook that a run is to have. One that could never be delivered is refused now."""
        if not text or self._off:
            return None
        if (url := self.parse(text)).host:
            with suppress(OSError):  # a name that is down may come back
                async with asyncio.timeout(_LOOKUP_S):
                    await self.addresses(url)
        return text

    def parse(self, text: str) -> httpx.URL:
        """The URL, if its text is allowed. One without a host is a path of this server."""
        rules = self._rules
        if len(text) > rules.max_url_length:
            raise _refusal(f"it is longer than {rules.max_url_length} characters", "max_url_length")
        try:
            url = httpx.URL(text)
            host = url.host and url.raw_host.decode().rstrip(".")
        except (httpx.InvalidURL, ValueError):
            raise Invalid("webhook: it is not a URL.") from None
        if text.startswith("/") and not text.startswith("//"):
            if rules.disable_loopback:
                raise Invalid(f"webhook: a path calls this server itself. {_LOOPBACK_SETTING}.")
            return url
        if url.scheme not in _PORTS or not _HOST.fullmatch(host) or not 0 < _port(url) < 65536:
            raise Invalid("webhook: it must be a URL such as https://example.com/hook.")
        if rules.require_https and url.scheme != "https":
            raise _refusal("it must start with https://", "require_https")
        if rules.allowed_ports is not None and _port(url) not in rules.allowed_ports:
            raise _refusal("its port is not allowed", "allowed_ports")
        if rules.allowed_domains is not None and not any(
            _covers(domain, name) for domain in rules.allowed_domains for name in (host, url.host)
        ):
            raise _refusal(f"the host {url.host!r} is not allowed", "allowed_domains")
        return url

    async def addresses(self, url: httpx.URL) -> list[str]:
        """All that the URL's host stands for, if each is allowed. Raises `OSError` if it stands for none."""
        host = url.raw_host.decode()
        try:
            addresses = [str(ip_address(host))]
        except ValueError:
            try:
                addresses = await self._resolver(host)
            except UnicodeError:  # an empty or overlong label
                raise Invalid(f"webhook: {url.host!r} is not a host name.") from None
        for address in map(_unwrapped, addresses):
            # Clouds hand out credentials at link-local addresses.
            if address.is_link_local or address.is_multicast or address.is_unspecified:
                raise Invalid(f"webhook: {url.host!r} is a link-local, multicast or unspecified address.")
            if self._rules.disable_loopback and not _is_public(address):
                raise Invalid(f"webhook: {url.host!r} is a loopback or private address. {_LOOPBACK_SETTING}.")
        return addresses


def _port(url: httpx.URL) -> int:
    return _PORTS[url.scheme] if url.port is None else url.port


def _refusal(fault: str, setting: str) -> Invalid:
    return Invalid(f"webhook: {fault}. webhooks.url.{setting} sets this.")


def _covers(domain: str, host: str) -> bool:
    domain = domain.lower().rstrip(".")
    return host.endswith(domain[1:]) if domain.startswith("*.") else host == domain


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    site_local = isinstance(address, IPv6Address) and address.is_site_local
    return address.is_global and not address.is_reserved and not site_local


def _unwrapped(text: str) -> IPv4Address | IPv6Address:
    """An IPv6 address that only carries an IPv4 one is judged as that."""
    address = ip_address(text)
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address
