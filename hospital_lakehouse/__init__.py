"""A CMS hospital price file becomes 13 contracted Parquet models. Start reading at `ingest`."""
