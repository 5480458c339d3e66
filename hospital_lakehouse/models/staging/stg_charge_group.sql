/*
grain = "One row per standard-charge object: an item in one setting, with its list prices."
scope = "items"
stated = "stated_group"
parent = "stg_charge_item"
key = "charge_group_id"
ordinal = "group_ordinal"

[columns]
charge_group_id = "VARCHAR: Key of the charge group."
item_id = "stg_charge_item"
item_ordinal = "stg_charge_item"
group_ordinal = "BIGINT: Place among the item's charge groups, from 0."
source_position = "stg_charge_item"
setting = "VARCHAR: inpatient, outpatient or both. NULL where the file names none of these."
billing_class = "VARCHAR: facility, professional or both, where the hospital says. Institutional is facility."
gross_charge = "DECIMAL(38,10): The chargemaster price, in dollars."
discounted_cash = "DECIMAL(38,10): The price for a patient who pays cash, in dollars."
minimum = "DECIMAL(38,10): The lowest negotiated charge, as the hospital states it."
maximum = "DECIMAL(38,10): The highest negotiated charge, as the hospital states it."
modifier_codes = "VARCHAR[]: The modifiers that the group names, in order."
additional_generic_notes = "VARCHAR: The hospital's notes on the group."

[contracts.setting_accepted]
rejects = "setting"
alone_if = "odd_length IS NULL"
one_of = ["inpatient", "outpatient", "both"]

[contracts.amounts_positive]
positive = ["gross_charge", "discounted_cash", "minimum", "maximum"]
alone_if = """
odd_length IS NULL AND (gross_charge > 0 OR discounted_cash > 0
    OR charge_group_id IN (SELECT charge_group_id FROM stg_payer_rate))"""
*/
SELECT
    item_key(item_ordinal) AS item_id,
    concat(item_id, '-', group_ordinal) AS charge_group_id,
    item_ordinal,
    group_ordinal,
    source_position,
    CASE WHEN lower(stated.setting) NOT IN ('inpatient', 'outpatient', 'both')
        THEN respelled_setting(letters(stated.setting)) END AS respelling,
    coalesce(respelling, lower(stated.setting)) AS setting,
    lower(stated.billing_class) = 'institutional' AS is_institutional,
    CASE WHEN is_institutional THEN 'facility' ELSE lower(stated.billing_class) END AS billing_class,
    dollars(gross_charge) AS gross_charge,
    dollars(discounted_cash) AS discounted_cash,
    dollars(minimum) AS minimum,
    dollars(maximum) AS maximum,
    coalesce(modifier_codes, []) AS modifier_codes,
    additional_generic_notes,
    odd_length,
    coalesce(
        stated.malformed,
        CASE WHEN stated.setting IS NULL THEN odd_length END,
        -- Only a word sorts after the digits.
        CASE WHEN greatest(stated.gross_charge, stated.discounted_cash, stated.minimum, stated.maximum) > ':'
            THEN shifted_by([stated.gross_charge, stated.discounted_cash, stated.minimum, stated.maximum])
        END) AS malformed
FROM stated_group AS stated
