"""The objects of CMS's JSON template, and the `stated_*` table that each one fills."""

from collections.abc import Mapping
from enum import Enum, auto

import msgspec


class Kind(Enum):
    TEXT = auto()
    NUMBER = auto()
    UPPER_CHOICE = auto()
    LOWER_CHOICE = auto()
    MODIFIER = auto()  # left untrimmed, as only the very same text resolves as `exact`
    MODIFIERS = auto()
    UNIT = auto()  # a number in template v3, and text in v2


class Shape(msgspec.Struct, frozen=True, eq=False):
    fields: Mapping[str, Kind]
    table: str = ""
    """Without one, the object's fields are columns of its parent's table."""
    ordinal: str = ""
    children: Mapping[str, "Shape"] = {}
    columns: Mapping[str, str] = {}
    """The column of each key that does not give its own name."""
    csv_only: tuple[str, ...] = ()

    @property
    def keys(self) -> set[str]:
        return {*self.fields, *self.children}


# Spellings that hospitals use, and that can mean only one thing.
OFF_SCHEMA_KEYS = {
    "modifiers": "modifier_code",
    "modifier": "modifier_code",
    "modifier_codes": "modifier_code",
    "gross_charges": "gross_charge",
    "payer_information": "payers_information",
}

RATE = Shape(
    table="stated_rate",
    ordinal="rate_ordinal",
    fields={
        "payer_name": Kind.TEXT,
        "plan_name": Kind.TEXT,
        "methodology": Kind.LOWER_CHOICE,
        "standard_charge_dollar": Kind.NUMBER,
        "standard_charge_percentage": Kind.NUMBER,
        "standard_charge_algorithm": Kind.TEXT,
        "median_amount": Kind.NUMBER,
        "10th_percentile": Kind.NUMBER,
        "90th_percentile": Kind.NUMBER,
        "count": Kind.TEXT,
        "estimated_amount": Kind.NUMBER,
        "additional_payer_notes": Kind.TEXT,
    },
    columns={
        "10th_percentile": "percentile_10",
        "90th_percentile": "percentile_90",
        "count": "allowed_count",
    },
    csv_only=("odd_length",),
)
GROUP = Shape(
    table="stated_group",
    ordinal="group_ordinal",
    fields={
        "setting": Kind.LOWER_CHOICE,
        "billing_class": Kind.TEXT,
        "gross_charge": Kind.NUMBER,
        "discounted_cash": Kind.NUMBER,
        "minimum": Kind.NUMBER,
        "maximum": Kind.NUMBER,
        "modifier_code": Kind.MODIFIERS,
        "additional_generic_notes": Kind.TEXT,
    },
    children={"payers_information": RATE},
    columns={"modifier_code": "modifier_codes"},
    csv_only=("odd_length",),
)
CODE = Shape(
    table="stated_code",
    ordinal="code_ordinal",
    fields={"code": Kind.TEXT, "type": Kind.UPPER_CHOICE},
    columns={"type": "code_type"},
)
DRUG = Shape(
    fields={"unit": Kind.UNIT, "type": Kind.UPPER_CHOICE},
    columns={"unit": "drug_unit", "type": "drug_type"},
)
ITEM = Shape(
    table="stated_item",
    ordinal="item_ordinal",
    # CMS puts modifiers on a charge group. Some hospitals put them on the item.
    fields={"description": Kind.TEXT, "modifier_code": Kind.MODIFIERS},
    children={"drug_information": DRUG, "code_information": CODE, "standard_charges": GROUP},
)
MODIFIER_PAYER = Shape(
    table="stated_modifier_payer",
    ordinal="mapping_ordinal",
    fields={"payer_name": Kind.TEXT, "plan_name": Kind.TEXT, "description": Kind.TEXT},
    csv_only=("adjustment",),
)
MODIFIER = Shape(
    table="stated_modifier",
    ordinal="modifier_ordinal",
    fields={"code": Kind.MODIFIER, "description": Kind.TEXT, "setting": Kind.LOWER_CHOICE},
    children={"modifier_payer_information": MODIFIER_PAYER},
)

# Where a row stands, by the name of its own ordinal. DuckDB's `format` reads these as Python does.
_ITEM_PATH = "standard_charge_information[{}]"
PATHS = {
    "item_ordinal": _ITEM_PATH,
    "code_ordinal": _ITEM_PATH + ".code_information[{}]",
    "group_ordinal": _ITEM_PATH + ".standard_charges[{}]",
    "rate_ordinal": _ITEM_PATH + ".standard_charges[{}].payers_information[{}]",
    "reference_ordinal": _ITEM_PATH + ".standard_charges[{}].modifier_code[{}]",
    "modifier_ordinal": "modifier_information[{}]",
    "mapping_ordinal": "modifier_information[{}].modifier_payer_information[{}]",
}
