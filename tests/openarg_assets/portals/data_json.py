"""Serving a DCAT catalog, and reading what landed from it."""

import json

from openarg_assets.portals import ckan


def serve_data_json(site, *datasets):
    site.routes.pop(ckan.SEARCH_PATH, None)
    site.serve("/data.json", json.dumps({"dataset": datasets}).encode())


def dataset(title, identifier, *distributions, **fields):
    return {"title": title, "identifier": identifier, "distribution": distributions, **fields}


def named_file(site, name, **fields):
    return {"downloadURL": site.serve(f"/{name}.csv", f"name,n\n{name},1\n".encode()), **fields}


def names_by_identity(db):
    views = db.execute("SELECT resource_identity, view_name FROM catalog_resources").fetchall()
    return {key: db.execute(f"SELECT name FROM live.{view}").fetchone()[0] for key, view in views}
