"""The top of a CSV price file: its own fields, their values, and what each column holds."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import dropwhile, islice

import msgspec

from hospital_lakehouse.errors import UnreadableFileError
from hospital_lakehouse.models.findings import Inspection
from hospital_lakehouse.readers.envelope import Envelope, confirmation, generation_of
from hospital_lakehouse.readers.limits import MAX_COLUMNS, MAX_ROWS_ABOVE_HEADER

# CMS's column names, and the names of the same fields in the `stated_*` tables.
ITEM_COLUMNS = {
    "description": "description",
    "drug_unit_of_measurement": "drug_unit",
    "drug_type_of_measurement": "drug_type",
}
GROUP_COLUMNS = {
    "modifiers": "modifier_codes",
    "setting": "setting",
    "billing_class": "billing_class",
    "standard_charge|gross": "gross_charge",
    "standard_charge|discounted_cash": "discounted_cash",
    "standard_charge|min": "minimum",
    "standard_charge|max": "maximum",
}
NOTES = "additional_generic_notes"
ROW_COLUMNS = ITEM_COLUMNS | GROUP_COLUMNS | {NOTES: NOTES}
# In a wide file, a payer and a plan follow the first part of each of these names.
RATE_COLUMNS = {
    "payer_name": "payer_name",
    "plan_name": "plan_name",
    "standard_charge|negotiated_dollar": "standard_charge_dollar",
    "standard_charge|negotiated_percentage": "standard_charge_percentage",
    "standard_charge|negotiated_algorithm": "standard_charge_algorithm",
    "standard_charge|methodology": "methodology",
    "median_amount": "median_amount",
    "10th_percentile": "percentile_10",
    "90th_percentile": "percentile_90",
    "count": "allowed_count",
    "estimated_amount": "estimated_amount",
    "additional_payer_notes": "additional_payer_notes",
}
_V3_RATE_COLUMNS = ("median_amount", "10th_percentile", "90th_percentile", "count")
_ENVELOPE_FIELDS = {
    *("hospital_name", "last_updated_on", "version", "location_name", "hospital_location"),
    *("hospital_address", "type_2_npi", "license_number", "attestation", "affirmation"),
    *("attester_name", "financial_aid_policy", "general_contract_provisions"),
}
_CODE = re.compile(r"code\|\[?(\d{1,4}|i)\]?(\|type)?")
_PLACEHOLDER = re.compile(r"\[(i|payer_name|plan_name)\]", re.IGNORECASE)
# A byte-order mark that a program read as Windows-1252, and saved as text.
_GARBLED_MARK = "\ufeff".encode().decode("cp1252")
_CODE_PARTS = (("code", ""), ("code_type", "|type"))

NumberedCells = tuple[int, list[str]]


class PayerBlock(msgspec.Struct):
    """The columns of one payer and plan or, without names, the rate columns of a tall file."""

    names: list[str]
    columns: dict[str, int] = {}


class HeaderRow(msgspec.Struct):
    row: int
    width: int
    columns: dict[str, int] = {}
    codes: dict[int, dict[str, int]] = {}
    """By the number in `code|1`: the columns of its `code` and its `code_type`."""
    blocks: list[PayerBlock] = []
    usual_row_width: int = 0
    """The fewest cells in any of the first rows. Some programs end each row with a separator."""

    @property
    def is_wide(self) -> bool:
        return any(block.names for block in self.blocks)

    @property
    def key_indexes(self) -> list[int]:
        """The columns that tell a row's item and charge group."""
        named = (index for name, index in self.columns.items() if name != NOTES)
        return [*named, *(index for pair in self.codes.values() for index in pair.values())]

    @property
    def used_width(self) -> int:
        return max(self.indexes) + 1

    @property
    def indexes(self) -> list[int]:
        groups = [self.columns, *self.codes.values(), *(block.columns for block in self.blocks)]
        return [index for columns in groups for index in columns.values()]


def read_top(
    rows: Iterator[NumberedCells], file_name: str, inspection: Inspection
) -> tuple[Envelope, HeaderRow]:
    """`rows` are the file's rows that are not blank. Titles above the template are passed over."""
    above: list[NumberedCells] = []
    for number, cells in rows:
        if not above and cells[0].startswith(_GARBLED_MARK):
            inspection.note("byte_order_mark", [(0, "byte 0")])
            cells = [cells[0].removeprefix(_GARBLED_MARK).strip('"'), *cells[1:]]
        if len(cells) > MAX_COLUMNS:
            raise UnreadableFileError(
                f"{file_name}, row {number}: {len(cells):,} columns are over the limit of "
                f"{MAX_COLUMNS:,}."
            )
        names = set(map(_keyword, cells))
        if "description" in names and any(name.startswith("standard_charge|") for name in names):
            header = _read_columns(number, cells, file_name, inspection)
            header.usual_row_width = min((len(row) for _, row in islice(rows, 20)), default=0)
            return _read_envelope(above, header, inspection), header
        above.append((number, cells))
        if len(above) > MAX_ROWS_ABOVE_HEADER:
            break
    start = ", ".join(filter(None, above[0][1]))[:100] if above else ""
    raise UnreadableFileError(
        f"{file_name}, row 3: not a CMS template: no row names the columns description and "
        f"standard_charge|... (at most {MAX_ROWS_ABOVE_HEADER} rows may stand above them), and the "
        f"file is not JSON. It begins {start!r}. Look in the hospital's cms-hpt.txt for its file "
        "in CMS's template."
    )


def _read_columns(row: int, names: list[str], file_name: str, inspection: Inspection) -> HeaderRow:
    header = HeaderRow(row, len(names))
    blocks: dict[tuple[str, int], PayerBlock] = {}
    seen: Counter[tuple[str, str]] = Counter()
    for index, name in enumerate(names):
        keyword, payer_plan = _split_name(name)
        payer_key = "|".join(payer_plan).casefold().rstrip("|")  # `Acme|` is `Acme`, with no plan
        repeat = seen[keyword, payer_key]
        seen[keyword, payer_key] += 1
        place = [(row, f"row {row}, column {index + 1}")]
        if _PLACEHOLDER.search(name):
            inspection.note("column_placeholder", place, detail=name.strip())
        if keyword in RATE_COLUMNS:
            block = blocks.setdefault((payer_key, repeat), PayerBlock(payer_plan))
            block.columns[RATE_COLUMNS[keyword]] = index
        elif keyword in ROW_COLUMNS and not payer_plan:
            header.columns[ROW_COLUMNS[keyword]] = index
        elif code := _CODE.fullmatch(_keyword(name)):
            number = 1 if code[1] == "i" else int(code[1])
            header.codes.setdefault(number, {})["code_type" if code[2] else "code"] = index
        else:
            if name.strip():
                inspection.note("unknown_column", place, detail=name.strip())
            continue
        if repeat and not (keyword in RATE_COLUMNS and payer_plan):
            raise UnreadableFileError(
                f"{file_name}, {place[0][1]}: the column {name.strip()!r} appears twice, and "
                "there is no telling which one counts. Remove or rename one of them."
            )
        if repeat:
            inspection.note("column_repeated", place, detail=name.strip())
    header.blocks = list(blocks.values())
    header.codes = dict(sorted(header.codes.items()))
    if header.is_wide and any("payer_name" in block.columns for block in header.blocks):
        inspection.note("layouts_mixed", [(row, f"row {row}")])
    return header


def _split_name(name: str) -> tuple[str, list[str]]:
    """`count|Acme|Gold` gives the keyword `count`, and the payer and plan `["Acme", "Gold"]`."""
    first, *rest = (part.strip() for part in name.split("|"))
    if _keyword(first) == "standard_charge" and rest:
        return _keyword(f"{first}|{rest[-1]}"), rest[:-1] if any(rest[:-1]) else []
    if _keyword(first) in RATE_COLUMNS:
        return _keyword(first), rest if any(rest) else []
    return _keyword(name), []


def _keyword(name: str) -> str:
    return "|".join("_".join(part.lower().split()) for part in name.split("|"))


def _read_envelope(
    above: list[NumberedCells], header: HeaderRow, inspection: Inspection
) -> Envelope:
    fields, state = _envelope_fields(above, header, inspection)

    def text(*names: str) -> str | None:
        return next((fields[name] for name in names if fields.get(name)), None)

    def texts(*names: str) -> list[str]:
        return [part.strip() for part in (text(*names) or "").split("|") if part.strip()]

    rate_fields = {name for block in header.blocks for name in block.columns}
    generation = generation_of({*fields, *rate_fields}, text("version"))
    for name in _missing_columns(header, generation):
        inspection.note("column_missing", [(header.row, f"row {header.row}")], detail=name)
    return Envelope(
        layout="wide" if header.is_wide else "tall",
        generation=generation,
        hospital_name=text("hospital_name"),
        location_names=texts("location_name", "hospital_location"),
        addresses=texts("hospital_address"),
        npis=texts("type_2_npi"),
        license_number=text("license_number"),
        state=state,
        last_updated_text=text("last_updated_on"),
        version_label=text("version"),
        attestation=text("wording"),
        attestation_confirmed=confirmation(text("attestation", "affirmation")),
        attester_name=text("attester_name"),
        financial_aid_policy=text("financial_aid_policy"),
        general_contract_provisions=text("general_contract_provisions"),
    )


def _envelope_fields(
    above: list[NumberedCells], header: HeaderRow, inspection: Inspection
) -> tuple[dict[str, str], str | None]:
    """The fields by name, and the state, which stands in the name of the license's field."""
    rows = dropwhile(lambda row: _ENVELOPE_FIELDS.isdisjoint(map(_keyword, row[1])), above)
    row, names = next(rows, (0, []))
    _, values = next(rows, (0, []))
    if (row, header.row) != (1, 3):
        inspection.note("rows_above_header", [(header.row, f"row {header.row}")])
    fields, state = {}, None
    for index, name in enumerate(names):
        keyword, _, qualifier = _keyword(name).partition("|")
        if keyword.startswith("to_the_best_of"):
            fields["wording"] = name.strip()
            keyword = "attestation" if "this_hospital" in keyword else "affirmation"
        if keyword == "license_number":
            state = qualifier.strip("[]").upper() or None
        place = [(row, f"row {row}, column {index + 1}")]
        if keyword in fields:
            inspection.note("column_repeated", place, detail=name.strip())
        elif keyword in _ENVELOPE_FIELDS:
            fields[keyword] = values[index].strip() if index < len(values) else ""
        elif keyword:
            inspection.note("unknown_column", place, detail=name.strip())
    return fields, state


def _missing_columns(header: HeaderRow, generation: int) -> Iterator[str]:
    optional = {"billing_class", "estimated_amount"}
    if generation == 2:  # these came with v2.2
        optional |= {*_V3_RATE_COLUMNS, *ITEM_COLUMNS, "modifiers"} - {"description"}
    for name, column in ROW_COLUMNS.items():
        if column not in header.columns and name not in optional:
            yield name
    for number, columns in (header.codes or {1: {}}).items():
        yield from (f"code|{number}{end}" for part, end in _CODE_PARTS if part not in columns)
    for block in header.blocks or [PayerBlock([])]:
        elsewhere = {"payer_name", "plan_name"} if block.names else {"additional_payer_notes"}
        for name, column in RATE_COLUMNS.items():
            if column not in block.columns and name not in optional | elsewhere:
                first, *rest = name.split("|")
                yield "|".join([first, *block.names, *rest])
