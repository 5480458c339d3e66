"""What the loaded files say together: prices across hospitals, and over time."""
