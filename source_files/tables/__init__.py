"""Reading any file into typed tables."""
