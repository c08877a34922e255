"""One signed request, to an address that has just been checked."""

import asyncio
import base64
import hmac
import socket
import ssl
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from ipaddress import ip_address
from typing import NamedTuple

import httpx

from events.errors import Invalid
from workers.webhooks.addresses import Address, Network, permitted

TIMEOUT_SECONDS = 10
AT_ONCE = 256  # endpoints that one worker attends to

_tls = cache(httpx.create_ssl_context)
# A look-up cannot be interrupted. On the shared threads, a name server that hangs would hold up other work.
_resolvers = ThreadPoolExecutor(AT_ONCE, "resolve")


class Outcome(NamedTuple):
    status: int | None = None
    error: str | None = None  # None if it was delivered
    retry_after: float = 0


async def addresses_of(url: httpx.URL, allowed: Collection[Network]) -> list[Address]:
    look_up = partial(socket.getaddrinfo, url.raw_host, None, type=socket.SOCK_STREAM)
    try:
        found = await asyncio.wait_for(asyncio.get_running_loop().run_in_executor(_resolvers, look_up), TIMEOUT_SECONDS)
    except OSError:
        raise Invalid("The host's name could not be resolved.") from None
    return permitted(dict.fromkeys(ip_address(info[4][0]) for info in found), allowed)


def signed_headers(secret: bytes, message_id: str, body: bytes) -> dict[str, str]:
    """As Standard Webhooks has them."""
    now = str(int(time.time()))
    digest = hmac.digest(secret, f"{message_id}.{now}.".encode() + body, "sha256")
    signature = f"v1,{base64.b64encode(digest).decode()}"
    return {"webhook-id": message_id, "webhook-timestamp": now, "webhook-signature": signature}


async def send(url: httpx.URL, allowed: Collection[Network], headers: dict[str, str], body: bytes) -> Outcome:
    """No error repeats anything that the endpoint said, but its status."""
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            return await _post(url, await addresses_of(url, allowed), headers, body)
    except Invalid as error:
        return Outcome(error=error.message)
    except (TimeoutError, httpx.ConnectTimeout):
        return Outcome(error=f"It did not answer within {TIMEOUT_SECONDS} seconds.")
    except httpx.ConnectError as error:
        return Outcome(error=_why_unconnected(error))
    except httpx.TransportError:
        return Outcome(error="It broke off the connection, or did not answer in HTTP.")


async def _post(url: httpx.URL, addresses: list[Address], headers: dict[str, str], body: bytes) -> Outcome:
    """The name goes only into `Host` and the check of the certificate, so it is not resolved a second time."""
    first, *others = addresses
    request = httpx.Request(
        "POST",
        url.copy_with(host=str(first)),
        content=body,
        headers={"Host": url.netloc.decode(), "Content-Type": "application/json", "User-Agent": "memfold", **headers},
        extensions={
            "sni_hostname": url.raw_host.decode(),
            "timeout": {"connect": TIMEOUT_SECONDS / min(len(addresses), 3)},
        },
    )
    try:
        # A bare transport follows no redirect and takes no proxy. The reply's body is never read.
        async with httpx.AsyncHTTPTransport(verify=_tls()) as transport:
            reply = await transport.handle_async_request(request)
            await reply.aclose()
    except (httpx.ConnectError, httpx.ConnectTimeout):
        if not others:
            raise
        return await _post(url, others, headers, body)
    if reply.is_success:
        return Outcome(reply.status_code)
    error = f"It answered {reply.status_code}{', and redirects are not followed' if reply.is_redirect else ''}."
    asked = reply.headers.get("retry-after", "")
    return Outcome(reply.status_code, error, float(asked) if asked.isdecimal() else 0)


def _why_unconnected(error: BaseException | None) -> str:
    while error:
        if isinstance(error, ssl.SSLCertVerificationError):
            return "Its certificate is not trusted, has expired, or is for another host."
        if isinstance(error, ssl.SSLError):
            return "It did not complete a TLS handshake."
        error = error.__cause__ or error.__context__
    return "No connection could be made to it."
