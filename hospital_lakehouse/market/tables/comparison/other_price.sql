/*
grain = """One row per service, type of price and plan class, for all other codes that hospitals \
share."""
kind = "stored"
codes = "not_services"
columns = "common_price"
*/
FROM hospital_price
