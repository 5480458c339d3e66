"""Imports run one way, between the packages and within each. The logic does not know Dagster."""

import ast
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]


# From the bottom up. A part may import only those of the layers below its own.
PACKAGES = ["catalog_layout source_files", "hospital_lakehouse openarg_assets", "civiclake"]
LAYERS = {
    "source_files": [
        "errors identify separator streams",
        "digests",
        "download unpack",
        "decode",
        "tables",
    ],
    "catalog_layout": [
        "errors",
        "engine schema storage",
        "backends",
        "lake",
        "commits",
        "query",
        "reader",
        "adoption iceberg writes",
        "defs",
    ],
    "hospital_lakehouse": [
        "errors models options",
        "readers",
        "intake",
        "runs",
        "build market",
        "ingest",
        "sources",
        "checks",
        "status",
        "defs",
    ],
    "openarg_assets": [
        "errors migrations",
        "database names",
        "landing portals",
        "harvest health query",
        "marts",
        "cleanup",
        "defs",
    ],
    "civiclake": [
        "errors",
        "migration postgres settings",
        "home",
        "catalog_contents questions",
        "connection demo resources",
        "definitions",
        "services",
        "testing",
        "cli",
        "__init__ __main__",
    ],
}


def heights(layers):
    return {part: height for height, layer in enumerate(layers) for part in layer.split()}


def modules(package):
    found = [path.relative_to(CHECKOUT) for path in (CHECKOUT / package).rglob("*.py")]
    assert found
    return found


def imports(path):
    """Each imported name, as a list of its dotted parts."""
    for node in ast.walk(ast.parse((CHECKOUT / path).read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("package", LAYERS)
def test_a_package_imports_only_those_below_it(package):
    height = heights(PACKAGES)
    for path in modules(package):
        ours = {name[0] for name in imports(path)} & height.keys() - {package}
        assert not [other for other in ours if height[other] >= height[package]], path


@pytest.mark.parametrize("package", LAYERS)
def test_a_part_of_a_package_imports_only_the_layers_below_it(package):
    height = {"__init__": -1} | heights(LAYERS[package])
    for path in modules(package):
        part = path.parts[1].removesuffix(".py")
        assert part in height, f"Give {path} a layer."
        others = {name[1] for name in imports(path) if name[0] == package and name[1:]} - {part}
        assert not [other for other in others if height[other] >= height[part]], path


@pytest.mark.parametrize("package", [name for name in LAYERS if name != "civiclake"])
def test_a_library_imports_dagster_only_in_defs(package):
    for path in modules(package):
        if "defs" not in path.parts:
            assert not [name for name in imports(path) if name[0].startswith("dagster")], path
