"""What makes two runs the same run."""

import re
from datetime import date
from functools import cache

from catalog_layout.storage.versioned import json_digest
from hospital_lakehouse.intake.record import ArchivedFile
from hospital_lakehouse.models.declarations import Model, macros, models
from hospital_lakehouse.models.findings import finding_kinds
from hospital_lakehouse.options import LoadOptions
from hospital_lakehouse.readers import READER_VERSION
from hospital_lakehouse.runs.catalog import Run

PIPELINE_VERSION = 1
MANIFEST_VERSION = 4

# Quoted text is matched first, so that `--` or spaces inside it are kept.
_SQL_TOKEN = re.compile(r"""('[^']*'|"[^"]*")|--.*|/\*(?s:.*?)\*/|(\w+|\S)""")
_SETTINGS = ("scope", "stated", "parent", "key", "ordinal")


def run_id(archived: ArchivedFile, options: LoadOptions, repeat: int = 0) -> str:
    """`repeat` tells a run from earlier ones with the same inputs, as when a file comes back."""
    source = [archived.publisher_id, archived.source_file_id, options.encoding]
    terms = [PIPELINE_VERSION, source, as_of(archived, options), transformation_fingerprint()]
    return json_digest([terms, repeat])


def is_outdated(run: Run) -> bool:
    """Whether other models or readers than today's made the run."""
    return run.transformation_fingerprint != transformation_fingerprint()


def as_of(archived: ArchivedFile, options: LoadOptions) -> date:
    """Not today by default, or a daily schedule would rebuild every file."""
    return options.as_of or archived.admitted_at.date()


def key_prefix(archived: ArchivedFile) -> str:
    """What the keys of a file's rows begin with. A rebuild keeps it."""
    return json_digest([archived.publisher_id, archived.source_file_id])[:16]


@cache
def transformation_fingerprint() -> str:
    """A digest of what decides the rows. Comments, descriptions and spacing are left out."""
    declared = {name: _definition(model) for name, model in models().items()}
    return json_digest([declared, _tokens(macros()), inspection_fingerprint()])


@cache
def inspection_fingerprint() -> str:
    """A digest of what decides the findings."""
    return json_digest([READER_VERSION, finding_kinds()])


def _definition(model: Model) -> list[object]:
    # What a publisher's rule says is published, as the reason in rejected_row.
    rules = [
        [rule.contract, _tokens(f"{rule.breach_count} {rule.alone_if}")]
        + ([rule.says, rule.reported_as] if rule.field else [])
        for rule in model.rules
    ]
    settings = [model.header.get(name) for name in _SETTINGS]
    return [model.layer, settings, list(map(str, model.columns)), rules, _tokens(model.sql)]


def _tokens(sql: str) -> list[str]:
    return [quoted or bare for quoted, bare in _SQL_TOKEN.findall(sql) if quoted or bare]
