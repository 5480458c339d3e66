"""Reference tables: files from CMS that a user adds, kept by name and year."""
