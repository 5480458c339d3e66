"""Imports run one way, and the libraries' logic does not know Dagster."""

import ast
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]
FOUNDATION = {"catalog_layout", "source_files"}
MAY_IMPORT = {
    "hospital_lakehouse": FOUNDATION,
    "openarg_assets": FOUNDATION,
    "catalog_layout": set(),
    "source_files": set(),
}


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_a_library_imports_only_what_lies_below_it(package):
    forbidden = {"civiclake", *MAY_IMPORT} - {package} - MAY_IMPORT[package]
    modules = list((CHECKOUT / package).rglob("*.py"))
    assert modules
    for path in modules:
        imported = set(imported_packages(path))
        assert not imported & forbidden, path
        if "defs" not in path.relative_to(CHECKOUT).parts:
            assert not [name for name in imported if name.startswith("dagster")], path
