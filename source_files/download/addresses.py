"""Which network addresses a link may reach: public ones, and those of the site the user named."""

import socket
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

Endpoint = tuple[str, int]

WEB_PORTS = (80, 443)
NAT64 = IPv6Network("64:ff9b::/96")


def resolve(host: str, port: int) -> list[str]:
    """The host's addresses, in the system's order of preference."""
    answers = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(answer[4][0]) for answer in answers))


def is_public(address: str) -> bool:
    """False for loopback, private, link-local, multicast and reserved addresses, however spelt."""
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


def reachable(addresses: list[str], port: int, allowed: frozenset[Endpoint]) -> list[str]:
    return [address for address in addresses if is_public(address) or (address, port) in allowed]
