"""Read CMS's lists of hospitals and their enrollments, and a list of their websites."""

import re
from collections.abc import Callable, Hashable

from hospital_lakehouse.intake.publishers import is_web_url
from hospital_lakehouse.market.directory.addresses import five_digits
from hospital_lakehouse.market.directory.ccns import as_ccn, hospital_of, type_by_number
from hospital_lakehouse.market.directory.names import display_name, normal_case, words_of
from hospital_lakehouse.market.directory.zip_codes import locate
from hospital_lakehouse.market.reference.found import Found
from hospital_lakehouse.market.reference.kinds import Contents, Row

MAX_ROWS_NAMED = 10

# Each field's headings, as the reader spells them. CMS's API and older files have the later ones.
_HEADINGS = {
    "ccn": (r"facility_id|(cms_)?ccn|provider_(id|number)", r"(cms_)?certification_number(_ccn)?"),
    "enrollment": ("enrollment_id",),
    "npi": ("(additional_)?npi",),
    "name": ("facility_name|hospital_name|organization_name",),
    "trade_name": ("doing_business_as_name",),
    "address": ("address|address_line_1",),
    "city": ("city_?town|city",),
    "state": ("state",),
    "zip_code": ("zip_?code|zip",),
    "type": ("hospital_type|provider_type_text",),
    "ownership": ("hospital_ownership",),
    "stars": ("hospital_overall_rating",),
    "location_type": ("practice_location_type",),
    "location_text": ("location_other_type_text",),
    "site": (r"(hospital_)?(web_?)?site(_url)?|home_?page(_url)?|domain", r"url|web"),
}
_NPI = re.compile(r"[0-9]{10}")
_OUTPATIENT_LOCATION = re.compile(r"outpatient|\bopt\b|clinic|physician|office", re.IGNORECASE)

Cells = dict[str, str]


def has(*fields: str) -> Callable[[Found], bool]:
    return lambda found: all(found.column(*_HEADINGS[field]) for field in fields)


def read_information(found: Found) -> Contents:
    def read(cells: Cells) -> Row | None:
        ccn = as_ccn(cells["ccn"])
        details = {
            "name": display_name(cells["name"]),
            "hospital_type": cells["type"] or None,
            "ownership": cells["ownership"] or None,
            "stars": int(cells["stars"]) if re.fullmatch("[1-5]", cells["stars"]) else None,
        }
        return {"ccn": ccn, **details, **_address(cells)} if ccn and cells["name"] else None

    return _read(found, read, "lack a CCN or a name", unique="ccn")


def read_enrollments(found: Found) -> Contents:
    def read(cells: Cells) -> Row | None:
        # CMS's files of nursing homes and hospices have the same headings.
        is_hospital = not cells["type"] or "hospital" in cells["type"].lower()
        # A campus may have a suffix, as in 220083A or 22007401.
        enrolled = as_ccn(cells["ccn"][:6])
        if not (is_hospital and enrolled and _NPI.fullmatch(cells["npi"])):
            return None
        ccn = hospital_of(enrolled)
        return {
            "enrollment_id": cells["enrollment"],
            "ccn": ccn,
            "enrolled_ccn": cells["ccn"].zfill(6),
            "npi": cells["npi"],
            "name": display_name(cells["trade_name"] or cells["name"]) or None,
            "hospital_type": type_by_number(ccn),
            "is_campus": _is_campus(cells),
            **_address(cells),
        }

    return _read(found, read, "are not of a hospital with a CCN and a ten-digit NPI")


def read_additional_npis(found: Found) -> Contents:
    def read(cells: Cells) -> Row | None:
        row = {"enrollment_id": cells["enrollment"], "npi": cells["npi"]}
        return row if _NPI.fullmatch(cells["npi"]) else None

    return _read(found, read, "have no ten-digit NPI")


def read_additional_addresses(found: Found) -> Contents:
    def read(cells: Cells) -> Row | None:
        row = {"enrollment_id": cells["enrollment"], "is_campus": _is_campus(cells)}
        return row | _address(cells) if cells["address"] else None

    return _read(found, read, "have no address")


def read_sites(found: Found) -> Contents:
    """Each list is kept under its file's name, so that a short one adds to a long one."""

    def read(cells: Cells) -> Row | None:
        ccn, site = as_ccn(cells["ccn"]), cells["site"]
        url = site if "://" in site else f"https://{site}"
        is_site = is_web_url(url) and re.search(r"[.:]", site) and not re.search(r"[@\s]", site)
        return {"ccn": ccn, "site": url} if ccn and is_site else None

    stem = found.file_name.partition(".")[0]
    name = "-".join(dict.fromkeys(["sites", *words_of(stem)]))[:60]
    return _read(found, read, "lack a CCN or a web address", unique="ccn")._replace(name=name)


def _read(
    found: Found, read: Callable[[Cells], Row | None], fault: str, unique: str = ""
) -> Contents:
    """Of the rows that share the field `unique`, the first is kept."""
    columns = {field: found.column(*headings) for field, headings in _HEADINGS.items()}
    rows: dict[Hashable, Row] = {}
    faulty, repeated = [], []
    for stated in found.rows():
        # A data frame with a blank in a column of whole numbers writes the others as 4.0.
        cells = {field: stated[column].removesuffix(".0") for field, column in columns.items()}
        label = cells["ccn"] or cells["enrollment"] or "(blank)"
        if not (row := read(cells)):
            faulty.append(label)
        elif rows.setdefault(row[unique] if unique else tuple(row.values()), row) != row:
            repeated.append(label)
    causes = {fault: faulty, "repeat an earlier row's CCN": repeated}
    return Contents(rows, [_unused(cause, labels) for cause, labels in causes.items() if labels])


def _unused(cause: str, labels: list[str]) -> str:
    more = f" and {len(labels) - MAX_ROWS_NAMED:,} more" if labels[MAX_ROWS_NAMED:] else ""
    return f"these rows {cause}, and were not used: {', '.join(labels[:MAX_ROWS_NAMED])}{more}."


def _address(cells: Cells) -> Row:
    zip_code = five_digits(cells["zip_code"])
    place = locate(zip_code)
    return {
        "address": normal_case(cells["address"]) or None,
        "city": normal_case(cells["city"]) or None,
        "state": cells["state"].upper() or None,
        "zip_code": zip_code,
        "latitude": place and place.latitude,
        "longitude": place and place.longitude,
    }


def _is_campus(cells: Cells) -> bool:
    return not _OUTPATIENT_LOCATION.search(f"{cells['location_type']} {cells['location_text']}")
