"""What a table is: its name, columns, partition keys and declaration."""
