"""How much cleanup keeps."""

import msgspec

from openarg_assets.errors import RawLayerError

MAX_SETTING = 1_000_000  # of days, it keeps a date within what Python can hold


class CleanupPolicy(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The `[cleanup]` table of civiclake.toml."""

    keep_last: int = 3
    soak_days: float = 7
    max_drops: int = 50
    """For one run of the orphan sweep, and of the empty-table sweep."""
    missed_crawls: int = 3
    missed_days: float = 30
    """A resource is an orphan once that many whole crawls, spanning these days, have missed it."""
    min_age_hours: float = 24
    min_size_mb: float = 100

    def __post_init__(self) -> None:
        for name, value in msgspec.structs.asdict(self).items():
            least = 1 if name in ("keep_last", "missed_crawls") else 0
            if not least <= value <= MAX_SETTING:
                raise ValueError(f"{name} must be from {least} to {MAX_SETTING:,}, not {value}")

    def overridden(self, **settings: float | None) -> "CleanupPolicy":
        """This policy with each of `settings` that is not None."""
        given = {name: value for name, value in settings.items() if value is not None}
        try:
            return msgspec.convert(msgspec.structs.asdict(self) | given, CleanupPolicy)
        except msgspec.ValidationError as error:
            raise RawLayerError(str(error)) from None
