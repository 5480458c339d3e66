"""An unchanged file lands again only under a new PARSER_VERSION, so its rows must not drift.

After raising the version, or adding a sample, record the outputs:

    python -m tests.source_files.tables.test_parser_version
"""

import json
import tempfile
from datetime import date
from pathlib import Path

import pytest

from source_files.tables.table import PARSER_VERSION
from source_files.tables.typing import evidence
from tests.archives import zipped
from tests.source_files.tables.reading import rows_of, tables_in, workbook

RECORD = Path(__file__).with_name("recorded_outputs.json")
POINT = {"type": "Feature", "properties": {"n": 1.5}, "geometry": {"coordinates": [1, 2]}}
SAMPLES = {
    "numbers": 'a,b,c,d,e,f\n1,"1,200.50",007,$ 5,NA,1.613\n-2,(3.25),8,$6,4,20\n',
    "decimal commas": "año;importe;casos\r\n2020;1.200,5;1.613\r\n2021;s/d;20\r\n".encode("cp1252"),
    "dates": "a\tb\tc\td\n31/1/2024\t1/2/2024\t5 ene 2024\t2024-01-31T10:00Z\n".encode("utf-16"),
    "names": f"Casos,Casos (%),%,{'long ' * 15}2022,{'long ' * 15}2023\n1,2,3,4,5\n",
    "quotes": 'id,note\n1,"a, ""b"""\n2,5" pipe\n3, padded \n4,"open\n',
    "layout": "Title\n\nplace,Men,,Women,\n,n,%,n,%\nA,1,2,3,4\nB,5,6\nC,1,2,3,4,5\n\nSource: us\n",
    "stacked": "town,2019,2020\nA,1,2\nB,3,4\n\ntown,2021,2022\nA,5,6\nB,7,8\n",
    "metadata": "period,cpi\nUnit,Index\nSeries ID,A1\n2020-01-01,1.5\n2020-02-01,..\nTotal,1.5\n",
    "workbook": workbook(Data=[["day", "n", "ok"], [date(2024, 1, 2), 1.613, True]], Blank=[]),
    "json": '{"result": {"rows": [{"a": 1.10, "b": {"c": [1]}}, {"a": null, "d": "02"}]}}',
    "geojson": json.dumps({"type": "FeatureCollection", "features": [POINT]}),
    "zip": zipped({"2024/a.csv": "a|b\n1|x\n", "README.txt": "Hello, you\nand, me\n"}),
}


def outputs_of(content, folder):
    (path := folder / "sample").write_bytes(content.encode() if type(content) is str else content)
    return {
        table.part: {
            "columns": [f"{column.name} {column.type}" for column in table.columns],
            "rows": ["|".join(row) for row in rows_of(table)],
            "lines set aside": [row.line for row in table.set_aside],
        }
        for table in tables_in(path)
    }


def todays_record(folder):
    outputs = {name: outputs_of(content, folder) for name, content in SAMPLES.items()}
    return {"version": PARSER_VERSION, "outputs": outputs}


def check_version(recorded, today):
    if recorded["version"] == today["version"]:
        for name in recorded["outputs"].keys() & today["outputs"].keys():
            message = f"the rows of {name!r} changed: raise PARSER_VERSION, and record them"
            assert today["outputs"][name] == recorded["outputs"][name], message


def test_rows_change_only_with_the_version(tmp_path):
    recorded, today = json.loads(RECORD.read_text("utf-8")), todays_record(tmp_path)
    check_version(recorded, today)
    assert today == recorded, "record the outputs, as this module's docstring says"


def test_a_change_of_rows_is_caught(tmp_path, monkeypatch):
    before = todays_record(tmp_path)
    monkeypatch.setattr(evidence, "kind_of", lambda shape: "text")
    with pytest.raises(AssertionError, match="raise PARSER_VERSION"):
        check_version(before, todays_record(tmp_path))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record = todays_record(Path(scratch))
    if RECORD.exists():
        check_version(json.loads(RECORD.read_text("utf-8")), record)
    RECORD.write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", "utf-8")
