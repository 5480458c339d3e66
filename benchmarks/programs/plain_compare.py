"""The baseline for `hospital compare`: the same question, by a DuckDB scan of the dollar mart.

usage: plain_compare.py HOME CPT_CODE codes|text

With `codes` it reads each row's list of codes, as the question needs. With `text` it only looks for
the code's characters in that list first, which is quicker but misses any other spelling of it.
"""

import json
import sys

import duckdb

QUERY = """
WITH matching AS (
    SELECT * REPLACE (
        unnest(if(setting = 'both', ['inpatient', 'outpatient'], [setting])) AS setting)
    FROM read_parquet($files, hive_partitioning := false)
    WHERE eligible_for_comparison AND {shortcut} AND len([
        c FOR c IN from_json(codes_json, '[{{"code": "VARCHAR", "type": "VARCHAR"}}]')
        IF c.type IN ('CPT', 'HCPCS') AND lpad(upper(c.code), 5, '0') = $code
    ]) > 0
),
contract AS (
    SELECT
        source_file_id, lower(payer_name), lower(plan_name), min(dollar_amount) AS amount,
        (comparison_segment, setting, billing_class, modifier_context_json ->> '$[*].code',
            drug_unit, drug_type) AS segment
    FROM matching
    GROUP BY ALL
    HAVING amount = max(dollar_amount)
),
hospital AS (
    SELECT segment, source_file_id, min(amount), median(amount) AS median, max(amount)
    FROM contract
    GROUP BY ALL
)
SELECT quantile_cont(median, [0.1, 0.25, 0.5, 0.75, 0.9])::DOUBLE[]
FROM hospital
GROUP BY segment
HAVING count(*) >= 3
"""

home, code, way = sys.argv[1:]
files = f"{home}/files/hospital/result-clean/mart_segmented_dollar_rate/**/*.parquet"
shortcut = "contains(codes_json, $code)" if way == "text" else "true"
rows = duckdb.execute(QUERY.format(shortcut=shortcut), {"files": files, "code": code}).fetchall()
print(json.dumps([percentiles for (percentiles,) in rows]))
