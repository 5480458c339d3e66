"""`civiclake demo`: the real graph, run on invented samples in a home of its own."""

import os
import shlex
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import dagster as dg

from catalog_layout.errors import counted
from civiclake.cli.output import print_text
from civiclake.definitions import ignore_preview_warnings
from civiclake.demo import SAMPLES, portal
from civiclake.demo.market import SETUP, ZIP_CODE, write_market
from civiclake.demo.portal import PORTAL_ID
from civiclake.demo.seqauto import samples
from civiclake.demo.seqauto.report import Sample, single_sample_report
from civiclake.home import HOME_VARIABLE, Home
from civiclake.services.instance import open_instance
from civiclake.services.runner import Runner
from hospital_lakehouse.defs.keys import LOAD_JOB, LOAD_OP
from hospital_lakehouse.intake.inbox.loading import loading_folders

FLAWED = "dogwood-valley"
NEAR = ("--near", ZIP_CODE)

RunCommand = Callable[[Sequence[str]], object]


def play_demo(home: Home, run_command: RunCommand) -> None:
    ignore_preview_warnings()
    was_running = home.embedded_postgres.is_running()
    os.environ[HOME_VARIABLE] = str(home.path)
    print_text(f"The demo's data is invented, and is kept apart from yours in {home.path}")
    try:
        with open_instance(home) as instance:
            demo = Demo(home, instance, run_command)
            demo.suggest("up")
            for title, play in CHAPTERS.items():
                _chapter(demo, title, play)
    finally:
        if not was_running:
            home.embedded_postgres.stop()
    _say("Try next\n========")
    print_text("The first shows these runs in the Dagster UI. Without --demo, the lake is yours.\n")
    print_text("\n".join(f"  {command}" for command in demo.suggestions))
    _chapter(demo, "Which hospital costs the most?", _ranking)


class Demo(Runner):
    """A runner that prints what each run did."""

    def __init__(self, home: Home, instance: dg.DagsterInstance, run_command: RunCommand) -> None:
        super().__init__(home, instance)
        self._run_command = run_command
        self.suggestions: list[str] = []

    def show(self, *arguments: str) -> None:
        """Print a command, and run it."""
        _say(f"$ civiclake --demo {_as_typed(arguments)}")
        self._run_command(arguments)

    def suggest(self, *arguments: str) -> None:
        """Add a command to those that the demo ends by offering."""
        self.suggestions.append(f"{_program()} --demo {_as_typed(arguments)}")

    def _execute(self, job: dg.JobDefinition, **options: Any) -> dg.ExecuteInProcessResult:
        result = super()._execute(job, **options)
        checks = result.get_asset_check_evaluations()
        failed = [check for check in checks if not check.passed]
        name = " ".join(filter(None, [job.name, options.get("partition_key")]))
        outcome = f"{counted(len(result.get_asset_materialization_events()), 'asset')} materialized"
        if checks:
            outcome += f", {len(checks) - len(failed)} of {len(checks)} checks passed"
        print_text(f"  run {name}: {outcome}{'' if result.success else ', failed'}")
        if not failed:
            for event in result.get_step_failure_events():
                error = event.step_failure_data.error
                message = (error.cause or error).message.strip() if error else event.message
                print_text(f"    {message}")
        # Where a file was refused, every warning only adds that there is no data.
        errors = [check for check in failed if check.severity is dg.AssetCheckSeverity.ERROR]
        for check in errors or failed:
            where = check.asset_check_key.to_user_string()
            print_text(f"    {check.severity.value} {where}  {check.description}")
        return result


def _hospitals(demo: Demo) -> None:
    """Four hospitals, in every layout, through the inbox."""
    inbox = demo.home.inbox / "hospital"
    shutil.rmtree(inbox, ignore_errors=True)
    files = sorted(SAMPLES.iterdir())
    _say(f"{len(files)} files (JSON, tall and wide CSV, an old template) land in the inbox.")
    for order, sample in enumerate(files):
        folder = inbox / sample.name.partition(".")[0]
        folder.mkdir(parents=True, exist_ok=True)
        written = time.time() - 60 + order  # The sensor waits for a file that has just changed.
        os.utime(shutil.copy(sample, folder), (written, written))
    while any(inbox.glob("[!_]*/*")) or loading_folders(inbox):
        demo.run_sensor("hospital_inbox", expect_failure=True)

    _say(f"{FLAWED} was refused for one bad rate. With a looser limit, that rate is set aside.")
    looser = {"ops": {LOAD_OP: {"config": {"max_rejected": 0.05}}}}
    demo.run_job(LOAD_JOB, partition_key=FLAWED, run_config=looser)
    demo.show(
        "sql",
        "SELECT publisher_id, layout, file_version, period, payer_rate_count AS rates "
        "FROM hospital.hospital_file ORDER BY 1",
    )
    demo.show("sql", "SELECT publisher_id, place, reason FROM hospital.rejected_row")
    demo.suggest("hospital", "findings")
    demo.suggest("sql", "SELECT * FROM hospital.mart_file_rate_profile")


def _portal(demo: Demo) -> None:
    """A small portal is harvested, one of its files changes, and a mart follows."""
    portal.publish(demo.home)
    with portal.serving(demo.home):
        _say("A town's portal, on loopback, lists four files. One is really a login page.")
        demo.instance.add_dynamic_partitions("portal", [PORTAL_ID])
        demo.materialize('+key:"openarg/heavy_tables"', partition_key=PORTAL_ID)
        _say("The town adds a row to one file. Only that file gets a new version.")
        portal.add_late_row(demo.home)
        demo.show("raw", "harvest", PORTAL_ID)
    demo.show("raw", "versions", PORTAL_ID)

    _say("A mart, marts/arbolado.sql, unites the two censuses by column name.")
    demo.materialize("openarg/mart/arbolado")
    demo.show("raw", "sql", "SELECT * FROM mart.arbolado ORDER BY barrio, censo")
    demo.run_job("refresh_portal_overview")
    demo.suggest("raw", "search", "arbolado")


def _own_tables(demo: Demo) -> None:
    """A team's own tables: declared once, and queryable as soon as they are written."""
    home = demo.home
    samples.declare_tributaries(home)
    _say("A lab writes meta/, then a sibling manifest/, then meta/ again. No table's name moves.")
    writes = [
        *samples.sequence(home, "S-001", samples.FIRST_DAY, "North lab", 410_000),
        *samples.sequence(home, "S-001", samples.SECOND_DAY, "South lab", 385_000),
    ]
    _say("\n".join(f"  {written}" for written in writes) + "\n")
    samples.sequence(home, "S-002", samples.SECOND_DAY, "North lab", 502_000)
    samples.analyze(home, "S-001", "Klebsiella pneumoniae", {"blaKPC-2": "carbapenem"})
    samples.analyze(home, "S-002", "Staphylococcus aureus", {"mecA": "methicillin"})
    samples.report_cases(home)

    demo.materialize(dg.AssetSelection.groups("genomics_catalog", "hai_catalog"))
    _report(demo, "S-001", dg.AssetSelection.assets(single_sample_report).upstream())
    _report(demo, "S-404", dg.AssetSelection.assets(single_sample_report))
    demo.materialize(dg.AssetSelection.groups("catalog"))
    demo.suggest("catalog", "list")


def _report(demo: Demo, sample_id: str, selection: dg.AssetSelection) -> None:
    step = single_sample_report.op.name
    config = dg.RunConfig({step: Sample(sample_id=sample_id)})
    (report,) = demo.materialize(selection, run_config=config).asset_materializations_for_node(step)
    lines = (f"    {name:<17} {fact.value}" for name, fact in report.metadata.items())
    _say("\n".join(lines) + "\n")


def _market(demo: Demo) -> None:
    """Six more hospitals, with enough prices and paid claims to rank."""
    folder = demo.home.path / "samples"
    write_market(folder)
    _say("Six more hospitals are loaded, with Medicare's rates and a directory. All are invented.")
    for *command, name in SETUP:
        demo.show("hospital", *command, str(folder / name))
    demo.run_sensor("hospital_market")
    demo.materialize("hospital/report")
    demo.run_job("refresh_hospital_overview")
    demo.show("hospital", "compare", "brain", "mri", *NEAR)
    demo.suggest("hospital", "reprice", str(folder / "claims.csv"), *NEAR)
    demo.suggest("hospital", "rank", "--publishers", "elm-street,fir-hill")
    demo.suggest("hospital", "changes", "alder-creek")


def _ranking(demo: Demo) -> None:
    """The demo ends with the answer, and with a report and a workbook to send."""
    home = demo.home.path
    demo.show("hospital", "rank", *NEAR)
    demo.show(
        *("hospital", "report", *NEAR, "--title", "Hospital prices around Portland"),
        *("--claims", str(home / "samples" / "claims.csv")),
        *("--html", str(home / "report.html"), "--xlsx", str(home / "report.xlsx")),
    )


# Each can be played again on the same home.
CHAPTERS = {
    "Hospital price files": _hospitals,
    "Open data: a portal in Postgres": _portal,
    "Your own pipelines in the catalog": _own_tables,
    "A market of hospitals": _market,
}


def _chapter(demo: Demo, title: str, play: Callable[[Demo], None]) -> None:
    _say(f"{title}\n{'=' * len(title)}")
    play(demo)


def _say(text: str) -> None:
    print_text(f"\n{text}")


def _program() -> str:
    """How to call civiclake from this shell: after `make demo`, it is not on the PATH."""
    if shutil.which("civiclake"):
        return "civiclake"
    script = Path(sys.executable).with_name("civiclake")
    return shlex.quote(min(str(script), os.path.relpath(script), key=len))


def _as_typed(arguments: tuple[str, ...]) -> str:
    """Quoted for a shell. SQL reads better in double quotes, where those are enough."""
    return " ".join(
        f'"{word}"' if "'" in word and not set(word) & set('"$`\\!') else shlex.quote(word)
        for word in arguments
    )
