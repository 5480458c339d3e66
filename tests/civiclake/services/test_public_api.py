"""civiclake uses Dagster's public API, but for the exceptions that are listed here."""

import tomllib
from importlib.metadata import version

from tests.test_architecture import CHECKOUT, LAYERS, imports, modules

ALLOWED = {
    "civiclake/services/internals.py": {
        "dagster._core.workspace.context.WorkspaceProcessContext",
        "dagster._core.workspace.load_target.WorkspaceFileTarget",
        "dagster_webserver.app.create_app_from_workspace_process_context",
    }
}


def is_private(name):
    is_internal = name[0] in ("dagster_webserver", "dagster_shared")
    has_underscore = any(part.startswith("_") for part in name)
    return is_internal or (name[0].startswith("dagster") and has_underscore)


def test_only_the_listed_imports_are_private():
    found = {
        str(path): {".".join(name) for name in imports(path) if is_private(name)}
        for package in LAYERS
        for path in modules(package)
    }
    assert {path: names for path, names in found.items() if names} == ALLOWED


def test_dagster_is_pinned_exactly_to_the_version_under_test():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    assert f"dagster=={version('dagster')}" in project["dependencies"]
