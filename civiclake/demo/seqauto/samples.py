"""The lab's pipelines, as far as the catalog sees them: rows, written a partition at a time."""

from pathlib import Path

import polars as pl
import tomli

from catalog_layout.writes import Written, write
from civiclake.catalog_contents import user_table
from civiclake.home import Home

FIRST_DAY, SECOND_DAY = "2026-03-02", "2026-03-09"


def declare_tributaries(home: Home) -> None:
    declared = tomli.loads(Path(__file__).with_name("tributaries.toml").read_text())
    home.save_entries("tributaries", declared["tributaries"])


def sequence(home: Home, sample_id: str, day: str, site: str, reads: int) -> list[Written]:
    partition = {"sample_id": sample_id, "sequenced_on": day}
    files = [f"{sample_id}_{day}_R{end}.fastq.gz" for end in (1, 2)]
    return [
        _write(home, "seqauto/input-clean/meta", partition, sample_type=["isolate"], site=[site]),
        _write(home, "seqauto/input-clean/manifest", partition, file_name=files, read_count=reads),
    ]


def analyze(home: Home, sample_id: str, species: str, genes: dict[str, str]) -> None:
    partition = {"sample_id": sample_id}
    _write(
        home,
        "seqauto/result-clean/software_versions",
        partition,
        program=["bactopia", "sourmash"],
        version=["3.2.0", "4.8.11"],
    )
    _write(
        home,
        "seqauto/result-clean/sourmash-gtdb-rs207-k31",
        partition,
        species=[species, "unclassified"],
        share=[0.97, 0.03],
    )
    _write(
        home,
        "seqauto/result-clean/amrfinderplus",
        partition,
        gene=list(genes),
        drug_class=list(genes.values()),
        identity_percent=99.5,
    )
    _write(
        home,
        "seqauto/result-clean/caerbannog_stoplight",
        partition,
        category=["engineering", "resistance"],
        light=["green", "red" if genes else "green"],
    )
    _write(home, "genomics/input-clean/meta", partition, contigs=[84], genome_length=[5_400_000])


def report_cases(home: Home) -> None:
    partition = {"reported_on": SECOND_DAY}
    _write(home, "hai/input-clean/cases", partition, ward=["ICU", "Surgery"], cases=[2, 1])


def _write(home: Home, folder: str, partition: dict[str, str], **columns: object) -> Written:
    with home.lake() as lake:
        return write(lake, user_table(home, folder), pl.DataFrame(columns), partition)
