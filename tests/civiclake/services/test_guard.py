"""Only the owner's own pages and programs can use the UI."""

import json
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlencode

import httpx
import psutil
import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from civiclake.services.guard import secret_prefix
from civiclake.services.processes import socket_folder
from tests.web_server import WebServer

LAUNCH = """mutation { launchRun(executionParams: {selector: {
  repositoryLocationName: "civiclake", repositoryName: "__repository__",
  jobName: "retain_raw_versions"}}) { __typename } }"""
LAUNCH_PATH = f"/graphql?{urlencode({'query': LAUNCH})}"
NO_RUNS_START = "[dagster.concurrency.runs]\nmax_concurrent_runs = 0"
OPEN_SOCKET = """address => new Promise(resolve => {
  const socket = new WebSocket(address, "graphql-ws");
  socket.onopen = () => resolve("open");
  socket.onerror = () => resolve("refused");
})"""


def launches(running):
    query = '{ runsOrError(filter: {pipelineName: "retain_raw_versions"}) { ... on Runs {count} } }'
    return running.graphql(query)["runsOrError"]["count"]


@contextmanager
def tunnel_to(port):
    """As `ssh -L` does: another local port, and the same bytes."""

    def pump(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def forward(near, *_):
        with socket.create_connection(("127.0.0.1", port)) as far:
            threading.Thread(target=pump, args=(near, far), daemon=True).start()
            pump(far, near)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), forward) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def test_in_a_browser_only_the_uis_own_pages_are_obeyed(up, home, browser, open_ui):
    home.settings_file.write_text(NO_RUNS_START)
    with up() as running, WebServer() as other:
        stranger = browser.new_page()
        assert stranger.goto(running.site).status == 401
        expect(stranger.get_by_text("civiclake status")).to_be_visible()

        page = open_ui(running)
        assert running.token not in page.url
        # The other page is told the secret path, to show that the guard does not rest on it alone.
        prefix = secret_prefix(running.token)
        inside = running.site + prefix
        target, sockets = inside + LAUNCH_PATH, f"ws://127.0.0.1:{running.port}{prefix}/graphql"
        html = f"""<form method=post action="{target}"><button>post</button></form>
            <a href="{target}">get</a> <a href="{inside}/server_info">visit</a>"""
        received = []

        def other_page(asked):
            received.append(str(asked.headers))
            asked.reply(200, html.encode(), {"Content-Type": "text/html"})

        elsewhere = other.serve("/", other_page)
        page.evaluate("url => { location = url }", elsewhere)
        page.wait_for_url(elsewhere)
        assert received and "Cookie" not in received[0] and prefix not in received[0]

        def status_after(action):
            page.goto(elsewhere)
            with page.expect_response(lambda reply: reply.url.startswith(running.site)) as caught:
                action()
            return caught.value.status

        assert status_after(page.get_by_text("post").click) == 403
        assert status_after(page.get_by_text("get").click) == 403
        assert status_after(page.get_by_text("visit").click) == 200
        page.goto(elsewhere)
        fetch = "([url, method]) => fetch(url, {method, mode: 'no-cors', credentials: 'include'})"
        for method in ("GET", "POST"):
            page.evaluate(f"asked => ({fetch})(asked).then(() => 1, () => 0)", [target, method])
        assert page.evaluate(OPEN_SOCKET, sockets) == "refused"
        assert launches(running) == 0

        page.goto("server_info")
        assert page.evaluate(OPEN_SOCKET, sockets) == "open"
        page.evaluate(f"asked => ({fetch})(asked).then(() => 1)", [target, "GET"])
        assert launches(running) == 0
        page.evaluate("url => fetch(url, {method: 'POST'}).then(() => 1)", target)
        assert launches(running) == 1

        with tunnel_to(running.port) as port:
            far = f"http://localhost:{port}"
            stranger.route(lambda url: not url.startswith(far), lambda asked: asked.abort())
            stranger.goto(f"{far}/runs?token={running.token}")
            expect(stranger.get_by_text("retain_raw_versions").first).to_be_visible()
            assert (
                stranger.evaluate(OPEN_SOCKET, f"ws://localhost:{port}{prefix}/graphql") == "open"
            )


def test_a_program_needs_the_token_and_finds_no_other_way_in(up, home, cli):
    home.settings_file.write_text(NO_RUNS_START)
    with up() as running, httpx.Client(base_url=running.site, trust_env=False) as client:
        status = cli("status", "--json").json
        assert status["ui"] == running.link
        bearer = {"Authorization": f"Bearer {status['ui_token']}"}

        for path in ("/", "/server_info", LAUNCH_PATH, "/?token=", "/?token=ñ", "/logs/x"):
            refused = client.get(path)
            assert refused.status_code == 401
            assert secret_prefix(running.token) not in f"{refused.headers} {refused.text}"
        assert client.get("/server_info", headers=bearer).json()["dagster_version"]
        assert client.post(LAUNCH_PATH, headers={"Authorization": "Bearer no"}).status_code == 401
        assert client.post("/report_asset_materialization/x").status_code == 401
        for header in ({"Host": "lake.example"}, {"Host": "localhost.example"}, {"Origin": "null"}):
            assert client.post(LAUNCH_PATH, headers=bearer | header).status_code == 403
        assert launches(running) == 0

        report = "/assets/hospital/report.html"
        assert client.get(report, headers=bearer).status_code == 404
        home.report.parent.mkdir(exist_ok=True)
        home.report.write_text("<h1>Hospital price report</h1>")
        assert client.get(report).status_code == 401
        shown = client.get(report, headers=bearer)
        assert "price report" in shown.text
        assert "sandbox" in shown.headers["Content-Security-Policy"]

        def handshake(**options):
            address = f"ws://127.0.0.1:{running.port}/graphql"
            return connect(address, subprotocols=["graphql-ws"], proxy=None, **options)

        for options in ({}, {"additional_headers": bearer, "origin": "http://127.0.0.1:1"}):
            with pytest.raises(InvalidStatus, match="403"), handshake(**options):
                pass
        with handshake(additional_headers=bearer) as websocket:
            websocket.send(json.dumps({"type": "connection_init"}))
            assert "connection_ack" in websocket.recv()
        client.post(LAUNCH_PATH, headers=bearer, timeout=120).raise_for_status()
        assert launches(running) == 1

        listening = set()
        for process in psutil.Process(running.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                assert running.token not in str([process.cmdline(), process.environ()])
                listening |= {
                    each.laddr for each in process.net_connections() if each.status == "LISTEN"
                }
        assert listening == {("127.0.0.1", running.port)}
        for private in (socket_folder(home), home.dagster / "ui-token"):
            assert not private.stat().st_mode & 0o077
