"""The files that `hospital directory add` takes."""

from hospital_lakehouse.market.directory import lists, tables
from hospital_lakehouse.market.reference.kinds import Family, Kind, last_year

_ENROLLMENTS_PAGE = (
    "https://data.cms.gov/provider-characteristics/hospitals-and-other-facilities/"
    "hospital-enrollments"
)

DIRECTORY = Family(
    command="directory",
    in_use=tables.directory_partitions,
    needs_year=False,
    kinds=(
        Kind(
            name="hospitals",
            title="Hospital General Information",
            table=tables.HOSPITAL_INFORMATION,
            gives="each hospital's name, address, type, ownership and stars",
            page="https://data.cms.gov/provider-data/dataset/xubh-q36u",
            recognizes=lists.has("ccn", "name", "address", "zip_code", "ownership"),
            read=lists.read_information,
            current_year=last_year,
        ),
        Kind(
            name="enrollments",
            title="Hospital Enrollments",
            table=tables.HOSPITAL_ENROLLMENT,
            gives="matching by NPI, and the cancer, rehabilitation and long-term hospitals",
            page=_ENROLLMENTS_PAGE,
            recognizes=lists.has("enrollment", "ccn", "npi"),
            read=lists.read_enrollments,
            current_year=last_year,
        ),
        Kind(
            name="addresses",
            title="Hospital Additional Addresses",
            table=tables.ENROLLMENT_ADDRESS,
            gives="the other campuses of the enrolled hospitals",
            page=_ENROLLMENTS_PAGE,
            recognizes=lists.has("enrollment", "address", "zip_code"),
            read=lists.read_additional_addresses,
            current_year=last_year,
        ),
        Kind(
            name="npis",
            title="Hospital Additional NPIs",
            table=tables.ENROLLMENT_NPI,
            gives="the other NPIs of the enrolled hospitals",
            page=_ENROLLMENTS_PAGE,
            recognizes=lists.has("enrollment", "npi"),
            read=lists.read_additional_npis,
            current_year=last_year,
        ),
        Kind(
            name="sites",
            title="a table with the columns ccn and site",
            table=tables.HOSPITAL_SITE,
            gives="the websites on which `hospital find --add` looks for price files",
            page=None,
            recognizes=lists.has("ccn", "site"),
            read=lists.read_sites,
            current_year=last_year,
        ),
    ),
)
