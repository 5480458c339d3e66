"""Connections that reach only public addresses and those of the site that the user named.

They also give up on a server that drips.
"""

import logging
import socket
import ssl
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address
from pathlib import Path
from typing import Any

import httpcore
import httpx

from source_files.download.credentials import without_credentials
from source_files.download.request import DownloadPolicy
from source_files.errors import SourceError

Endpoint = tuple[str, int]

WEB_PORTS = (80, 443)
PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")
NAT64 = IPv6Network("64:ff9b::/96")
# The request extension that holds the private endpoints which this request may reach.
ALLOWED = "allowed_private_endpoints"
IDLE_CONNECTIONS = 16
IDLE_SECONDS = 5


def resolve(host: str, port: int) -> list[str]:
    """The host's addresses, in the system's order of preference."""
    answers = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(answer[4][0]) for answer in answers))


def is_public(address: str) -> bool:
    """False for a loopback, private, link-local, multicast or reserved address in any form."""
    parsed = ip_address(address)
    if isinstance(parsed, IPv6Address):
        if parsed.is_site_local:
            return False
        translated = IPv4Address(parsed.packed[-4:]) if parsed in NAT64 else None
        parsed = parsed.ipv4_mapped or parsed.sixtofour or translated or parsed
    return parsed.is_global and not parsed.is_multicast and not parsed.is_reserved


def private_endpoints(addresses: list[str], port: int) -> frozenset[Endpoint]:
    """The private endpoints that a user opens up by naming a site at these addresses."""
    # A public site cannot earn a way in by listing a private address beside its own.
    if any(map(is_public, addresses)):
        return frozenset()
    ports = WEB_PORTS if port in WEB_PORTS else (port,)
    return frozenset((address, each) for address in addresses for each in ports)


def _redact(record: logging.LogRecord) -> bool:
    if isinstance(record.args, tuple):
        record.args = tuple(
            without_credentials(str(arg)) if isinstance(arg, httpx.URL) else arg
            for arg in record.args
        )
    return True


# httpx logs each request's URL, and a worker that logs at INFO would print it.
logging.getLogger("httpx").addFilter(_redact)


class PrivateAddress(Exception):
    """A host has no address that the request may reach."""


class GuardedTransport(httpx.BaseTransport):
    """Keeps one pool for each set of allowed endpoints, so reuse cannot bypass the guard."""

    def __init__(self, policy: DownloadPolicy) -> None:
        self._policy = policy
        self._proxies = urllib.request.getproxies()
        self._pools: dict[object, httpcore.ConnectionPool] = {}
        self._lock = threading.Lock()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        url, allowed = request.url, request.extensions[ALLOWED]
        host, proxy = url.raw_host.decode(), self._proxy_for(url)
        if proxy:
            # The proxy makes the connection, so the name is all that can be vetted from here.
            with suppress(httpcore.ConnectError):
                _vetted_addresses(host, port_of(url), allowed)
        reply = self._pool(url.scheme, proxy, allowed).handle_request(
            httpcore.Request(
                request.method,
                httpcore.URL(scheme=url.scheme, host=host, port=url.port, target=url.raw_path),
                headers=request.headers.raw,
            )
        )
        return httpx.Response(reply.status, headers=reply.headers, stream=_Body(reply))

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()

    def _proxy_for(self, url: httpx.URL) -> str | None:
        proxy = self._proxies.get(url.scheme) or self._proxies.get("all")
        if not proxy or urllib.request.proxy_bypass(url.netloc.decode()):
            return None
        proxy = proxy if "://" in proxy else f"http://{proxy}"
        if (scheme := proxy.partition("://")[0].lower()) not in PROXY_SCHEMES:
            supported = ", ".join(PROXY_SCHEMES)
            raise httpcore.ProxyError(f"the proxy is of kind {scheme}. Use one of {supported}")
        return proxy

    def _pool(
        self, scheme: str, proxy: str | None, allowed: frozenset[Endpoint]
    ) -> httpcore.ConnectionPool:
        key = (scheme, proxy, allowed)
        with self._lock:
            if key not in self._pools:
                via = httpx.Proxy(proxy) if proxy else None
                tls = _tls_context(self._policy.extra_authorities) if scheme == "https" else None
                self._pools[key] = httpcore.ConnectionPool(
                    ssl_context=tls,
                    proxy=httpcore.Proxy(str(via.url), via.raw_auth) if via else None,
                    max_connections=None,
                    max_keepalive_connections=IDLE_CONNECTIONS,
                    keepalive_expiry=IDLE_SECONDS,
                    network_backend=_Backend(self._policy, None if via else allowed),
                )
            return self._pools[key]


_usual_context = cache(httpx.create_ssl_context)


def _tls_context(authorities: Path | None) -> ssl.SSLContext:
    if not authorities:
        return _usual_context()
    context = httpx.create_ssl_context()
    # What a broken chain lacks is usually an intermediate certificate, and not a root.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        if b"-----BEGIN" in (content := authorities.read_bytes()):
            context.load_verify_locations(cafile=authorities)
        else:
            context.load_verify_locations(cadata=content)
    except (ssl.SSLError, ValueError) as error:
        raise SourceError(f"{authorities} holds no certificates in PEM or DER form") from error
    except OSError as error:
        raise SourceError(f"{authorities}: cannot be read: {error.strerror}") from error
    return context


def port_of(url: httpx.URL) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


def _vetted_addresses(host: str, port: int, allowed: frozenset[Endpoint] | None) -> list[str]:
    try:
        found = resolve(host, port)
    except (OSError, UnicodeError) as error:
        raise httpcore.ConnectError(f"the host {host} was not found") from error
    vetted = [a for a in found if allowed is None or is_public(a) or (a, port) in allowed]
    if not vetted:
        raise PrivateAddress(f"{found[0]} port {port}")
    return vetted


class _Backend(httpcore.NetworkBackend):
    """Connects to the very address that it vetted: there is no second lookup to answer falsely.

    `allowed` is None for the user's own proxy, which may be anywhere.
    """

    def __init__(self, policy: DownloadPolicy, allowed: frozenset[Endpoint] | None) -> None:
        self._policy = policy
        self._allowed = allowed

    def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> httpcore.NetworkStream:
        *preferred, last = _vetted_addresses(host, port, self._allowed)
        for address in preferred:
            with suppress(httpcore.ConnectError, httpcore.ConnectTimeout):
                return self._connect(address, port)
        return self._connect(last, port)

    def _connect(self, address: str, port: int) -> httpcore.NetworkStream:
        stream = httpcore.SyncBackend().connect_tcp(address, port, self._policy.connect_seconds)
        return _ImpatientStream(stream, self._policy)


class _ImpatientStream(httpcore.NetworkStream):
    """Times out once a reply, headers included, falls too far behind the slowest allowed pace.

    A plain read timeout would let one byte a minute hold a worker forever, and a fixed deadline
    would cut off a large file that is arriving well.
    """

    def __init__(self, stream: httpcore.NetworkStream, policy: DownloadPolicy) -> None:
        self._stream = stream
        self._policy = policy
        self._patience = policy.patience_seconds

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        if self._patience <= 0:
            raise httpcore.ReadTimeout
        started = time.monotonic()
        data = self._stream.read(max_bytes, self._patience)
        earned = len(data) / self._policy.slowest_bytes_per_second
        spent = time.monotonic() - started
        self._patience = min(self._patience + earned - spent, self._policy.patience_seconds)
        return data

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._patience = self._policy.patience_seconds
        self._stream.write(buffer, self._patience)

    def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> httpcore.NetworkStream:
        secured = self._stream.start_tls(ssl_context, server_hostname, self._policy.connect_seconds)
        return _ImpatientStream(secured, self._policy)

    def close(self) -> None:
        self._stream.close()

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)


class _Body(httpx.SyncByteStream):
    def __init__(self, reply: httpcore.Response) -> None:
        self._reply = reply

    def __iter__(self) -> Iterator[bytes]:
        return self._reply.iter_stream()

    def close(self) -> None:
        self._reply.close()
