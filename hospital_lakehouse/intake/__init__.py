"""How price files arrive: from a path, the inbox or a URL, into the archive."""
