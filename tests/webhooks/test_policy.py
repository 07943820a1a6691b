"""Which URLs pass, and what is dialled. Names resolve through a table, and only loopback is ever connected to."""

import socket
import ssl

import httpx
import pytest
from pydantic import SecretStr, ValidationError

from graphdock.background.courier import Courier
from graphdock.config.webhooks import UrlPolicy, Webhooks, signing_key
from graphdock.errors import ConfigError, Invalid
from graphdock.operations.webhook_policy import WebhookPolicy
from tests.support.certificate import Certificate
from tests.webhooks.receiver import Receiver

pytestmark = pytest.mark.anyio

PUBLIC = "93.184.215.14"
OPEN = {"require_https": False, "disable_loopback": False}


def policy(*answers, **rules):
    """Each lookup takes the next of `answers`. With none left, no name resolves."""
    left = list(answers)

    async def resolve(host):
        if not left:
            raise socket.gaierror(host)
        return left.pop(0)

    return WebhookPolicy(UrlPolicy(**rules), resolve)


@pytest.mark.parametrize(
    ("url", "rules", "named"),
    [
        ("http://hooks.test/", {}, "require_https"),
        ("/own/route", {}, "disable_loopback"),
        ("https://127.0.0.1/", {}, "disable_loopback"),
        ("https://[::1]/", {}, "disable_loopback"),
        ("https://hooks.test/" + "x" * 5000, {}, "max_url_length"),
        ("https://hooks.test:8443/", {"allowed_ports": [443]}, "allowed_ports"),
        ("https://hooks.test/", {"allowed_domains": ["*.hooks.test"]}, "allowed_domains"),
        ("https://badhooks.test/", {"allowed_domains": ["*.hooks.test", "hooks.test"]}, "allowed_domains"),
        ("https://hooks.test@other.test/", {"allowed_domains": ["hooks.test"]}, "allowed_domains"),
        *(
            (url, OPEN, "URL")
            for url in ("hook", "//hooks.test/", "ftp://hooks.test/", "https://", "http://[")
        ),
        *((url, OPEN, "URL") for url in ("https://a.test:99999/", "https://a.test/\n", "https://xn--/")),
    ],
)
async def test_a_url_is_refused_with_the_setting_that_decides(url, rules, named):
    with pytest.raises(Invalid, match=f"^webhook: .*{named}"):
        await policy(**rules).admit(url)


async def test_allowed_urls_pass_even_while_their_name_is_down():
    rules = {"allowed_domains": ["*.Hooks.test", "bücher.test"], "allowed_ports": [443]}
    for url in ("https://a.b.hooks.test/x?y=1", "HTTPS://A.HOOKS.TEST.:443/", "https://bücher.test/"):
        assert await policy([PUBLIC], **rules).admit(url) == await policy(**rules).admit(url) == url


async def test_a_name_is_refused_if_any_of_its_addresses_is_private():
    plain = ("127.0.0.2", "10.0.0.1", "172.16.0.1", "192.168.0.1", "100.64.0.1", "::1", "fd12::1", "fec0::1")
    for address in (*plain, "::ffff:127.0.0.1", "64:ff9b::7f00:1", "2002:7f00:1::"):
        with pytest.raises(Invalid, match="disable_loopback"):
            await policy([PUBLIC, address]).admit("https://hooks.test/")
        assert await policy([address], **OPEN).admit("https://hooks.test/")


async def test_link_local_and_unspecified_addresses_are_refused_whatever_the_settings():
    for address in ("169.254.1.1", "fe80::1", "0.0.0.0", "::", "224.0.0.1"):
        with pytest.raises(Invalid, match="link-local"):
            await policy([address], **OPEN).admit("https://hooks.test/")


async def test_with_webhooks_off_a_run_goes_ahead_without_its_own():
    assert await WebhookPolicy(UrlPolicy(), off=True).admit("/refused/otherwise") is None


async def test_a_name_that_turns_to_loopback_after_it_was_admitted_is_not_dialled():
    with Receiver() as receiver:
        rules, url = policy(require_https=False), f"http://localhost:{receiver.server_port}/"
        await rules.admit(url)
        with pytest.raises(Invalid, match="loopback"):
            await Courier(Webhooks(), policy(["127.0.0.1"], require_https=False), None).post(url, "id", b"{}")
        assert not receiver.posts


async def test_the_checked_address_is_dialled_under_the_urls_own_name():
    with Receiver() as receiver:
        # Nothing listens on the first address, and no real resolver knows the name.
        courier = Courier(Webhooks(), policy(["127.0.0.2", "127.0.0.1"], **OPEN), None)
        host = f"hooks.test:{receiver.server_port}"
        assert (await courier.post(f"http://ana:p%40ss@{host}/in?x=1", "id", b"{}")).is_success
        headers = receiver.next("/in?x=1").headers
    assert (headers["host"], headers["authorization"]) == (host, "Basic YW5hOnBAc3M=")
    assert "webhook-signature" not in headers


async def test_the_certificate_must_be_for_the_name_and_not_for_the_address(tmp_path, monkeypatch):
    certificate = Certificate(tmp_path / "trusted.pem")
    (tmp_path / "server.pem").write_text(certificate.pem + certificate.key)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate.path))
    with Receiver(tls) as receiver:
        courier = Courier(Webhooks(), policy(["127.0.0.1"], **OPEN), None)
        assert (await courier.post(f"https://127.0.0.1:{receiver.server_port}/", "id", b"{}")).is_success
        with pytest.raises(httpx.ConnectError, match="hooks.test"):
            await courier.post(f"https://hooks.test:{receiver.server_port}/", "id", b"{}")


def test_a_secret_or_a_header_that_cannot_be_used_stops_the_start():
    for secret in ("plain words", "whsec_c2hvcnQ=", "é"):
        with pytest.raises(ConfigError, match="openssl rand"):
            signing_key(SecretStr(secret))
    for headers in ({"two words": "x"}, {"name": "a\r\nb"}):
        with pytest.raises(ValidationError, match="cannot be sent"):
            Webhooks(headers=headers)
