"""The market's SQL: one file for each table or view, and what runs them."""
