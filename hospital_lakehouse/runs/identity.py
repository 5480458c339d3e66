"""What makes two runs the same run."""

import hashlib
import re
from collections.abc import Iterable
from datetime import date
from functools import cache
from pathlib import Path

import msgspec

from hospital_lakehouse.intake.archive import Admission
from hospital_lakehouse.options import LoadOptions

PIPELINE_VERSION = 1
MANIFEST_VERSION = 4

PACKAGE = Path(__file__).parents[1]
INSPECTION_FILES = ("models/findings.toml", "models/findings.py", "readers/envelope.py")
TRANSFORMATION_FILES = (
    *("models/**/*.sql", "models/*.py", "readers/**/*.sql", "readers/**/*.py"),
    *("build/rejection.py", "build/summary.py", *INSPECTION_FILES),
)

_BLANK_OR_COMMENT = re.compile(rb"\s*(#|--|$)")


def run_id(admission: Admission, options: LoadOptions) -> str:
    source = [admission.publisher_id, admission.source_file_id, options.encoding]
    return _digest(
        [PIPELINE_VERSION, source, as_of(admission, options), transformation_fingerprint()]
    )


def as_of(admission: Admission, options: LoadOptions) -> date:
    """Not today by default, or a daily schedule would rebuild every file."""
    return options.as_of or admission.admitted_at.date()


def key_prefix(admission: Admission) -> str:
    """What the keys of a file's rows begin with. A rebuild keeps it."""
    return _digest([admission.publisher_id, admission.source_file_id])[:16]


@cache
def transformation_fingerprint() -> str:
    """Changes with any SQL, contract, reader or policy that could change a published row."""
    return _digest([MANIFEST_VERSION, _contents(TRANSFORMATION_FILES)])


@cache
def inspection_fingerprint() -> str:
    return _digest(_contents(INSPECTION_FILES))


def _contents(patterns: Iterable[str]) -> dict[str, bytes]:
    """Comment lines are left out: rewording one must not rebuild every hospital."""
    return {
        path.relative_to(PACKAGE).as_posix(): b"\n".join(
            line for line in path.read_bytes().splitlines() if not _BLANK_OR_COMMENT.match(line)
        )
        for pattern in patterns
        for path in PACKAGE.glob(pattern)
    }


def _digest(parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()
