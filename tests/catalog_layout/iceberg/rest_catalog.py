"""An Iceberg REST catalog on loopback. Like Nessie, it names a FileIO in each table's config."""

import json
import threading
from contextlib import closing, contextmanager

from pyiceberg.catalog import load_catalog
from pyiceberg.exceptions import NoSuchTableError
from pyiceberg.schema import Schema
from pyiceberg.table import CommitTableRequest
from werkzeug import Request, Response
from werkzeug.serving import make_server

TABLE_CONFIG = {"py-io-impl": "pyiceberg.io.pyarrow.PyArrowFileIO"}


@contextmanager
def rest_catalog(folder):
    """Gives its URL, and the SQL catalog that keeps its tables."""
    catalog = load_catalog("behind", type="sql", uri=f"sqlite:///{folder}/rest.sqlite")

    def described(table):
        metadata = json.loads(table.metadata.model_dump_json())
        location = table.metadata_location
        return {"metadata-location": location, "metadata": metadata, "config": TABLE_CONFIG}

    def answer(request):
        match request.method, request.path.split("/")[2:]:
            case "GET", ["config"]:
                return {"defaults": {}, "overrides": {}}
            case "POST", ["namespaces"]:
                catalog.create_namespace_if_not_exists(tuple(request.json["namespace"]))
                return request.json
            case "POST", ["namespaces", namespace, "tables"]:
                name, location = request.json["name"], request.json["location"]
                return described(catalog.create_table((namespace, name), Schema(), location))
            case "GET", ["namespaces", namespace, "tables", name]:
                return described(catalog.load_table((namespace, name)))
            case "POST", ["namespaces", namespace, "tables", name]:
                commit = CommitTableRequest.model_validate_json(request.data)
                table = catalog.load_table((namespace, name))
                return described(catalog.commit_table(table, commit.requirements, commit.updates))
            case "DELETE", ["namespaces", namespace, "tables", name]:
                return catalog.drop_table((namespace, name))

    @Request.application
    def application(request):
        try:
            return Response(json.dumps(answer(request)))
        except NoSuchTableError as error:
            failure = {"message": str(error), "type": "NoSuchTableException", "code": 404}
            return Response(json.dumps({"error": failure}), 404)

    server = make_server("127.0.0.1", 0, application)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    with closing(catalog):
        try:
            yield f"http://127.0.0.1:{server.port}", catalog
        finally:
            server.shutdown()
