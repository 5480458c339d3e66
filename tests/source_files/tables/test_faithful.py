"""A rectangular CSV with a full header and no blank row lands as it is."""

import csv
import io
import random

import pytest

from tests.source_files.tables.reading import names_of, rows_of

NAMES = ["name", "town", "score", "time", "kind", "region", "born in", "year", "note", "2019"]
WORDS = [
    *("absent", "pending", "North", "South", "Men", "Women", "Jan", "Feb", "other", "All ages"),
    *("New Academy", "Smith, Jones and sons", "not yet known", "see above", "ITEM", "age 5-9"),
    "Support for families who lost their homes in the floods of the lower valley",
    "The figures were revised.",
    "- of which women",
    *("Reason:", "Total", "Grand total", "Unit 4", "Series A", "yes"),
    *("Unit", "Description", "Frequency", "Geography", "Series", "Data type", "number unknown"),
    *("Copyright Office", "Notes payable - current", "Notes payable:", "NB - New Brunswick"),
    *("a) Other income", "# of pupils", "1. End poverty in all its forms.", "(several)", "(other)"),
]
KINDS = [
    lambda rng, row: str(rng.randrange(10)),
    lambda rng, row: str(rng.randrange(100, 3000)),
    lambda rng, row: str(2000 + row),
    lambda rng, row: f"{rng.randrange(900)}.5",
    lambda rng, row: f"2024-01-{row % 28 + 1:02}",
    lambda rng, row: f"Pupil {row}",
    lambda rng, row: WORDS[row % 3],
    lambda rng, row: rng.choice(WORDS),
]


def random_rows(rng, width):
    """Blanks come at random or in a rhythm, and some rows have only words."""
    kinds = rng.choices(KINDS, k=width)
    blanks = rng.choices([0, 0, 0.3, 0.8], k=width)
    rhythms = rng.choices([1, 1, 1, 3], k=width)
    count = rng.choice([1, 3, 8, 20, 120])
    for number in range(count):
        row = [
            kind(rng, number) if rng.random() >= blank and number % rhythm == 0 else ""
            for kind, blank, rhythm in zip(kinds, blanks, rhythms, strict=True)
        ]
        if rng.random() < (0.5 if number in (0, 1, count - 2, count - 1) else 0.05):
            share = rng.choice([0, 0.5, 1])
            row = [rng.choice(WORDS) if rng.random() < share else "" for _ in row]
        if not any(row):
            row[rng.choice([0, rng.randrange(width)])] = rng.choice(WORDS)
        yield row


@pytest.mark.parametrize("seeds", [300, pytest.param(10_000, marks=pytest.mark.exhaustive)])
def test_every_row_lands_with_no_new_value(read_all, small_blocks, seeds):
    for seed in range(seeds):
        rng = random.Random(seed)
        header = [NAMES[n] for n in sorted(rng.sample(range(len(NAMES)), rng.randint(2, 6)))]
        rows = list(random_rows(rng, len(header)))
        csv.writer(text := io.StringIO(), delimiter=rng.choice(",;\t")).writerows([header, *rows])
        tables = read_all(text.getvalue())
        if any(note.kind.name == "NO_HEADER" for note in tables[0].warnings):
            rows.insert(0, header)  # Above years, 2019 may be one of them.
        found = [(len(names_of(table)), rows_of(table)) for table in tables]
        assert found == [(len(header), rows)], f"seed {seed}:\n{text.getvalue()}"
