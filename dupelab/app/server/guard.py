"""The check that every HTTP request and websocket passes before Streamlit sees it."""

import hashlib
import ipaddress
import re
import secrets
from collections.abc import Collection
from fnmatch import fnmatchcase

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_HOST_HEADER = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::\d+)?")
_COOKIE_SECONDS = 30 * 24 * 3600


class Guard:
    """ASGI middleware: known host names only, no other site's requests, and the token if there is one."""

    def __init__(self, app: ASGIApp, *, shared: bool, names: Collection[str], token: str | None) -> None:
        self.app = app
        self.shared = shared
        self.names = [*LOOPBACK_NAMES, *(name.lower() for name in names if shared)]
        self.token = token
        self.cookie_value = hashlib.sha256((token or "").encode()).hexdigest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        if answer := self._intercept(request):
            await (answer if scope["type"] == "http" else WebSocketClose(1008))(scope, receive, send)
            return

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_browser_policy(request.headers["host"]))
            await send(message)

        await self.app(scope, receive, send_with_policy)

    def _intercept(self, request: HTTPConnection) -> Response | None:
        host = request.headers.get("host", "").lower()
        if not self._is_known(host):
            return PlainTextResponse("dupelab does not answer to this host name.", 403)
        # Left to Streamlit, an unknown origin makes it ask an outside service for this machine's address.
        origin = request.headers.get("origin")
        if origin is not None and origin.partition("://")[2] != request.headers["host"]:
            return PlainTextResponse("dupelab does not answer requests from other sites.", 403)
        return self._ask_for_token(request, self.token) if self.token else None

    def _is_known(self, host: str) -> bool:
        parts = _HOST_HEADER.fullmatch(host)
        if not parts:
            return False
        name = parts[1] or parts[2]
        # DNS rebinding needs a name, so a shared app can answer on any of its addresses.
        return any(fnmatchcase(name, known) for known in self.names) or (self.shared and _is_address(name))

    def _ask_for_token(self, request: HTTPConnection, token: str) -> Response | None:
        # Browsers share cookies among ports, and two apps on one machine have different tokens.
        cookie = f"dupelab-{request.scope['server'][1]}"
        if _equal(request.query_params.get("token", ""), token):
            # The redirect takes the token out of the address bar.
            response = RedirectResponse(request.url.remove_query_params("token"), 303)
            secure = request.url.scheme == "https"
            response.set_cookie(cookie, self.cookie_value, _COOKIE_SECONDS, httponly=True, secure=secure)
            return response
        if _equal(request.cookies.get(cookie, ""), self.cookie_value):
            return None
        return PlainTextResponse("This app is shared by link. Open the link that dupelab printed.", 401)


def _browser_policy(host: str) -> dict[str, str]:
    """Headers that keep the browser from fetching anything elsewhere, whatever a page holds."""
    own = "'self' data: blob:"
    return {
        "content-security-policy": (
            f"default-src {own} 'unsafe-inline' 'unsafe-eval'; connect-src {own} ws://{host} wss://{host}; "
            "form-action 'self'; frame-ancestors 'self'"
        ),
        "referrer-policy": "same-origin",
    }


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def _equal(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())
