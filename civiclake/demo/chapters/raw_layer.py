"""A small portal is harvested, one of its files changes, and a mart follows."""

from civiclake.demo import portal
from civiclake.demo.portal import PORTAL_ID
from civiclake.demo.stage import Demo

TITLE = "Open data: a portal in Postgres"

MART = f"""\
-- One row per neighbourhood and census, with its number of trees.
SELECT barrio, right(_resource_identity, 4) AS censo, sum(ejemplares) AS ejemplares
FROM live_tables_by_pattern('{PORTAL_ID}::arbolado/*')
GROUP BY barrio, censo
"""


def play(demo: Demo) -> None:
    portal.publish(demo.home)
    demo.home.marts.mkdir(exist_ok=True)
    (demo.home.marts / "arbolado.sql").write_text(MART)

    with portal.serving(demo.home):
        demo.say("A town's portal, on loopback, lists four files. One is really a login page.")
        demo.run_sensor("portal_backlog")
        demo.materialize('+key:"openarg/heavy_tables"', partition_key=PORTAL_ID)
        demo.say("The town adds a row to one file. Only that file gets a new version.")
        (portal.folder_of(demo.home) / "2026.csv").write_bytes(
            portal.TREES_2026 + portal.LATE_TREES
        )
        demo.show("raw", "harvest", PORTAL_ID)
    demo.show("raw", "versions", PORTAL_ID)

    demo.say("A mart, marts/arbolado.sql, unites the two censuses by column name.")
    demo.materialize("openarg/mart/arbolado")
    demo.show("raw", "sql", "SELECT * FROM mart.arbolado ORDER BY barrio, censo")
    demo.suggest("raw", "search", "arbolado")
