"""A real HTTP server on loopback, whose answers a test sets by path."""

import hashlib
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit


class Exchange(NamedTuple):
    method: str
    path: str
    status: int


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        route = self.server.routes.get(urlsplit(self.path).path)
        with suppress(ConnectionError):
            if route is None:
                self.reply(404)
            elif callable(route):
                route(self)
            else:
                self.file(route)

    do_HEAD = do_GET

    def file(self, body):
        etag = f'"{hashlib.md5(body).hexdigest()}"'
        if self.headers["If-None-Match"] == etag:
            self.reply(304)
        else:
            self.reply(200, body, {"ETag": etag})

    def reply(self, status, body=b"", headers=None):
        """A header set to None is left out."""
        self.server.log.append(Exchange(self.command, self.path, status))
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class WebServer(ThreadingHTTPServer):
    """`routes[path]` is bytes, served with an ETag, or a function of the `Handler`."""

    request_queue_size = 64

    def __init__(self, host="127.0.0.1", tls=None):
        super().__init__((host, 0), Handler)
        self.routes, self.log, self.connections = {}, [], 0
        self.url = f"{'https' if tls else 'http'}://{host}:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def verify_request(self, *_):
        self.connections += 1
        return True

    def serve(self, path, route):
        self.routes[path] = route
        return self.url + path


def redirect_to(location):
    return lambda request: request.reply(302, headers={"Location": location})


class CarelessFile:
    """A route whose replies break off after `cuts` bytes in turn. Its validators never change."""

    def __init__(self, body, cuts=(), validators=None, *, ranges=True, states_length=True):
        self.body, self.cuts, self.bytes_sent = body, iter(cuts), 0
        self.validators = {"ETag": '"1"'} if validators is None else validators
        self.ranges, self.states_length = ranges, states_length

    def __call__(self, request):
        asked, size = request.headers, len(self.body)
        if asked["If-None-Match"] in self.validators.values():
            return request.reply(304)
        status, start, headers = 200, 0, {**self.validators, "Connection": "close"}
        if (
            self.ranges
            and asked["Range"]
            and asked["If-Range"] in (None, *self.validators.values())
        ):
            status, start = 206, int(asked["Range"].removeprefix("bytes=").rstrip("-"))
            if start >= size:
                return request.reply(416, headers={"Content-Range": f"bytes */{size}"})
            headers["Content-Range"] = f"bytes {start}-{size - 1}/{size}"
        headers["Content-Length"] = size - start if self.states_length else None
        sent = self.body[start:][: next(self.cuts, None)] if request.command == "GET" else b""
        self.bytes_sent += len(sent)
        return request.reply(status, sent, headers)
