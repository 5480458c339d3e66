from tests.catalog_layout.conftest import aws, aws_server  # noqa: F401 (fixtures)
