"""Earlier releases, taken from git's history: baselines for speed, and writers of old homes."""

import subprocess
from pathlib import Path

RELEASES = {"0.1.0": "c2a316a", "0.2.0": "1d1e341"}
RELEASE = RELEASES["0.1.0"]
CHECKOUT = Path(__file__).parents[2]


def is_in_history() -> bool:
    """False in a shallow clone, or in a copy of the source without git."""
    asking = f"git cat-file -e {RELEASE}^{{commit}}"
    return not subprocess.run(asking, shell=True, cwd=CHECKOUT, capture_output=True).returncode


def unpack_release(folder: Path, commit: str = RELEASE) -> Path:
    """Write the release's source into `folder`. It runs on the libraries installed today."""
    folder.mkdir(parents=True, exist_ok=True)
    archive = subprocess.check_output(["git", "archive", commit], cwd=CHECKOUT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def release_variables(folder: Path) -> dict[str, str]:
    """With these, Python imports the release, also in a checkout of today's code."""
    return {"PYTHONPATH": str(folder), "PYTHONSAFEPATH": "1"}
