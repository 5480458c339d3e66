"""Real government files, landed by the command line and checked against known answers."""

import csv
from decimal import Decimal

import pytest

from openarg_assets.landing.outcomes import LINEAGE_COLUMNS

# The file, the part that expected.tsv counts, and its checkable value: row, column, value.
ANSWERS = [
    ("indec_serie_ipc_divisiones.csv", "", 13482, "indice_ipc", Decimal("9490.5471")),
    ("indec_sh_ipc_aperturas.xls", "Variación mensual aperturas",
     1, "c_2017_01_01", Decimal("1.3")),
    ("indec_unidades_geoestadisticas_2010.xls", "unidades",
     3546, "departamento", "Antártida Argentina"),
    ("acumar_pozos.csv", "", 280, "pozos_longitud", -5850041667),
    ("energia_bioetanol.csv", "", 972, "fecha", "3/1/2018"),
    ("energia_balance_series.xlsx", "Electricidad", 1, "prod", Decimal("905.797876")),
    ("caba_barrios.csv", "", 48, "nombre", "Villa Urquiza"),
    ("caba_barrios_shp.zip", "barrios_badata.shp", 47, "barrio", "NUÑEZ"),
    ("caba_comunas.geojson", "", 1, "barrios", "RECOLETA"),
    ("andino_municipios.json", "municipios", 1, "id", "060868"),
    ("series_tasas_interes_diarias.csv", "", 5474, "tasas_interes_pm", Decimal("28.75")),
    ("censo_indicadores_provincia.xlsx", "Sheet1", 1, "provincia_id", "02"),
    ("mx_presupuesto_2011.csv", "", 1, "gasto_total_2011", Decimal("229932.50")),
    ("uk_nhs_utf16.csv", "", 1, "organisation_name", "Enfield PCT"),
]  # fmt: skip


@pytest.mark.parametrize("answer", ANSWERS, ids=lambda answer: answer[0])
def test_known_answers(corpus, cli, postgres_url, answer):
    name, part, row_number, column, value = answer
    with (corpus / "portal/expected.tsv").open(encoding="utf-8") as listing:
        expected = next(r for r in csv.DictReader(listing, delimiter="\t") if r["file"] == name)
    options = ["--portal", "p", "--id", "r", "--date-order", "dmy", "--json"]
    landed = cli("raw", "land", corpus / "portal" / name, *options).json["tables"]
    identity = f"p::r::{part}" if part else "p::r"
    table = next(table for table in landed if table["identity"] == identity)
    query = f"SELECT * FROM {table['table']} WHERE _ingest_row_id = {row_number}"
    (row,) = cli("raw", "sql", query, "--format", "json").json
    is_map = name.endswith((".zip", ".geojson"))
    assert table["rows"] == int(expected["data_rows"])
    assert len(row) - len(LINEAGE_COLUMNS) - is_map == int(expected["columns"])
    assert row[column] == value


@pytest.mark.parametrize(
    ("name", "cause"),
    [("elecciones_2013_actually_pdf.csv", "PDF"), ("registro_organizaciones_empty.csv", "empty")],
)
def test_known_refusals(corpus, cli, postgres_url, name, cause):
    path = corpus / "portal" / name
    message = cli("raw", "land", path, "--portal", "p", "--id", "r", exit_code=1).stderr
    assert f"{name}: is" in message
    assert cause in message.partition(": is")[2]
