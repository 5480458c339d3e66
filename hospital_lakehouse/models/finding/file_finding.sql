/*
grain = "One row per finding code. A finding is an observation on the file, not a compliance verdict."
scope = "summary"
expected_rows = "SELECT count(*) FROM inspection"

[columns]
code = "VARCHAR: What was found."
dimension = "VARCHAR: conformance, completeness, freshness or usability."
severity = "VARCHAR: error for a broken CMS rule, otherwise warning or info."
message = "VARCHAR: The finding in words."
citations = "VARCHAR[]: Where the rule or the field is defined."
occurrences = "BIGINT: How often it was found."
locations = "VARCHAR[]: The first few places in the file."

[contracts.codes_unique]
says = "Each code has one row."
breaches = "SELECT code FROM file_finding GROUP BY ALL HAVING count(*) > 1"

[contracts.findings_cited]
says = "Each finding occurred, and cites its source."
holds = "occurrences > 0 AND len(citations) > 0"
*/
SELECT code, dimension, severity, message, citations, occurrences, locations
FROM inspection
