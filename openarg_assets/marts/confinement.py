"""Running a mart's SQL with the right to read tables, and no other.

The SQL becomes a view, which Postgres allows only of a query that changes nothing. Its tables are
read with the rights of the view's owner, our own login. Its functions run with the rights of
whoever reads the view, and that is a SECURITY DEFINER function of a role that has none. SET ROLE
would not do, since a query can undo it with `set_config`; inside such a function Postgres refuses.
"""

from contextlib import suppress

import psycopg
from psycopg.errors import DuplicateObject, UniqueViolation

from openarg_assets.database import PIN_SETTINGS, Database, statement
from openarg_assets.errors import MartError
from openarg_assets.landing.relations import Relation

MART_ROLE = "civiclake_mart"
USERS_VIEW = Relation("pg_temp", "mart_sql")
MART_ROWS = Relation("pg_temp", "mart_rows")

# A setting that the query changed, such as search_path, must not steer our later statements.
_RUN_MART = f"""
CREATE FUNCTION pg_temp.run_mart() RETURNS SETOF {USERS_VIEW} SECURITY DEFINER LANGUAGE plpgsql
AS $$ BEGIN RETURN QUERY TABLE {USERS_VIEW}; RESET ALL; PERFORM {PIN_SETTINGS}; END $$;
CREATE TEMP VIEW {MART_ROWS} AS SELECT * FROM pg_temp.run_mart()
"""


def mart_role(db: Database) -> str | None:
    """The role that runs marts, made if need be. None for a login that is no superuser."""
    [(is_superuser, exists)] = db.execute(
        "SELECT rolsuper, to_regrole(%s) IS NOT NULL AS exists"
        " FROM pg_roles WHERE rolname = current_user",
        [MART_ROLE],
    )
    if is_superuser and not exists:
        with suppress(DuplicateObject, UniqueViolation):  # Another process made it meanwhile.
            db.execute(f"CREATE ROLE {MART_ROLE} NOLOGIN")
    return MART_ROLE if is_superuser else None


def confine(db: Database, sql: str, role: str | None) -> None:
    """Define `MART_ROWS` as the result of `sql`, run by `role` or else by the login itself."""
    _create_view(db, sql)
    db.execute(_RUN_MART)
    if role:
        values = {"view": str(USERS_VIEW), "role": role}
        if private := db.execute(statement("marts/private_catalogs"), values).fetchone():
            raise MartError(f"permission denied for {private.name}")
        db.execute(
            f"GRANT SELECT ON {USERS_VIEW} TO {role};"
            f" ALTER FUNCTION pg_temp.run_mart() OWNER TO {role}"
        )


def _create_view(db: Database, sql: str) -> None:
    command = f"CREATE TEMP VIEW {USERS_VIEW} AS {sql}"
    try:
        # Asking for binary results selects the protocol that refuses a second statement.
        db.execute(command.encode(), binary=True)
    except psycopg.Error as error:
        if position := error.diag.statement_position:
            line = command.count("\n", 0, int(position) - 1) + 1
            raise MartError(f"line {line}: {error.diag.message_primary}") from error
        raise
