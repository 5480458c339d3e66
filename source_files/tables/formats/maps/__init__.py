"""Files of map features."""
