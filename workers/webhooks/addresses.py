"""Where a webhook may be sent. Nothing here touches the network."""

from collections.abc import Collection, Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_network

import httpx

from events.errors import Invalid

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

MAX_URL_CHARACTERS = 2000
SETTING = "MEMFOLD_WEBHOOK_ALLOWED_NETWORKS"

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Protocol assignments and tunnels. What Python calls global among these differs between its releases.
_SPECIAL = [ip_network(block) for block in ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "2002::/16", "3fff::/20")]


def parse_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
        is_whole = url.scheme in ("http", "https") and url.host and (url.port is None or 0 < url.port < 2**16)
    except (httpx.InvalidURL, UnicodeError):
        is_whole = False
    if not is_whole:
        raise Invalid("url: it must be a whole http or https address, such as https://example.com/memfold.")
    if len(str(url)) > MAX_URL_CHARACTERS:
        raise Invalid(f"url: it may have at most {MAX_URL_CHARACTERS} characters, once percent-encoded.")
    if url.userinfo:
        raise Invalid("url: it must not hold a user name or a password. The signature shows who is calling.")
    return url


def permitted(resolved: Iterable[Address], allowed: Collection[Network]) -> list[Address]:
    """Those of a host's addresses that are public, or in a network that the operator allows. There must be one."""
    found = [address for address in resolved if _may_reach(_destination(address), allowed)]
    if not found:
        # Not which address: that would map the operator's network for whoever asks.
        raise Invalid(
            f"The host has only private, loopback, link-local or reserved addresses. The operator can allow some "
            f"with {SETTING}."
        )
    return found


def _destination(address: Address) -> Address:
    """The IPv4 address that an IPv6 one stands for, if it does."""
    if isinstance(address, IPv6Address) and (address.ipv4_mapped is not None or address in _NAT64):
        return IPv4Address(address.packed[-4:])
    return address


def _may_reach(address: Address, allowed: Collection[Network]) -> bool:
    if any(address in network for network in allowed):
        return True
    is_unicast = address in _GLOBAL_UNICAST if address.version == 6 else not address.is_multicast
    return is_unicast and address.is_global and not any(address in block for block in _SPECIAL)
