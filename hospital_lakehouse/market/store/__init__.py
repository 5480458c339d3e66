"""What the market keeps in the lake: each hospital's prices, and the marts."""
