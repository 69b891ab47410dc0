"""Decides who may talk to the app: this machine's own pages, or whoever holds the token."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

COOKIE = "wayside_token"


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, tiles: str | None) -> None:
        self.app, self.token = app, token
        tile_server = "://".join(urlsplit(tiles.replace("{s}", "*"))[:2]) if tiles else ""
        # The browser itself then keeps the pages offline. Vue compiles its templates with eval.
        self.policy = (
            "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; "
            f"img-src 'self' data: blob: {tile_server}; frame-ancestors 'none'"
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(
                    {"Content-Security-Policy": self.policy, "X-Content-Type-Options": "nosniff"}
                )
            await send(message)

        if scope["type"] != "lifespan" and (response := self._instead(HTTPConnection(scope))):
            await (response if scope["type"] == "http" else WebSocketClose(1008))(scope, receive, send)
        else:
            await self.app(scope, receive, send_with_policy)

    def _instead(self, request: HTTPConnection) -> Response | None:
        """The reply to a request that must not reach the app."""
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        embedded = (
            request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
            and request.headers.get("sec-fetch-mode") != "navigate"
        )
        if embedded or origin not in (None, f"http://{host}", f"https://{host}"):
            return PlainTextResponse("Requests from other sites are refused.", 403)
        if not self.token:
            # Another site's name can be pointed at this machine, which would make its pages our own origin.
            name = host.removeprefix("[").partition("]")[0] if host.startswith("[") else host.partition(":")[0]
            return None if is_loopback(name) else PlainTextResponse("Open this app as localhost.", 403)
        if self._is_token(request.query_params.get("token")):
            response = RedirectResponse("/", 303)
            response.set_cookie(COOKIE, self.token, httponly=True, samesite="lax")
            return response
        if self._is_token(request.cookies.get(COOKIE)):
            return None
        return PlainTextResponse("Add ?token=... to the address.", 401)

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(), (self.token or "").encode())
