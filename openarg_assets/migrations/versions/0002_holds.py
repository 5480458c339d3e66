"""Add holds, headers and the history of columns."""

from openarg_assets.migrations.upgrade import run_script

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    run_script(__file__)
