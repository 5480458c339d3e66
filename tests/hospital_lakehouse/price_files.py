"""Small price files that keep CMS's rules, as Python data and in each of the three layouts."""

import csv
import io
import json

from hospital_lakehouse.readers.envelope import ATTESTATIONS

RATE_COLUMNS = {
    "standard_charge_dollar": "standard_charge{}|negotiated_dollar",
    "standard_charge_percentage": "standard_charge{}|negotiated_percentage",
    "standard_charge_algorithm": "standard_charge{}|negotiated_algorithm",
    "median_amount": "median_amount{}",
    "10th_percentile": "10th_percentile{}",
    "90th_percentile": "90th_percentile{}",
    "count": "count{}",
    "methodology": "standard_charge{}|methodology",
}
GROUP_COLUMNS = {
    "setting": "setting",
    "gross_charge": "standard_charge|gross",
    "discounted_cash": "standard_charge|discounted_cash",
    "minimum": "standard_charge|min",
    "maximum": "standard_charge|max",
}
NOTES = "additional_generic_notes"
ALLOWED = {"count": "12", "median_amount": 90, "10th_percentile": 80, "90th_percentile": 99}


def without_none(fields):
    return {key: value for key, value in fields.items() if value is not None}


def rate(dollars=100, payer="Alder Health", plan="PPO", **fields):
    defaults = {"payer_name": payer, "plan_name": plan, "methodology": "fee schedule"}
    return without_none(defaults | {"standard_charge_dollar": dollars} | fields)


def group(*rates, **fields):
    defaults = {"setting": "outpatient", "gross_charge": 900, "minimum": 1, "maximum": 800}
    return without_none(defaults | {"payers_information": list(rates) or None} | fields)


def item(*groups, description="MRI of the brain", codes=(("70551", "CPT"),), **fields):
    return without_none(
        {
            "description": description,
            "code_information": [without_none({"code": c, "type": t}) for c, t in codes],
            "standard_charges": list(groups) or [group(rate())],
        }
        | fields
    )


def modifier(code, *payers, **fields):
    mappings = [
        {"payer_name": payer, "plan_name": plan, "description": f"{code} changes the payment"}
        for payer, plan in payers or [("Alder Health", "PPO")]
    ]
    definition = {"code": code, "description": f"Modifier {code}"}
    return without_none(definition | {"modifier_payer_information": mappings} | fields)


def hospital(*items, **fields):
    envelope = {
        "hospital_name": "Linden Hospital",
        "last_updated_on": "2026-04-01",
        "version": "3.0.0",
        "location_name": ["Linden Hospital"],
        "hospital_address": ["1 Linden Way, Columbus, OH 43004"],
        "type_2_npi": ["1234567893"],
        "license_information": {"license_number": "1001", "state": "OH"},
        "attestation": {
            "attestation": ATTESTATIONS[3],
            "confirm_attestation": True,
            "attester_name": "Chief Executive",
        },
    }
    return without_none(
        envelope | {"standard_charge_information": list(items) or [item()]} | fields
    )


def as_json(document, **options):
    return json.dumps(document, **options).encode()


def as_tall(document):
    return as_csv(table(document, wide=False))


def as_wide(document):
    return as_csv(table(document, wide=True))


def as_csv(rows, encoding="utf-8", **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(rows)
    return text.getvalue().encode(encoding)


def table(document, wide):
    """The rows of the CSV file, the three at the top included."""
    records = [*_item_records(document, wide), *_modifier_records(document, wide)]
    names = ["description", "code|1", "code|1|type", "modifiers", *GROUP_COLUMNS.values()]
    names += ["drug_unit_of_measurement", "drug_type_of_measurement"]
    names += [] if wide else ["payer_name", "plan_name", *_rate_cells({}, wide)]
    names += [name for record in records for name in record if name != NOTES]
    names = [name for name in dict.fromkeys(names) if name != NOTES] + [NOTES]
    top = _envelope(document)
    return [[*top], [*top.values()], names, *([r.get(name) for name in names] for r in records)]


def _envelope(document):
    licence, attestation = (document.get(key, {}) for key in ("license_information", "attestation"))
    return {
        **{key: document.get(key) for key in ("hospital_name", "last_updated_on", "version")},
        **{
            key: "|".join(document.get(key, []))
            for key in ("location_name", "hospital_address", "type_2_npi")
        },
        f"license_number|{licence.get('state', '')}": licence.get("license_number"),
        attestation.get("attestation", ""): attestation.get("confirm_attestation"),
        "attester_name": attestation.get("attester_name"),
    }


def _item_records(document, wide):
    for element in document["standard_charge_information"]:
        drug = element.get("drug_information", {})
        shared = {
            "description": element.get("description"),
            "drug_unit_of_measurement": drug.get("unit"),
            "drug_type_of_measurement": drug.get("type"),
        }
        for n, code in enumerate(element.get("code_information", []), 1):
            shared |= {f"code|{n}": code.get("code"), f"code|{n}|type": code.get("type")}
        for charge in element["standard_charges"]:
            cells = shared | {name: charge.get(key) for key, name in GROUP_COLUMNS.items()}
            cells["modifiers"] = "|".join(charge.get("modifier_code", []))
            yield from _with_rates(cells, charge.get("payers_information", []), wide)


def _modifier_records(document, wide):
    for definition in document.get("modifier_information", []):
        cells = {key: definition.get(key) for key in ("description", "setting")}
        mappings = [
            mapping | {"additional_payer_notes": mapping.get("description")}
            for mapping in definition.get("modifier_payer_information", [])
        ]
        yield from _with_rates(cells | {"modifiers": definition["code"]}, mappings, wide)


def _with_rates(cells, rates, wide):
    records = [dict(cells)]
    for entry in rates:
        own = _rate_cells(entry, wide)
        if own.keys() & records[-1].keys():
            records.append(dict(cells))
        records[-1] |= own
    return records


def _rate_cells(entry, wide):
    names = {key: entry.get(key) for key in ("payer_name", "plan_name")}
    block = "".join(f"|{name}" for name in names.values() if name) if wide else ""
    cells = {column.format(block): entry.get(key) for key, column in RATE_COLUMNS.items()}
    notes = entry.get("additional_payer_notes")
    return cells | ({f"additional_payer_notes{block}": notes} if wide else names | {NOTES: notes})
