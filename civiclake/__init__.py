"""A lakehouse for public data. `civiclake.connect()` is all that a notebook needs."""

import os

TYPE_CHECKING = False  # Importing `typing` would lengthen the moment before Ctrl-C is handled.
if TYPE_CHECKING:
    from civiclake.connection import LakeConnection


def connect(home: str | os.PathLike[str] | None = None) -> "LakeConnection":
    """The lake in the folder `home`, or else the one that the command line would use."""
    from pathlib import Path

    from civiclake.connection import LakeConnection
    from civiclake.home import Home

    return LakeConnection(Home(Path(home), os.environ) if home else Home.from_environment())
