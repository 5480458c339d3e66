"""What the market keeps in the lake: each run's prices, and the marts."""
