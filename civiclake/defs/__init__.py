"""One module for each part of the graph, whose `definitions(home)` builds it from the settings."""
