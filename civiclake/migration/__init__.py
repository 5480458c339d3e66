"""All the code that knows what an earlier release stored. Other code reads one format."""
