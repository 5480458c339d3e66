"""The tables in which the directory's files are kept. Light to import."""

from catalog_layout.lake import Lake
from catalog_layout.schema.partitions import Partition
from catalog_layout.schema.tables import Column
from hospital_lakehouse.market.reference.tables import newest, reference_table, version_of

CCN = Column("ccn", "VARCHAR", "The hospital's CMS Certification Number.")
NAME = Column("name", "VARCHAR", "Its name, in normal capitalization.")
ADDRESS = (
    Column("address", "VARCHAR", "The street address."),
    Column("city", "VARCHAR", "The city."),
    Column("state", "VARCHAR", "The state, as two capitals."),
    Column("zip_code", "VARCHAR", "The five-digit ZIP code."),
    Column("latitude", "DOUBLE", "Of the middle of the ZIP code."),
    Column("longitude", "DOUBLE", "Of the middle of the ZIP code."),
)
HOSPITAL_TYPE = Column("hospital_type", "VARCHAR", "Such as `Critical Access Hospitals`.")
OWNERSHIP = Column("ownership", "VARCHAR", "Such as `Proprietary`.")
STARS = Column("stars", "INTEGER", "CMS's overall quality rating, from 1 to 5.")
SITE = Column("site", "VARCHAR", "The hospital's website.")
_ENROLLMENT = Column("enrollment_id", "VARCHAR", "Identifies the enrollment in Medicare.")
_NPI = Column("npi", "VARCHAR", "A National Provider Identifier of the hospital.")
_IS_CAMPUS = Column("is_campus", "BOOLEAN", "False where CMS calls it an outpatient location.")

HOSPITAL_INFORMATION = reference_table(
    "hospital_information",
    "One row per hospital in CMS's Hospital General Information.",
    *(CCN, NAME, *ADDRESS, HOSPITAL_TYPE, OWNERSHIP, STARS),
)
HOSPITAL_ENROLLMENT = reference_table(
    "hospital_enrollment",
    "One row per hospital or unit in CMS's Hospital Enrollments.",
    *(_ENROLLMENT, CCN, _NPI, NAME, *ADDRESS, _IS_CAMPUS, HOSPITAL_TYPE),
    Column("enrolled_ccn", "VARCHAR", "As published. A unit or a campus has one of its own."),
)
ENROLLMENT_NPI = reference_table(
    "hospital_enrollment_npi", "One row per additional NPI of an enrollment.", _ENROLLMENT, _NPI
)
ENROLLMENT_ADDRESS = reference_table(
    "hospital_enrollment_address",
    "One row per additional address of an enrollment.",
    *(_ENROLLMENT, *ADDRESS, _IS_CAMPUS),
)
HOSPITAL_SITE = reference_table(
    "hospital_site", "One row per hospital in each list of websites.", CCN, SITE
)

DIRECTORY_TABLES = (
    HOSPITAL_INFORMATION,
    HOSPITAL_ENROLLMENT,
    ENROLLMENT_NPI,
    ENROLLMENT_ADDRESS,
    HOSPITAL_SITE,
)


def directory_partitions(lake: Lake) -> list[Partition]:
    """The editions that are in use."""
    return [partition for table in DIRECTORY_TABLES for partition in newest(lake, table)]


def directory_version(lake: Lake) -> str:
    return version_of(directory_partitions(lake))
