"""The `cache_*` tables that take the place of versions when the raw layer is switched off."""

from openarg_assets.database import Database
from openarg_assets.errors import ErrorCategory, RawLayerError
from openarg_assets.landing import live_views
from openarg_assets.landing.relations import Relation, between_readers
from openarg_assets.names import Names


def overwrite_cache_table(db: Database, names: Names) -> None:
    """Put the incoming table in the cache table's place, in the caller's transaction."""
    cache = Relation("public", names.cache_table)
    incoming = Relation("public", names.incoming_cache_table)
    view = Relation("live", names.view)

    def replace() -> None:
        live_views.lock(db, view)
        dependents = cache.dependents(db)
        if others := [name for name in dependents if name != str(view)]:
            raise RawLayerError(
                f"{names.identity} has new columns, and overwriting {cache} would break"
                f" {', '.join(others)}: build that on {view} instead",
                ErrorCategory.DATABASE,
            )
        with cache.keeping_grants(db):
            if dependents:
                cache.rename(db, names.kept_cache_table)  # dropped once the view has moved on
            else:
                cache.drop_table(db)
            incoming.rename(db, cache.name)

    if cache.columns(db) == incoming.columns(db):
        cache.refill(db, incoming)
        incoming.drop_table(db)
    else:
        between_readers(db, replace, cache)
    set_aside = [cache.name, f"{cache.name}/front_matter"]
    db.execute("DELETE FROM rows_set_aside WHERE table_name = ANY (%s)", [set_aside])
