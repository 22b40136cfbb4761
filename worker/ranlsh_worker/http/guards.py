"""Who may ask: holders of a token and, on loopback, anyone but another site in a browser."""

import binascii
import hmac
from base64 import b64decode
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import lru_cache
from ipaddress import ip_address

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from ranlsh_worker.http.bodies import Headers, headers_of

Endpoint = Callable[[Request], Awaitable[Response]]


@dataclass(frozen=True)
class Gate:
    """Guards one part of the server. Calling it with an endpoint gives the guarded endpoint."""

    variable: str
    """Where its token comes from."""
    token: str | None = field(repr=False)
    on_loopback: bool
    challenge: str = "Bearer"

    @property
    def is_served(self) -> bool:
        return self.on_loopback or bool(self.token)

    def __call__(self, endpoint: Endpoint) -> Endpoint:
        return _guarded(endpoint, self)

    def refusal(self, headers: Headers) -> HTTPException | None:
        if not self.is_served:
            return HTTPException(403, f"off loopback this is served only under {self.variable}")
        if not self.token:
            # A site can make its own name lead to this machine, but cannot change the header.
            if _is_this_machine(headers.get(b"host", b"localhost")):
                return None
            return HTTPException(403, f"the Host is not this machine. Set {self.variable}")
        if hmac.compare_digest(_credential(headers), self.token.encode()):
            return None
        wanted = f"the Authorization header must have the token of {self.variable}"
        return HTTPException(401, wanted, {"WWW-Authenticate": self.challenge})


@dataclass(frozen=True)
class Gates:
    api: Gate
    page: Gate

    @classmethod
    def of(cls, host: str, api_token: str | None, page_token: str | None) -> "Gates":
        """A browser asks for the page's token as a password, and then sends it by itself."""
        return cls(
            Gate("RANLSH_API_TOKEN", api_token, is_loopback(host)),
            Gate("RANLSH_PAGE_TOKEN", page_token, is_loopback(host), 'Basic realm="ranlsh"'),
        )

    def either(self, endpoint: Endpoint) -> Endpoint:
        """For what both programs and the page call."""
        return _guarded(endpoint, self.page, self.api)


def _guarded(endpoint: Endpoint, *gates: Gate) -> Endpoint:
    """Any one of the gates may let a request in."""
    served = [gate for gate in gates if gate.is_served] or gates

    async def guarded(request: Request) -> Response:
        if _is_from_another_site(headers := headers_of(request)):
            raise HTTPException(403, "the Origin is another site")
        refusal = served[0].refusal(headers)
        if refusal and all(gate.refusal(headers) for gate in served[1:]):
            raise refusal
        return await endpoint(request)

    return guarded


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@lru_cache(16)
def _is_this_machine(header: bytes) -> bool:
    host = header.decode("latin-1")
    return is_loopback(host[1:].partition("]")[0] if host[:1] == "[" else host.partition(":")[0])


def _is_from_another_site(headers: Headers) -> bool:
    """Its links may lead here. A browser names the Origin of every post, and of a script's read."""
    origin, site = headers.get(b"origin"), headers.get(b"sec-fetch-site")
    if origin is not None and origin.partition(b"://")[2] != headers.get(b"host"):
        return site != b"same-origin"  # a proxy may change the Host
    return site in (b"cross-site", b"same-site") and headers.get(b"sec-fetch-dest") != b"document"


def _credential(headers: Headers) -> bytes:
    scheme, _, value = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() != b"basic":
        return value.strip() if scheme.lower() == b"bearer" else b""
    try:
        return b64decode(value).partition(b":")[2]
    except binascii.Error:
        return b""
