"""The reader for CMS's JSON template."""
