"""Each rule of CMS's v3 templates, a file that breaks it, and how we must report that."""

from dataclasses import dataclass

from hospital_lakehouse.errors import REFUSALS
from tests.hospital_lakehouse.price_files import (
    ALLOWED,
    as_csv,
    as_json,
    as_tall,
    as_wide,
    group,
    hospital,
    item,
    modifier,
    rate,
    table,
)

WRITERS = {"json": as_json, "tall": as_tall, "wide": as_wide}
CSV = "tall wide"
REFUSED = "refused"
ATTESTATION = hospital()["attestation"]
NDC = [("00093-8739-01", "NDC")]
PERCENTAGE = {"standard_charge_percentage": 50, **ALLOWED}


@dataclass(frozen=True)
class Case:
    rule: str
    reported_as: str
    """A finding's code, a contract's name, or REFUSED. Empty if the file keeps every rule."""
    files: dict[str, bytes]


def case(rule, reported_as, document, layouts="json tall wide"):
    return Case(rule, reported_as, {name: WRITERS[name](document) for name in layouts.split()})


def edited(rule, reported_as, old, new, layouts=CSV):
    files = {name: WRITERS[name](hospital()) for name in layouts.split()}
    return Case(rule, reported_as, {name: text.replace(old, new) for name, text in files.items()})


def with_column(rule, reported_as, name, layouts=CSV):
    tables = {layout: table(hospital(), layout == "wide") for layout in layouts.split()}
    files = {
        key: as_csv([*rows[:2], [*rows[2], name], [*rows[3], ""]]) for key, rows in tables.items()
    }
    return Case(rule, reported_as, files)


def of_item(**fields):
    return hospital(item(**fields))


def of_group(*rates, **fields):
    return hospital(item(group(*rates, **fields)))


def of_rate(*arguments, **fields):
    return of_group(rate(*arguments, **fields))


def of_modifier(code="50", **fields):
    return hospital(modifier_information=[modifier(code, **fields)])


def attested(**fields):
    return hospital(attestation={k: v for k, v in (ATTESTATION | fields).items() if v is not None})


def mapped(**fields):
    entry = {"payer_name": "Alder Health", "plan_name": "PPO", "description": "Half"} | fields
    return of_modifier(modifier_payer_information=[{k: v for k, v in entry.items() if v}])


MISSING = "envelope_field_missing"
FILLER = "filler_for_blank"
BROKEN = [
    *(
        case(f"`{key}` is required", MISSING, hospital(**{key: None}))
        for key in (
            *("hospital_name", "last_updated_on", "version", "location_name", "hospital_address"),
            *("type_2_npi", "license_information", "attestation"),
        )
    ),
    case("The attester is named", MISSING, attested(attester_name=None)),
    case("The attestation is answered", MISSING, attested(confirm_attestation=None)),
    case("The answer is true or false", MISSING, attested(confirm_attestation="yes")),
    case(
        "The attestation has CMS's words",
        "attestation_reworded",
        attested(attestation="To the best of us."),
    ),
    case("The date is a real one", "date_misspelled", hospital(last_updated_on="2026-02-31")),
    case("The date is ISO 8601", "date_misspelled", hospital(last_updated_on="4/1/2026"), "json"),
    case(
        "The state is a state's code",
        "state_invalid",
        hospital(license_information={"state": "XX"}),
    ),
    case("There are items", REFUSED, hospital(standard_charge_information=[])),
    case("An item has a description", "description_missing", of_item(description=None)),
    case("An item has a code", "item_without_code", of_item(codes=[])),
    case("A code has a type", "code_type_accepted", of_item(codes=[("1", None)])),
    case("A code type is in CMS's list", "code_type_accepted", of_item(codes=[("1", "SKU")])),
    case("A code type has a code", "code_stated", of_item(codes=[(None, "CPT")]), "json"),
    case("A code type has a code", "code_missing", of_item(codes=[(None, "CPT")]), CSV),
    case("An item has charges", "item_without_charges", of_item(standard_charges=[]), "json"),
    case("An NDC has drug information", "ndc_without_drug_information", of_item(codes=NDC)),
    case(
        "A drug unit has a type",
        "drug_information_incomplete",
        of_item(drug_information={"unit": 1}),
    ),
    case(
        "A drug type has a unit",
        "drug_information_incomplete",
        of_item(drug_information={"type": "ML"}),
    ),
    case("A drug unit is positive", FILLER, of_item(drug_information={"unit": 0, "type": "ML"})),
    case(
        "A drug type is in CMS's list",
        "drug_type_accepted",
        of_item(drug_information={"unit": 1, "type": "CUP"}),
    ),
    case("A charge has a setting", "setting_missing", of_group(setting=None)),
    case("A setting is in CMS's list", "setting_accepted", of_group(setting="home")),
    case("Some charge is stated", "group_without_charge", of_group(gross_charge=None)),
    *(
        case(f"`{key}` is a positive number", FILLER, of_group(**{key: 0}))
        for key in ("gross_charge", "discounted_cash", "minimum", "maximum")
    ),
    case("Dollars have a minimum", "minimum_maximum_missing", of_group(rate(), minimum=None)),
    case("Dollars have a maximum", "minimum_maximum_missing", of_group(rate(), maximum=None)),
    case("A rate names its payer", "payer_named", of_rate(payer=None), "json tall"),
    case("A rate names its plan", "plan_missing", of_rate(plan=None)),
    case("A rate has a methodology", "methodology_missing", of_rate(methodology=None)),
    case("A methodology is in CMS's list", "methodology_accepted", of_rate(methodology="flat")),
    case("A payer has a charge", "payer_without_charge", of_rate(None), "json tall"),
    *(
        case(f"`{key}` is a positive number", FILLER, of_rate(**PERCENTAGE | {key: "N/A"}))
        for key in (
            *("standard_charge_dollar", "standard_charge_percentage", "median_amount"),
            *("10th_percentile", "90th_percentile"),
        )
    ),
    case("Methodology `other` has a note", "notes_missing", of_rate(methodology="other")),
    case("A percentage has a count", "count_missing", of_rate(**PERCENTAGE | {"count": None})),
    case("An algorithm has a count", "count_missing", of_rate(standard_charge_algorithm="APC")),
    case("A count of 1 to 10 is masked", "count_invalid", of_rate(**PERCENTAGE | {"count": "7"})),
    case("A count of 0 has a note", "notes_missing", of_rate(**PERCENTAGE | {"count": "0"})),
    *(
        case(
            f"A percentage has `{key}`", "percentiles_missing", of_rate(**PERCENTAGE | {key: None})
        )
        for key in ("median_amount", "10th_percentile", "90th_percentile")
    ),
    case("A modifier has a code", "modifier_coded", of_modifier(None), "json"),
    case("A modifier has a description", "modifier_incomplete", of_modifier(description=None)),
    case(
        "A modifier says what it changes",
        "modifier_incomplete",
        of_modifier(modifier_payer_information=[]),
    ),
    case(
        "A modifier's setting is in CMS's list",
        "setting_accepted",
        of_modifier(setting="home"),
        "json",
    ),
    *(
        case(
            f"A modifier's payer has `{key}`",
            "modifier_payer_incomplete",
            mapped(**{key: None}),
            "json",
        )
        for key in ("payer_name", "plan_name", "description")
    ),
    case("A number is a JSON number", "wrong_json_type", of_rate("100"), "json"),
    case("A code is a JSON string", "wrong_json_type", of_item(codes=[(70551, "CPT")]), "json"),
    case("Modifiers are an array", "wrong_json_type", of_group(modifier_code="50"), "json"),
    case("Locations are an array", "wrong_json_type", hospital(location_name="Linden"), "json"),
    case("No string is empty", "empty_json_value", of_rate(additional_payer_notes=""), "json"),
    case("No array is empty", "empty_json_value", of_group(payers_information=[]), "json"),
    case(
        "No array of modifiers is empty",
        "empty_json_value",
        hospital(modifier_information=[]),
        "json",
    ),
    edited("No value is null", "empty_json_value", b"900", b"null", "json"),
    case("Listed values keep their case", "json_value_case", of_group(setting="Both"), "json"),
    edited("The JSON is valid", REFUSED, b"900", b"900,", "json"),
    case("A number has no sign or separator", "number_formatted", of_rate("$1,200"), CSV),
    edited(
        "Row 1 names the file's fields",
        "rows_above_header",
        b"hospital_name",
        b"Prices\r\nhospital_name",
    ),
    edited(
        "No field of row 1 is repeated",
        "column_repeated",
        b"attester_name",
        b"attester_name,version",
    ),
    edited("The required columns are there", "column_missing", b"modifiers", b"mods"),
    with_column("No column is repeated", REFUSED, "setting"),
    with_column("No column is repeated", "column_repeated", "count|Alder Health|PPO", "wide"),
    edited("`[i]` is replaced by a number", "column_placeholder", b"code|1", b"code|[i]"),
    edited("`[plan_name]` is replaced", "column_placeholder", b"PPO", b"[plan_name]", "wide"),
    edited("A file is tall or wide", "layouts_mixed", b"modifiers,", b"payer_name,", "wide"),
]
# CMS's validator passes these, with an alert.
ALERTS = [
    case(
        "The attestation is confirmed",
        "attestation_not_confirmed",
        attested(confirm_attestation=False),
    ),
    case("The version is 3.0.0", "version_label_odd", hospital(version="2.0.0")),
    case("No nine 9s", "placeholder_amount", of_rate(**PERCENTAGE | {"median_amount": 999999999})),
    case("No estimated amount", "estimated_amount_retired", of_rate(estimated_amount=5), "json"),
]
KEPT = [
    case("The plainest file", "", hospital()),
    case("Only a gross charge", "", of_group(minimum=None, maximum=None), "json tall"),
    case("A percentage alone", "", of_group(rate(None, **PERCENTAGE), minimum=None, maximum=None)),
    case(
        "A count of 0, explained",
        "",
        of_rate(standard_charge_algorithm="APC", count="0", additional_payer_notes="New contract"),
    ),
    case("A masked count", "", of_rate(**PERCENTAGE | {"count": "1 through 10"})),
    case("A drug", "", of_item(codes=NDC, drug_information={"unit": 0.5, "type": "ML"})),
    case("No license number", "", hospital(license_information={"state": "OH"})),
    case("A modifier without a setting", "", of_modifier()),
    case(
        "Overlapping modifiers",
        "",
        hospital(modifier_information=[modifier("50"), modifier("50", setting="both")]),
    ),
    case("An undefined modifier", "", of_group(rate(), modifier_code=["99"])),
    case("One payer twice", "", of_group(rate(1), rate(2))),
    case("A minimum above the maximum", "", of_group(rate(), minimum=900)),
    case("Keys of the hospital's own", "", hospital(item(group(modifiers="90")), pid=7), "json"),
    with_column("A column of the hospital's own", "", "department"),
    case(
        "Title Case and M/D/YYYY",
        "",
        hospital(item(group(rate(), setting="Both")), last_updated_on="4/1/2026"),
        CSV,
    ),
]


def our_report(load, content, publisher):
    """All that we report of a file, and those of our findings that say a CMS rule is broken."""
    try:
        manifest = load(content, publisher, max_rejected=1).manifest
    except REFUSALS:
        return {REFUSED}, {REFUSED}
    reported = {finding.code for finding in manifest.inspection}
    errors = {finding.code for finding in manifest.inspection if finding.severity == "error"}
    return reported | {fault.contract for fault in manifest.rejections.examples}, errors
