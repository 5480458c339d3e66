/*
grain = "One row per service, type of price and plan, for all other codes that hospitals share."
kind = "stored"
codes = "other"
columns = "common_contract"
*/
FROM stated_contract
