"""The reader for CMS's tall and wide CSV templates."""
