"""Load files that a test makes into a lake, and look at the result as a user does."""

from datetime import date

import pytest

from catalog_layout.reader import open_reader
from hospital_lakehouse.errors import REFUSALS
from hospital_lakehouse.ingest import ingest
from hospital_lakehouse.options import LoadOptions
from hospital_lakehouse.runs.views import view_schemas
from tests.hospital_lakehouse.price_files import as_json

# All that a rate says, with nothing that depends on the layout or on the order of rows.
RATES = """
SELECT
    description, drug_unit, drug_type,
    (SELECT list((code, code_type) ORDER BY code_ordinal) FROM hospital.stg_charge_code AS code
     WHERE code.item_id = rate.item_id),
    setting, gross_charge, discounted_cash, minimum, maximum, modifier_codes,
    payer_name, plan_name, methodology, standard_charge_dollar, standard_charge_percentage,
    standard_charge_algorithm, median_amount, percentile_10, percentile_90, allowed_count,
    additional_payer_notes
FROM hospital.stg_payer_rate AS rate
JOIN hospital.stg_charge_group USING (charge_group_id)
JOIN hospital.stg_charge_item AS item ON item.item_id = rate.item_id
WHERE rate.publisher_id = ?
ORDER BY ALL
"""


class Loader:
    def __init__(self, lake, folder):
        self.lake = lake
        self.path = folder / "prices.dat"

    def __call__(self, content, publisher="linden", **options):
        """`content` is a file's bytes, or a document to write as JSON."""
        self.path.write_bytes(content if isinstance(content, bytes) else as_json(content))
        options = LoadOptions(**{"as_of": date(2026, 6, 1)} | options)
        return ingest(self.lake, self.path, publisher, options)

    def findings(self, content, **options):
        return {found.code: found for found in self(content, **options).manifest.inspection}

    def rates(self, content, publisher):
        self(content, publisher)
        return self.sql(RATES, publisher)

    def refusal(self, content, **options):
        """The message of a load that must fail, and must leave no trace but in the archive."""
        before = self.published()
        with pytest.raises(REFUSALS) as refused:
            self(content, **options)
        assert self.published() == before
        return str(refused.value)

    def published(self):
        folders = ("input-clean", "result-clean", "manifests")
        return {file for name in folders for file in self.lake.storage.list(f"hospital/{name}")}

    def sql(self, query, *parameters):
        with open_reader(self.lake, view_schemas()) as reader:
            return reader.query(query, list(parameters)).fetchall()
