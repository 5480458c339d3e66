"""`civiclake hospital`: load price files, and look at what was loaded."""

from collections import Counter

import msgspec
import typer

from civiclake.cli.hospital import benchmark, directory, study
from civiclake.cli.hospital.answers import changes, compare, market, payers
from civiclake.cli.hospital.loading import ingest
from civiclake.cli.hospital.sources import Publishers, add, discover, fetch, list_publishers
from civiclake.cli.hospital.upkeep import cleanup, rebuild, remove, runs_of, verify
from civiclake.cli.output import (
    JsonOption,
    OutputOption,
    print_records,
    print_rows,
    print_text,
)
from civiclake.home import Home
from hospital_lakehouse.models.findings import SEVERITIES, Finding
from hospital_lakehouse.runs.catalog import current
from hospital_lakehouse.runs.verification import read_manifests

app = typer.Typer(help="Load hospital price files, and ask what they say.")


def findings(
    publishers: Publishers = None, output: OutputOption = None, as_json: JsonOption = False
) -> None:
    """Show what is odd in each publisher's current file. Findings are no compliance verdict."""
    with Home.from_environment().lake() as lake:
        runs = current(runs_of(lake, publishers))
        stored = read_manifests(lake, runs.values())
        manifests = {each.manifest.run.publisher_id: each.manifest for each in stored}
    if as_json or output:
        records = [
            {"publisher_id": name, **msgspec.structs.asdict(finding)}
            for name, manifest in manifests.items()
            for finding in manifest.inspection
        ]
        print_records(records, ["publisher_id", "code"], as_json, "", output)
        return
    if not manifests:
        print_text("No runs yet.")
        return
    summaries = (_summary(name, manifest.inspection) for name, manifest in manifests.items())
    print_rows(["publisher_id", "errors", "warnings", "notes", "most frequent"], summaries)
    if not publishers and len(manifests) > 1:
        print_text("An error breaks a CMS rule. For the details: civiclake hospital findings ID")
        return
    for name, manifest in manifests.items():
        print_text(f"\n{name}: {manifest.archived.name}")
        for finding in manifest.inspection:
            _print_details(finding)


_LOADING = (ingest, verify, findings)
_ANSWERS = (compare, *study.COMMANDS, changes, market, payers)
for command in (*_LOADING, *_ANSWERS, add, discover, fetch, rebuild, cleanup, remove):
    app.command()(command)
app.command("list")(list_publishers)
app.command()(directory.find)
app.add_typer(directory.app, name="directory", no_args_is_help=True)
app.add_typer(benchmark.app, name="benchmark", no_args_is_help=True)


def _print_details(finding: Finding) -> None:
    print_text(f"  {finding.severity:<7}  {finding.code} ({finding.occurrences:,})")
    print_text(f"           {finding.message} [{finding.citations[0]}]")
    print_text(f"           at {'; '.join(finding.locations[:3])}")


def _summary(publisher_id: str, found: list[Finding]) -> list[object]:
    counts = Counter(finding.severity for finding in found)
    serious = [finding for finding in found if finding.severity != "info"]
    commonest = max(serious, key=lambda finding: finding.occurrences, default=None)
    named = commonest and f"{commonest.code} ({commonest.occurrences:,})"
    return [publisher_id, *(counts[severity] for severity in SEVERITIES), named]
