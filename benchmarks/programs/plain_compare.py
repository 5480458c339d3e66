"""The baseline for `hospital compare`: one of its figures, by a DuckDB scan of the dollar mart.

usage: plain_compare.py HOME CPT_CODE codes|text

With `codes` it reads each row's list of codes, as the question needs. With `text` it only looks for
the code's characters in that list first, which is quicker but misses any other spelling of it.
"""

import json
import sys

import duckdb

QUERY = """
WITH contract AS (
    SELECT source_file_id, lower(payer_name), median(DISTINCT dollar_amount) AS amount
    FROM read_parquet($files, hive_partitioning := false)
    WHERE eligible_for_comparison AND plan_name = 'Medicare Advantage'
        AND comparison_segment <> 'per diem' AND setting <> 'inpatient'
        AND NOT list_has_any(modifier_context_json ->> '$[*].code',
            ['26', '50', '51', '52', '53', '62', '80', 'AS'])
        AND {shortcut} AND len([
            c FOR c IN from_json(codes_json, '[{{"code": "VARCHAR", "type": "VARCHAR"}}]')
            IF c.type IN ('CPT', 'HCPCS') AND lpad(upper(c.code), 5, '0') = $code
        ]) > 0
    GROUP BY ALL
    HAVING max(dollar_amount) <= 3 * min(dollar_amount)
),
hospital AS (SELECT median(amount) AS price FROM contract GROUP BY source_file_id)
SELECT median(price)::DOUBLE
FROM hospital, (SELECT median(price) AS typical FROM hospital)
WHERE price BETWEEN typical / 20 AND typical * 20
"""

home, code, way = sys.argv[1:]
files = f"{home}/files/hospital/result-clean/mart_segmented_dollar_rate/**/*.parquet"
shortcut = "contains(codes_json, $code)" if way == "text" else "true"
rows = duckdb.execute(QUERY.format(shortcut=shortcut), {"files": files, "code": code}).fetchall()
print(json.dumps(rows[0][0]))
