"""One module for each system, with a `TITLE` and a repeatable `play(demo)`."""
