"""What `civiclake up` serves: Dagster's UI behind the guard, a first page and the report."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import dagster as dg
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from civiclake.home import Home
from civiclake.postgres.databases import keep_connections
from civiclake.services.guard import Guard, secret_prefix
from civiclake.services.internals import webserver_app
from civiclake.services.programs import LOCATION

# The report shows text from hospitals' files. In a sandbox, it cannot act as the signed-in user.
_SANDBOX = {"Content-Security-Policy": "sandbox allow-scripts", "Cache-Control": "no-store"}


@contextmanager
def guarded_ui(home: Home, workspace: Path) -> Iterator[ASGIApp]:
    token = home.ui_token()
    prefix = secret_prefix(token)
    with dg.DagsterInstance.get() as instance:
        keep_connections(instance)
        with webserver_app(instance, workspace, prefix) as app:
            yield Guard(_Additions(app, home, instance, prefix), token)


class _Additions:
    def __init__(self, app: ASGIApp, home: Home, instance: dg.DagsterInstance, prefix: str) -> None:
        self._app, self._home, self._instance, self._prefix = app, home, instance, prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app, path = self._app, scope["path"].removeprefix(self._prefix)
        asked = scope.get("method"), path or "/"
        if asked == ("GET", "/"):
            app = await run_in_threadpool(self._first_page)
        elif asked[0] == "GET" and path.endswith("/report.html"):  # a relative link, on any page
            app = self._report()
        elif asked == ("POST", "/graphql"):
            receive = await self._with_reexecution(Request(scope, receive))
        await app(scope, receive, send)

    def _first_page(self) -> Response:
        has = self._instance.get_dynamic_partitions
        pipeline = "openarg" if has("portal") and not has("publisher") else "hospital"
        return RedirectResponse(f"{self._prefix}/assets/{pipeline}/overview", 303)

    def _report(self) -> Response:
        if self._home.report.exists():
            return FileResponse(self._home.report, headers=_SANDBOX)
        return PlainTextResponse("There is no report yet. Materialize hospital/report.", 404)

    async def _with_reexecution(self, request: Request) -> Receive:
        """Dagster crashes on "Re-execute" for a run that its daemon did not launch.

        Such are the demo's runs, and those of `civiclake dagster`. They are launched anew instead.
        """
        body = await request.body()
        with suppress(ValueError, LookupError, TypeError):  # Any other request is left as it is.
            asked = json.loads(body)
            parent = asked["variables"]["reexecutionParams"]["parentRunId"]
            run = self._instance.get_run_by_id(str(parent))
            if run and not run.remote_job_origin and "$executionParams" in asked["query"]:
                body = json.dumps(asked | {"variables": {"executionParams": _launch(run)}}).encode()

        async def receive() -> Message:
            return {"type": "http.request", "body": body}

        return receive


def _launch(run: dg.DagsterRun) -> dict[str, Any]:
    """The parameters that launch the same run again."""
    selector: dict[str, Any] = {
        "repositoryLocationName": LOCATION,
        "repositoryName": "__repository__",
        "jobName": run.job_name,
    }
    if run.asset_selection:
        selector["assetSelection"] = [{"path": key.path} for key in run.asset_selection]
    partition = run.tags.get("dagster/partition")
    return {
        "selector": selector,
        "runConfigData": run.run_config,
        "executionMetadata": {
            "parentRunId": run.run_id,
            "rootRunId": run.root_run_id or run.run_id,
            "tags": [{"key": "dagster/partition", "value": partition}] if partition else [],
        },
    }
