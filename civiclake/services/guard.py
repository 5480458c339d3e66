"""Lets only the home's owner use the UI, which can launch any job.

The owner shows the home's token: in a link, which sets a cookie, or as a bearer header. A browser
also attaches that cookie to what other pages ask for, so the cookie counts only for what the UI's
own pages ask, and for opening a page.
"""

import hashlib
import hmac
import re

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

# With any port, since an SSH tunnel may listen on another.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
COOKIE_SECONDS = 30 * 24 * 3600
SIGN_IN_PAGE = """<!doctype html>
<title>civiclake</title>
<body style="font: 16px/1.5 sans-serif; max-width: 36em; margin: 4em auto">
<h1>This lake needs its token</h1>
<p>Open the link that <code>civiclake up</code> printed. <code>civiclake status</code> shows it
again. Through an SSH tunnel, change the link's port to the tunnel's.</p>
<p>A program sends the token as <code>Authorization: Bearer TOKEN</code>.</p>
"""


class Guard:
    """ASGI middleware, for pages, the API and websockets alike."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token
        self._cookie = hmac.new(token.encode(), b"cookie", hashlib.sha256).hexdigest()
        # All ports of a host share their cookies, so each home's has a name of its own.
        self._cookie_name = f"civiclake-{hashlib.sha256(token.encode()).hexdigest()[:8]}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_unframeable(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["X-Frame-Options"] = "SAMEORIGIN"
            await send(message)

        answer: ASGIApp | None = self._own_answer(HTTPConnection(scope))
        if answer and scope["type"] == "websocket":
            answer = WebSocketClose()  # before it is accepted, this is a 403
        await (answer or self._app)(scope, receive, send_unframeable)

    def _own_answer(self, request: HTTPConnection) -> Response | None:
        """None lets the request through."""
        host = request.headers.get("host", "")
        if not _LOOPBACK_HOST.fullmatch(host):
            return PlainTextResponse("Open the UI at 127.0.0.1 or localhost.", 403)
        if request.headers.get("origin") not in (None, f"http://{host}"):
            return PlainTextResponse("The UI takes no requests from other sites.", 403)

        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and _same(bearer.strip(), self._token):
            return None
        if _same(request.query_params.get("token", ""), self._token):
            return self._signed_in(request)
        if not _same(request.cookies.get(self._cookie_name, ""), self._cookie):
            return HTMLResponse(SIGN_IN_PAGE, 401, {"WWW-Authenticate": "Bearer"})
        if not _is_meant_by_user(request):
            return PlainTextResponse("This request needs the token as a bearer header.", 403)
        return None

    def _signed_in(self, request: HTTPConnection) -> Response:
        """The same page, without the token in the address bar."""
        response = RedirectResponse(request.url.remove_query_params("token"), 303)
        response.set_cookie(
            self._cookie_name, self._cookie, COOKIE_SECONDS, httponly=True, samesite="lax"
        )
        return response


def _is_meant_by_user(request: HTTPConnection) -> bool:
    """For a request whose Origin, if it has one, is the UI's own."""
    if request.scope.get("method") not in ("GET", "HEAD"):
        return "origin" in request.headers
    # Dagster runs a mutation from a GET, which a mere link or picture can ask for.
    if request.scope["path"] == "/graphql" and request.scope["query_string"]:
        return False
    is_foreign = request.headers.get("sec-fetch-site") in ("same-site", "cross-site")
    return not is_foreign or request.headers.get("sec-fetch-dest") == "document"


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())
