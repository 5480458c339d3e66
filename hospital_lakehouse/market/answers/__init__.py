"""The questions that the commands answer."""
