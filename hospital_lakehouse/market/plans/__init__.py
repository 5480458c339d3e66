"""Who pays a rate, and what class of plan it is, told from the names that hospitals publish."""
