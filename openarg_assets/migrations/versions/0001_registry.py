"""Create the schemas and the registry."""

from openarg_assets.migrations.upgrade import run_script

revision = "0001"
down_revision = None


def upgrade() -> None:
    run_script(__file__)
