-- Two hospitals against each other, by insurer and line. The row with no payer is for all insurers.
SELECT
    one.publisher_id, one.display_name, one.city, one.state,
    other.publisher_id AS other_publisher_id, other.display_name AS other_display_name,
    plan_class, basis, nullif(place, '') AS payer, service_line,
    round(percent_of_other, 1) AS percent_of_other,
    services::BIGINT AS services, claims::BIGINT AS claims, other_claims::BIGINT AS other_claims,
    missing_lines
FROM paired_level
JOIN current_file AS one ON side = one.publisher_id
JOIN current_file AS other ON other_side = other.publisher_id
WHERE side < other_side AND one.file_fault IS NULL AND other.file_fault IS NULL
