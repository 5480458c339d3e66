"""The models, one SQL file each, and the code that reads their declarations."""
