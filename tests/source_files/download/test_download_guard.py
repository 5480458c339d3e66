"""Links stay off private addresses. Only this file's own loopback servers are ever contacted."""

import ssl
import subprocess

import pytest

from source_files.download import transport
from source_files.download.downloader import Downloader
from source_files.download.errors import DownloadError, Failure
from source_files.download.request import DownloadPolicy
from tests.web_server import Handler, WebServer, redirect_to


@pytest.fixture
def portal():
    with WebServer() as server:
        yield server


@pytest.fixture
def intranet():
    with WebServer() as server:
        server.serve("/secret", b"secret")
        yield server


@pytest.fixture
def downloader():
    with Downloader() as downloader:
        yield downloader


def failure_of(downloader, url, site=None):
    with pytest.raises(DownloadError) as caught:
        downloader.fetch(url, site=site)
    return caught.value.failure


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.0.1", "169.254.0.1", "100.64.0.1"),
        *("0.0.0.0", "224.0.0.1", "255.255.255.255", "::", "::1", "fe80::1", "fd00::1", "fec0::1"),
        *("ff0e::1", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"),
    ],
)
def test_private_address_classes(address):
    assert not transport.is_public(address)


@pytest.mark.parametrize("address", ["200.1.2.3", "2800:40::1", "64:ff9b::c801:203"])
def test_public_address_classes(address):
    assert transport.is_public(address)


def test_what_naming_a_site_opens_up():
    assert transport.private_endpoints(["10.0.0.1"], 8080) == {("10.0.0.1", 8080)}
    assert transport.private_endpoints(["10.0.0.1"], 80) == {("10.0.0.1", 80), ("10.0.0.1", 443)}
    assert not transport.private_endpoints(["200.1.2.3", "10.0.0.1"], 80)


def test_a_link_reaches_the_portal_under_any_name(portal, downloader):
    link = portal.serve("/a", b"data").replace("127.0.0.1", "localhost")
    assert downloader.fetch(link, site=portal.url).body == b"data"


def test_neither_a_link_nor_a_redirect_reaches_another_address(portal, intranet, downloader):
    secret = intranet.url + "/secret"
    detour = portal.serve("/a", redirect_to(secret))
    assert failure_of(downloader, secret, portal.url) == Failure.PRIVATE_ADDRESS
    assert failure_of(downloader, detour, portal.url) == Failure.PRIVATE_ADDRESS
    assert failure_of(downloader, detour) == Failure.PRIVATE_ADDRESS
    assert downloader.probe(detour, site=portal.url) is None
    assert intranet.connections == 0


def test_a_typed_url_may_be_private_but_lends_its_connection_to_no_link(
    portal, intranet, downloader
):
    assert downloader.fetch(intranet.url + "/secret").body == b"secret"
    assert failure_of(downloader, intranet.url + "/secret", portal.url) == Failure.PRIVATE_ADDRESS


def test_a_name_that_changes_its_address_is_judged_on_the_new_one(portal, downloader, monkeypatch):
    answers = iter([["127.0.0.1"], ["127.0.0.2"]])
    monkeypatch.setattr(transport, "resolve", lambda *_: next(answers))
    assert failure_of(downloader, portal.serve("/a", b"data")) == Failure.PRIVATE_ADDRESS


def test_local_files_are_out_of_reach(portal, downloader, tmp_path):
    secret = tmp_path / "secret.csv"
    secret.write_text("secret")
    for link in (secret.as_uri(), str(secret), portal.serve("/a", redirect_to(secret.as_uri()))):
        assert failure_of(downloader, link, portal.url) == Failure.BAD_URL


def test_the_users_proxy_is_used_but_not_for_a_private_link(portal, intranet, monkeypatch):
    with WebServer() as proxy:
        proxy.serve("/a", b"proxied")
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        with Downloader() as downloader:
            assert downloader.fetch(portal.url + "/a").body == b"proxied"
            failure = failure_of(downloader, intranet.url + "/a", portal.url)
    assert (failure, len(proxy.log)) == (Failure.PRIVATE_ADDRESS, 1)


class SocksProxy(Handler):
    """Accepts a SOCKS 5 connection, and then answers in the place of its target."""

    def handle(self):
        for answer in b"\5\0", b"\5\0\0\1" + bytes(6):
            self.request.recv(1024)
            self.request.sendall(answer)
        super().handle()


def test_a_socks_proxy_is_used_and_an_unknown_kind_is_explained(portal, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    with WebServer() as proxy:
        proxy.RequestHandlerClass = SocksProxy
        proxy.serve("/a", b"proxied")
        monkeypatch.setenv("http_proxy", proxy.url.replace("http", "socks5"))
        with Downloader() as downloader:
            assert downloader.fetch(portal.url + "/a").body == b"proxied"
        monkeypatch.setenv("http_proxy", proxy.url.replace("http", "socks4"))
        once = DownloadPolicy(attempts=1)
        with Downloader(once) as downloader, pytest.raises(DownloadError, match="of kind socks4"):
            downloader.fetch(portal.url + "/a")


def test_a_self_signed_certificate_is_refused(downloader, tmp_path):
    pem = tmp_path / "server.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost"
    subprocess.run([*request.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    with WebServer(tls=tls) as server:
        assert failure_of(downloader, server.serve("/a", b"data")) == Failure.TLS
