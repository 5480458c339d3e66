"""The envelope of a JSON price file, in template v2 or v3."""

from collections.abc import Mapping
from typing import Any

from hospital_lakehouse.models.findings import Inspection
from hospital_lakehouse.readers.envelope import Envelope, confirmation, generation_of
from hospital_lakehouse.readers.json.tables import as_text

# The JSON type that CMS gives each field. The keys of the two objects count as the file's own.
_TYPES: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(("hospital_name", "last_updated_on", "version", "attester_name"), str),
    **dict.fromkeys(("license_number", "state"), str),
    **dict.fromkeys(("location_name", "hospital_location", "hospital_address"), list),
    **dict.fromkeys(("type_2_npi", "general_contract_provisions"), list),
    **dict.fromkeys(("confirm_attestation", "confirm_affirmation"), bool),
    **dict.fromkeys(("attestation", "affirmation"), str),
    "financial_aid_policy": (str, list),
}
_OBJECTS = ("license_information", "attestation", "affirmation")


def read_envelope(stated: Mapping[str, Any], inspection: Inspection) -> Envelope:
    fields: dict[str, Any] = {}
    for key, value in stated.items():
        is_object = key.strip().lower() in _OBJECTS and isinstance(value, dict)
        for name, field in value.items() if is_object else [(key, value)]:
            fields[name.strip().lower()] = field
            if code := _oddity(name, field):
                inspection.note(code, [(-1, f"{key}.{name}" if is_object else key)], detail=name)

    def either(*names: str) -> Any:
        return next((fields[name] for name in names if fields.get(name) is not None), None)

    return Envelope(
        layout="json",
        generation=generation_of(fields, _text(either("version"))),
        hospital_name=_text(either("hospital_name")),
        location_names=_texts(either("location_name", "hospital_location")),
        addresses=_texts(either("hospital_address")),
        npis=_texts(either("type_2_npi")),
        license_number=_text(either("license_number")),
        state=(_text(either("state")) or "").upper() or None,
        last_updated_text=_text(either("last_updated_on")),
        version_label=_text(either("version")),
        attestation=_text(either("attestation", "affirmation")),
        attestation_confirmed=confirmation(
            _text(either("confirm_attestation", "confirm_affirmation"))
        ),
        attester_name=_text(either("attester_name")),
        financial_aid_policy="\n".join(_texts(either("financial_aid_policy"))) or None,
        general_contract_provisions=_text(either("general_contract_provisions") or None),
    )


def _oddity(name: str, value: object) -> str | None:
    known = name.strip().lower()
    if known not in _TYPES:
        return "wrong_json_type" if known in _OBJECTS else "unknown_key"
    if known != name:
        return "off_schema_key"
    entries = value if isinstance(value, list) and known != "general_contract_provisions" else []
    if value in (None, "") or "" in entries:
        return "empty_json_value"
    if not isinstance(value, _TYPES[known]) or set(map(type, entries)) - {str}:
        return "wrong_json_type"
    return "json_value_case" if known == "state" and value != str(value).upper() else None


def _text(value: object) -> str | None:
    return (as_text(value) or "").strip() or None


def _texts(value: object) -> list[str]:
    return list(filter(None, map(_text, value if isinstance(value, list) else [value])))
