"""Services that people ask about by name, and their codes."""
