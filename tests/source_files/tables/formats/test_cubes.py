import json

import pytest

from source_files.errors import LimitError, SourceError
from tests.source_files.tables.reading import names_of, rows_of, types_of

DIMENSIONS = {
    "sex": {"category": {"index": {"F": 1, "M": 0}, "label": {"F": "Women", "M": "Men"}}},
    "year": {"category": {"index": ["2020", "2021"]}, "link": {"alternate": [{"href": "x"}]}},
}
SHAPE = {"id": ["sex", "year"], "size": [2, 2]}
CUBE = {**SHAPE, "dimension": DIMENSIONS, "value": [1.613, 2, None, 4], "status": {"2": "c"}}
PC_AXIS = """CHARSET="ANSI";
CODEPAGE="windows-1250";
TITLE="a; DATA=b";
STUB="Město";
STUB[en]="Town";
HEADING="rok";
VALUES("Město")="Plzeň, "
"město","Brno";
VALUES[en]("Town")="Pilsen","Brno";
VALUES("rok")="2020",
"2021";
CODES("Město")="01","02";
DATA=
1.613 2
3 4;
"""


def test_json_stat_has_a_row_for_each_cell(read):
    table = read(json.dumps(CUBE))
    assert names_of(table) == ["sex", "sex_code", "year", "value", "status"]
    assert types_of(table)[3] == "numeric"
    assert list(map("|".join, rows_of(table))) == [
        "Men|M|2020|1.613|",
        "Men|M|2021|2|",
        "Women|F|2020||c",
        "Women|F|2021|4|",
    ]


def test_a_sparse_dataset_in_a_bundle(read):
    table = read(
        json.dumps({"d": {"dimension": DIMENSIONS | SHAPE, "value": {"2": 7}, "status": "e"}})
    )
    assert (table.part, rows_of(table)) == ("d", [["Women", "F", "2020", "7", "e"]])


def test_pc_axis_has_a_row_for_each_cell(read):
    table = read(PC_AXIS.encode("cp1250"))
    assert names_of(table) == ["mesto", "mesto_code", "rok", "value"]
    assert rows_of(table)[::3] == [
        ["Plzeň, město", "01", "2020", "1.613"],
        ["Brno", "02", "2021", "4"],
    ]


@pytest.mark.parametrize(
    ("stated", "units"),
    [
        ('UNITS="osoby";', ["osoby", "osoby"]),
        ('CONTVARIABLE="rok";\nUNITS="osoby";\nUNITS("2021")="%";', ["osoby", "%"]),
    ],
)
def test_pc_axis_has_units_and_a_dash_for_zero(read, stated, units):
    table = read(PC_AXIS.replace("DATA=\n1.613", f'{stated}\nDATA=\n"-"').encode("cp1250"))
    assert (names_of(table)[-2:], table.warnings) == (["value", "unit"], [])
    assert [row[-2:] for row in rows_of(table)[:2]] == [["0", units[0]], ["2", units[1]]]


def test_json_stat_has_units(read):
    units = {"M": {"label": "thousands", "decimals": 0}, "F": {"base": "persons"}}
    sex = {"category": DIMENSIONS["sex"]["category"] | {"unit": units}}
    table = read(json.dumps(CUBE | {"dimension": DIMENSIONS | {"sex": sex}}))
    assert [row["unit"] for row in table.records()][1:3] == ["thousands", "persons"]


def test_a_long_label_on_every_row_is_refused(read):
    dimensions = {
        "a": {"category": {"label": {"x": "long " * 100_000}}},
        "b": {"category": {"index": list(map(str, range(20_000)))}},
    }
    cube = {"id": ["a", "b"], "size": [1, 20_000], "dimension": dimensions, "value": [1] * 20_000}
    with pytest.raises(LimitError, match="labels take over 10,000 bytes on each row"):
        read(json.dumps(cube))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps(CUBE | {"value": [1, 2, 3]}), "has 3 values for a cube of 4 cells"),
        (json.dumps(CUBE | {"value": {"4": 1}}), "is not valid JSON-stat"),
        (json.dumps(CUBE | {"id": ["age"]}), "is not valid JSON-stat"),
        (PC_AXIS.replace("3 4", "3"), "has 3 values for a cube of 4 cells"),
        (PC_AXIS.replace("3 4", "3 4 5"), "has 5 values for a cube of 4 cells"),
        (
            PC_AXIS.replace("DATA=\n", 'KEYS("Město")=CODES;\nDATA=\n'),
            "is a PC-Axis cube of a kind",
        ),
        ('CHARSET="ANSI";\nMATRIX="a";\nDATA=\n1 2 3;\n', "is a PC-Axis cube of a kind"),
    ],
)
def test_a_cube_whose_values_cannot_be_placed_is_refused(read, text, cause):
    with pytest.raises(SourceError, match=cause):
        read(text)
