"""A team's own tables: declared once, and queryable as soon as they are written."""

import dagster as dg

from civiclake.demo.stage import Demo
from civiclake.seqauto import samples
from civiclake.seqauto.report import Sample, single_sample_report

TITLE = "Your own pipelines in the catalog"


def play(demo: Demo) -> None:
    home = demo.home
    samples.declare_tributaries(home)
    demo.say(
        "A lab writes meta/, then a sibling manifest/, then meta/ again. No table's name moves."
    )
    writes = [
        *samples.sequence(home, "S-001", samples.FIRST_DAY, "North lab", 410_000),
        *samples.sequence(home, "S-001", samples.SECOND_DAY, "South lab", 385_000),
    ]
    demo.say("\n".join(f"  {written}" for written in writes) + "\n")
    samples.sequence(home, "S-002", samples.SECOND_DAY, "North lab", 502_000)
    samples.analyse(home, "S-001", "Klebsiella pneumoniae", {"blaKPC-2": "carbapenem"})
    samples.analyse(home, "S-002", "Staphylococcus aureus", {"mecA": "methicillin"})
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
    demo.say("\n".join(lines) + "\n")
