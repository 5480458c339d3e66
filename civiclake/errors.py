"""What the application refuses, and why."""


class CiviclakeError(Exception):
    """Bad input or an unusable home. The message names the place and the cause."""


class SettingsError(CiviclakeError):
    """civiclake.toml or an environment variable holds something that cannot be used."""


class PostgresError(CiviclakeError):
    """Postgres could not be started, reached or stopped."""
