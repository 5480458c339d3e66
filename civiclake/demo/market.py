"""An invented market: six hospitals' price files, Medicare's tables, a directory and claims.

The codes and the places are real. Every name, price and rate is made up, the same on each run.
"""

import csv
import random
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hospital_lakehouse.market.services.common import Service, common_services

ZIP_CODE = "97201"
# The `hospital` commands that load what `write_market` writes, each with its file or folder.
SETUP = (
    ("ingest", "prices"),
    ("benchmark", "add", "medicare"),
    ("directory", "add", "directory.csv"),
)
BASE_RATE = 7000
FIRST_CCN = 990001
SHARE_OFFERED = 0.98


class Hospital(NamedTuple):
    name: str
    city: str
    zip_code: str
    ownership: str
    stars: int
    inpatient: float
    """Employer plans pay about this many times Medicare's rate."""
    outpatient: float

    @property
    def street(self) -> str:
        return f"10 {self.name.split()[0]} Road"


_NONPROFIT, _PUBLIC = "Voluntary non-profit - Private", "Government - State"
HOSPITALS = {
    "elm-street": Hospital("Elm Street Hospital", "Portland", "97214", _NONPROFIT, 4, 1.9, 2.1),
    "fir-hill": Hospital("Fir Hill University Hospital", "Portland", "97239", _PUBLIC, 5, 3.4, 3.9),
    "hazel-park": Hospital("Hazel Park Hospital", "Beaverton", "97005", "Proprietary", 2, 2.6, 3.5),
    "juniper": Hospital("Juniper Community Hospital", "Gresham", "97030", _PUBLIC, 3, 2.3, 1.8),
    "larch-valley": Hospital("Larch Valley Health", "Tualatin", "97062", _NONPROFIT, 4, 2.5, 2.3),
    "maple": Hospital("Maple Medical Center", "Oregon City", "97045", _NONPROFIT, 3, 2.9, 2.6),
}
REPORTS_NO_CLAIMS = HOSPITALS["juniper"]
# Each one's level against the hospital's, or None for Medicare's own.
PLANS = {
    ("Aetna", "Choice POS II"): 1.06,
    ("Blue Cross Blue Shield", "PPO"): 0.94,
    ("Cigna", "Open Access Plus"): 1.1,
    ("UnitedHealthcare", "Choice Plus"): 1.0,
    ("Ambetter", "Marketplace"): 0.65,
    ("Humana", "Medicare Advantage"): None,
}
# For each line, the range of Medicare's rates and the first of its APCs.
LINES = {
    "inpatient_surgery": (12_000, 32_000, 0),
    "inpatient_medical": (5_000, 13_000, 0),
    "maternity": (4_500, 9_000, 0),
    "outpatient_surgery": (900, 6_000, 5101),
    "imaging": (90, 420, 5521),
    "emergency": (200, 600, 5021),
    "lab": (5, 40, 0),
}
# It lends the invented files the headings of CMS's template.
_TEMPLATE = Path(__file__).with_name("hospitals") / "birch-harbor.tall.csv"
_DIRECTORY_COLUMNS = (
    "Facility ID,Facility Name,Address,City/Town,State,ZIP Code,Hospital Type,Hospital Ownership,"
    "Hospital overall rating"
)
_IMPACT_COLUMNS = (
    "Provider Number,FY 2026 Wage Index,Cost of Living Adjustment,TCHOP,TCHCP,DSHOPP,DSHCPP,"
    "UCP Per Claim Amount,GAF"
)


class Priced(NamedTuple):
    service: Service
    rate: int
    apc: int


def write_market(folder: Path) -> None:
    """Into `prices/`, `medicare/`, `directory.csv` and `claims.csv`."""
    chance = random.Random(1)
    priced = [
        Priced(service, round(chance.uniform(low, high)), apc and apc + place)
        for line, (low, high, apc) in LINES.items()
        for place, service in enumerate(
            s for s in common_services() if s.line == line and s.in_basket
        )
    ]
    top, _, columns, *_ = csv.reader(_TEMPLATE.read_text().replace("|WA", "|OR").splitlines())
    for npi, (publisher_id, hospital) in enumerate(HOSPITALS.items(), FIRST_CCN):
        address = f"{hospital.street}, {hospital.city}, OR {hospital.zip_code}"
        header = [hospital.name, "2026-10-01", "3.0.0", hospital.name, address, publisher_id]
        header += [f"{npi:010}", "true", "Finance office"]
        offered = [each for each in priced if chance.random() < SHARE_OFFERED]
        charges = (charge for each in offered for charge in _charges(hospital, each, chance))
        rows = ([charge.get(column) for column in columns] for charge in charges)
        _write(folder / "prices" / f"{publisher_id}.csv", [top, header, columns, *rows])
    _write_medicare(folder / "medicare", priced)
    _write(folder / "directory.csv", _directory())
    _write(folder / "claims.csv", _claims(priced, chance))


def _charges(
    hospital: Hospital, priced: Priced, chance: random.Random
) -> Iterator[dict[str, object]]:
    """Stated prices, and for each insurer a percent-of-charges plan with what it paid."""
    service, rate, apc = priced
    usual = rate * getattr(hospital, service.setting) * chance.uniform(0.8, 1.2)
    named = {"description": service.name, "setting": service.setting}
    item = named | {
        "code|1": service.code,
        "code|1|type": service.code_type,
        "standard_charge|gross": round(usual * 2.4),
        "standard_charge|discounted_cash": round(usual * chance.uniform(0.75, 1.5)),
        "standard_charge|min": rate,
        "standard_charge|max": round(usual * 1.2),
    }
    whole_claim = named | {"code|1": apc, "code|1|type": "APC"} if apc else item
    for (payer, plan), level in PLANS.items():
        price = usual * level * chance.uniform(0.92, 1.08) if level else rate * 1.1
        yield item | {
            "payer_name": payer,
            "plan_name": plan,
            "standard_charge|negotiated_dollar": round(price),
            "standard_charge|methodology": "case rate",
        }
        if hospital is not REPORTS_NO_CLAIMS and service.line != "lab":
            paid = round(price * chance.uniform(1, 1.2))
            yield whole_claim | {
                "payer_name": payer,
                "plan_name": f"{plan} National",
                "standard_charge|negotiated_percentage": 45,
                "standard_charge|methodology": "percent of total billed charges",
                "10th_percentile": paid // 2,
                "median_amount": paid,
                "90th_percentile": paid * 2,
                "count": chance.randint(11, 60),
            }


def _write_medicare(folder: Path, priced: Sequence[Priced]) -> None:
    stays = [["Table 5 FY 2026"], ["MS-DRG", "MDC", "TYPE", "Weights"]]
    visits = [["Addendum B CY 2026"], ["HCPCS Code", "SI", "APC", "Payment Rate"]]
    tests = [["YEAR", "HCPCS", "MOD", "RATE"]]
    for service, rate, apc in priced:
        line = service.line
        if service.setting == "inpatient":
            kind = "SURG" if line == "inpatient_surgery" else "MED"
            stays.append(
                [
                    service.code,
                    "14" if line == "maternity" else "08",
                    kind,
                    f"{rate / BASE_RATE:.4f}",
                ]
            )
        elif apc:
            status = {"outpatient_surgery": "J1", "emergency": "J2"}.get(line, "S")
            visits.append([service.code, status, str(apc), f"{rate}.00"])
        else:
            tests.append(["2026", service.code, "", f"{rate}.00"])
    factors = [_IMPACT_COLUMNS.split(",")]
    for ccn, each in enumerate(HOSPITALS.values(), FIRST_CCN):
        teaching = "0.2" if "University" in each.name else "0"
        factors.append([str(ccn), "1.15", "1", teaching, teaching, "0.03", "0.03", "400", "1.1"])
    tables = {"table-5": stays, "addendum-b": visits, "lab": tests, "impact": factors}
    for name, rows in tables.items():
        _write(folder / f"{name}.csv", rows)
    shutil.copy(Path(__file__).with_name("invented-base-rates.csv"), folder)


def _directory() -> Iterator[Sequence[object]]:
    yield _DIRECTORY_COLUMNS.split(",")
    for ccn, each in enumerate(HOSPITALS.values(), FIRST_CCN):
        place = [each.street, each.city, "OR", each.zip_code]
        yield [ccn, each.name, *place, "Acute Care Hospitals", each.ownership, each.stars]


def _claims(priced: Sequence[Priced], chance: random.Random) -> Iterator[Sequence[object]]:
    """An employer's year: mostly outpatient visits, each with a physician's bill beside it."""
    yield ["Claim ID", "Claim Type", "Facility", "Code", "Allowed Amount"]
    visits = [1 if each.service.setting == "inpatient" else 8 for each in priced]
    for number, (service, rate, _) in enumerate(chance.choices(priced, visits, k=600)):
        hospital = chance.choice(list(HOSPITALS.values()))
        allowed = rate * getattr(hospital, service.setting) * chance.uniform(0.9, 1.3)
        yield [f"F{number}", "Facility", hospital.name, service.code, f"{allowed:.2f}"]
        yield [f"P{number}", "Professional", "", service.code, f"{allowed / 9:.2f}"]


def _write(path: Path, rows: Iterable[Sequence[object]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
