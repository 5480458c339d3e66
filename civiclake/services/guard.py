"""Lets only the home's owner use the UI, which can launch any job.

The owner shows the home's token: in a link, which sets a cookie, or as a bearer header. A browser
also attaches that cookie to what other pages ask for, so the cookie counts only for what the UI's
own pages ask, and for opening a page.

A browser sends a cookie to every port of its host. So the UI is served under a secret path, and the
cookie is for that path alone. With the token, a request needs no such prefix.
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
COOKIE, COOKIE_SECONDS = "civiclake", 30 * 24 * 3600
# No other page may frame the UI, nor learn the secret path from a link that the user follows.
_POLICIES = {"X-Frame-Options": "SAMEORIGIN", "Referrer-Policy": "strict-origin-when-cross-origin"}
SIGN_IN_PAGE = """<!doctype html>
<title>civiclake</title>
<body style="font: 16px/1.5 sans-serif; max-width: 36em; margin: 4em auto">
<h1>This lake needs its token</h1>
<p>Open the link that <code>civiclake up</code> printed. <code>civiclake status</code> shows it
again. Through an SSH tunnel, change the link's port to the tunnel's.</p>
<p>A program sends the token as <code>Authorization: Bearer TOKEN</code>.</p>
"""


def secret_prefix(token: str) -> str:
    return f"/{_derived(token, 'path')[:20]}"


class Guard:
    """ASGI middleware, for pages, the API and websockets alike."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        """`app` serves its paths under `secret_prefix(token)`."""
        self._app = app
        self._token = token
        self._prefix = secret_prefix(token)
        self._cookie = _derived(token, "cookie for the path")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policies(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_POLICIES)
            await send(message)

        # Only a request that is let through is answered with anything that shows the prefix.
        if not f"{scope['path']}/".startswith(f"{self._prefix}/"):
            scope = {**scope, "path": self._prefix + scope["path"]}
        answer: ASGIApp | None = self._own_answer(HTTPConnection(scope))
        if answer and scope["type"] == "websocket":
            answer = WebSocketClose()  # before it is accepted, this is a 403
        await (answer or self._app)(scope, receive, send_with_policies)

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
        if not _same(request.cookies.get(COOKIE, ""), self._cookie):
            return HTMLResponse(SIGN_IN_PAGE, 401, {"WWW-Authenticate": "Bearer"})
        if not _is_meant_by_user(request):
            return PlainTextResponse("This request needs the token as a bearer header.", 403)
        return None

    def _signed_in(self, request: HTTPConnection) -> Response:
        """The same page, without the token in the address bar."""
        response = RedirectResponse(request.url.remove_query_params("token"), 303)
        response.set_cookie(
            COOKIE, self._cookie, COOKIE_SECONDS, path=self._prefix, httponly=True, samesite="lax"
        )
        return response


def _is_meant_by_user(request: HTTPConnection) -> bool:
    """For a request whose Origin, if it has one, is the UI's own."""
    if request.scope.get("method") not in ("GET", "HEAD"):
        return "origin" in request.headers
    # Dagster runs a mutation from a GET, which a mere link or picture can ask for.
    if request.scope["path"].endswith("/graphql") and request.scope["query_string"]:
        return False
    is_foreign = request.headers.get("sec-fetch-site") in ("same-site", "cross-site")
    return not is_foreign or request.headers.get("sec-fetch-dest") == "document"


def _derived(token: str, purpose: str) -> str:
    return hmac.new(token.encode(), purpose.encode(), hashlib.sha256).hexdigest()


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())
