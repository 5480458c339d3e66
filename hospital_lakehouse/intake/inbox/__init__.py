"""Files dropped in `inbox/hospital/<publisher>/`: seeing that one is whole, and taking it."""
