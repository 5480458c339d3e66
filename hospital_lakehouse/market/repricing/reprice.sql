-- From `claim_line` and `price` to each offer's cost. An offer is a hospital, or an insurer at one.

CREATE MACRO money(amount) AS round(amount, 2)::DECIMAL(18, 2);
CREATE MACRO if_stated(allowed) AS CASE WHEN getvariable('has_amounts') THEN allowed END;
CREATE MACRO basis_of(paid_share) AS
    CASE WHEN paid_share <= 0 THEN 'contract' WHEN paid_share >= 1 THEN 'paid' WHEN paid_share > 0 THEN 'mixed' END;

-- A claim's main code is its DRG, or else its largest procedure. Medicare's rate measures that best,
-- since insurers put a claim's payment on any of its lines.
CREATE TABLE claim AS
SELECT
    claim_number,
    coalesce(
        max(drg_key),
        CASE WHEN NOT bool_or(is_inpatient) THEN
            arg_max(procedure_key, (coalesce(medicare_rate, abs(allowed)), highest_price, procedure_key))
        END
    ) AS main_key,
    sum(allowed) AS claim_allowed,
    max(hospital) AS claim_hospital, max(insurer) AS claim_insurer,
    CASE
        WHEN getvariable('has_amounts') AND claim_allowed = 0 THEN 'no_amount'
        WHEN main_key IS NOT NULL THEN NULL
        WHEN bool_or(is_inpatient) THEN 'no_drg'
        ELSE 'no_code'
    END AS left_out
FROM claim_line
LEFT JOIN (
    SELECT code_key AS procedure_key, max(medicare_rate) AS medicare_rate,
        coalesce(max(coalesce(price, paid_amount)), 0) AS highest_price
    FROM price GROUP BY ALL
) USING (procedure_key)
WHERE NOT is_professional
GROUP BY claim_number;

CREATE VIEW left_out AS
SELECT if(is_professional, 'professional', left_out) AS reason, count(*) AS lines, if_stated(sum(allowed)) AS allowed
FROM claim_line LEFT JOIN claim USING (claim_number)
WHERE reason IS NOT NULL GROUP BY ALL ORDER BY allowed DESC, reason;

-- Lines that are priced alike are added up. A stay is one service, and so a DRG takes in all its
-- lines. In a visit, lines with no code of their own (the operating room, supplies) join the main one.
CREATE TABLE service AS
WITH within_claim AS (
    SELECT
        claim_number, main_key, has_claim_id, claim_hospital, claim_insurer, claim_allowed,
        starts_with(main_key, 'MS-DRG:') AS is_stay,
        if(is_stay, main_key, coalesce(procedure_key, main_key)) AS code_key,
        count(*) AS lines, sum(allowed) AS allowed,
        coalesce(sum(units) FILTER (is_stay OR procedure_key IS NOT NULL), 0) AS stated_units
    FROM claim_line JOIN claim USING (claim_number)
    WHERE left_out IS NULL AND NOT is_professional
    GROUP BY ALL
),
counted AS (
    SELECT
        *,
        if(has_claim_id, if(claim_allowed < 0, -1, 1), stated_units) AS whole_claims,
        CASE
            WHEN is_stay THEN whole_claims
            -- An adjustment lowered the amount, and did not undo the service.
            WHEN has_claim_id AND allowed > 0 AND stated_units <= 0 THEN 1
            ELSE stated_units
        END AS units,
        -- A whole claim's price is spread over its lines as its allowed amount is.
        whole_claims * if(claim_allowed = 0, (code_key = main_key)::INTEGER, allowed / claim_allowed) AS claims
    FROM within_claim
)
SELECT
    -- Without a paid amount, the main code does not bear on the price of the other lines.
    CASE WHEN main_key IN (SELECT code_key FROM price WHERE paid_amount IS NOT NULL) THEN main_key ELSE '' END AS claim_key,
    code_key, is_stay OR has_claim_id AS is_whole_claim, claim_hospital AS hospital, insurer_id,
    sum(lines) AS lines, sum(units) AS units, sum(claims) AS claims, sum(allowed) AS allowed,
    if(getvariable('has_amounts'), sum(allowed), sum(units)) AS weight
FROM counted JOIN insurer_meant ON insurer = claim_insurer GROUP BY ALL;

-- Where care was given does not change its price elsewhere.
CREATE TABLE item AS
SELECT row_number() OVER () AS item_id, *
FROM (
    SELECT claim_key, code_key, is_whole_claim, insurer_id, sum(lines) AS lines, sum(units) AS units,
        sum(claims) AS claims, sum(allowed) AS allowed, sum(weight) AS weight
    FROM service GROUP BY ALL
);

-- Each offer's prices for each insurer of the claims: that insurer's own, where the hospital has them.
CREATE TABLE offer_price AS
SELECT offer_id, insurer_id, code_key, chosen.*
FROM (
    SELECT offer_id, insurer_id, code_key,
        arg_max({'price': price::DOUBLE, 'paid_amount': paid_amount::DOUBLE,
            'is_own': offer.payer IS NULL AND price.payer IS NOT NULL}, coalesce(price.payer, '')) AS chosen
    FROM offer JOIN price USING (publisher_id), (SELECT DISTINCT insurer_id, payers FROM insurer_meant)
    WHERE price.payer IS NOT DISTINCT FROM offer.payer OR list_contains(payers, price.payer)
    GROUP BY ALL
);

-- A paid amount covers a whole claim, so the main code decides for all its lines. It is preferred
-- where the claim is known to be whole, because contract prices miss part of what is paid.
CREATE MACRO cost(offers, items) AS TABLE
SELECT
    offer.*, item.*,
    main.paid_amount IS NOT NULL AND (is_whole_claim OR main.price IS NULL) AS is_paid,
    if(is_paid, main.paid_amount * claims, own.price * units) AS cost,
    if(is_paid, main.is_own, own.is_own) AS is_own
FROM query_table(offers) offer CROSS JOIN query_table(items) item
LEFT JOIN offer_price main
    ON main.offer_id = offer.offer_id AND main.insurer_id = item.insurer_id AND main.code_key = item.claim_key
LEFT JOIN offer_price own
    ON own.offer_id = offer.offer_id AND own.insurer_id = item.insurer_id AND own.code_key = item.code_key;

-- What each offer prices by itself, the offer that prices the most first.
CREATE TABLE coverage AS
SELECT
    offer_id,
    money(sum(cost)) AS priced_cost,
    if_stated(sum(allowed) FILTER (cost IS NOT NULL)) AS priced_allowed,
    coalesce(sum(weight) FILTER (cost IS NOT NULL), 0) AS priced_weight,
    round(sum(cost * is_paid::INTEGER) / nullif(sum(cost), 0), 3) AS priced_paid_basis_share,
    row_number() OVER (ORDER BY priced_weight DESC, offer_id) AS place
FROM cost(offer, item) GROUP BY offer_id;

-- Offers are compared on the items that all of them price. One that prices little would leave
-- nothing, so they join in order of coverage for as long as enough is left. Two always do.
CREATE TABLE depth AS
SELECT item_id, weight, coalesce(min(place) FILTER (cost IS NULL) - 1, max(place)) AS depth
FROM cost(coverage, item) GROUP BY ALL;

SET VARIABLE compared = (
    SELECT coalesce(max(place), 0) FROM (
        SELECT place, sum(weight) AS shared, max(shared) OVER () AS most
        FROM coverage JOIN (SELECT depth, sum(weight) AS weight FROM depth GROUP BY ALL) ON depth >= place
        GROUP BY place
    )
    WHERE shared > 0 AND (place <= 2 OR shared >= most * getvariable('share_kept'))
);

CREATE TABLE compared_offer AS SELECT offer_id FROM coverage WHERE place <= getvariable('compared');
CREATE TABLE shared_item AS
SELECT item.* FROM item JOIN depth USING (item_id) WHERE depth >= greatest(1, getvariable('compared'));
CREATE TABLE other_item AS FROM item ANTI JOIN shared_item USING (item_id);

CREATE TABLE total AS
WITH compared AS (
    SELECT
        offer_id, money(sum(cost)) AS cost, if_stated(sum(allowed)) AS allowed, sum(weight) AS compared_weight,
        round(sum(cost * is_paid::INTEGER) / nullif(sum(cost), 0), 3) AS paid_basis_share,
        round(sum(cost * is_own::INTEGER) / nullif(sum(cost), 0), 3) AS own_insurer_share
    FROM cost(compared_offer, shared_item) GROUP BY offer_id
),
-- Facility spending includes the lines that nobody could price.
whole AS (
    SELECT nullif(coalesce(if_stated(sum(allowed)), (SELECT sum(weight) FROM item)), 0) AS weight
    FROM claim_line WHERE NOT is_professional
)
SELECT
    offer.*,
    CASE WHEN cost IS NOT NULL THEN rank() OVER (ORDER BY cost) END AS rank,
    cost, allowed, allowed - cost AS savings,
    round(100 * savings / nullif(allowed, 0), 1) AS savings_percent,
    round(compared_weight / weight, 4) AS compared_share,
    basis_of(paid_basis_share) AS basis, paid_basis_share, own_insurer_share,
    priced_cost, priced_allowed, priced_allowed - priced_cost AS priced_savings,
    coalesce(round(priced_weight / weight, 4), 0) AS priced_share,
    basis_of(priced_paid_basis_share) AS priced_basis, priced_paid_basis_share
FROM offer LEFT JOIN coverage USING (offer_id) LEFT JOIN compared USING (offer_id), whole
ORDER BY rank, priced_share DESC, offer_id;

CREATE VIEW unpriced AS
WITH lacking AS (
    SELECT code_key, list(DISTINCT offer_id ORDER BY offer_id) AS offers
    FROM cost(compared_offer, other_item) WHERE cost IS NULL GROUP BY code_key
)
SELECT code_key, sum(lines)::BIGINT AS lines, if_stated(sum(allowed)) AS allowed, any_value(offers) AS lacking
FROM other_item LEFT JOIN lacking USING (code_key)
GROUP BY code_key ORDER BY sum(weight) DESC, code_key;

-- The compared lines by where their care was given, beside their cost at the lowest offer.
CREATE VIEW by_origin AS
WITH lowest AS (SELECT min(offer_id) AS offer_id FROM total WHERE rank = 1),
shared AS (FROM service SEMI JOIN shared_item USING (claim_key, code_key, is_whole_claim, insurer_id))
SELECT hospital, sum(lines)::BIGINT AS lines, if_stated(sum(allowed)) AS allowed, money(sum(cost)) AS lowest_cost
FROM cost(lowest, shared) GROUP BY hospital ORDER BY sum(weight) DESC, hospital;
