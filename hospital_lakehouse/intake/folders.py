"""The price files in a folder, and whose they are."""

import re
from pathlib import Path

from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.intake.inbox.watch import files_under
from hospital_lakehouse.intake.publishers import MAX_ID_LENGTH
from source_files.decode import without_accents

ENDINGS = (".csv", ".json", ".gz", ".zip")
# CMS has a file named `<ein>_<hospital-name>_standardcharges.<csv or json>`.
_AFTER_THE_NAME = re.compile(r"([_ -]standard[_ -]?charges)?(\.(csv|json|gz|zip))*$", re.IGNORECASE)


def price_files_in(folder: Path, publisher_id: str | None = None) -> dict[Path, str]:
    """Each file's publisher is the one given, or else named after its subfolder, or itself."""
    paths = sorted(path for path in files_under(folder) if path.name.lower().endswith(ENDINGS))
    if not paths:
        raise HospitalError(f"{folder} holds no file whose name ends in {', '.join(ENDINGS)}.")
    return {path: publisher_id or _as_id(path.relative_to(folder).parts[0]) for path in paths}


def _as_id(name: str) -> str:
    plain = without_accents(_AFTER_THE_NAME.sub("", name))
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", plain).strip("-_.")[:MAX_ID_LENGTH] or name
