"""Medicare's rates that release 0.2.0 stored are used beside the tables that came later."""

import os
import subprocess
import sys

import pytest

from benchmarks.harness.release import RELEASES, is_in_history, release_variables, unpack_release
from tests.hospital_lakehouse.market.test_medicare import (
    IMPACT,
    TABLE_5,
    TABLES_1,
    in_use,
    own_rates,
    select,
)


@pytest.mark.skipif(not is_in_history(), reason="the release is not in this checkout's history")
def test_a_stored_table_5_keeps_its_rates_and_gains_a_hospitals_own(home, cli, tmp_path):
    files = {"5.txt": TABLE_5, "1.txt": TABLES_1, "i.txt": IMPACT.format(rule="", index=1)}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    variables = release_variables(unpack_release(tmp_path / "source", RELEASES["0.2.0"]))
    add = ["hospital", "benchmark", "add"]
    command = [sys.executable, "-m", "civiclake", *add, "5.txt", "--base-rate", "7000"]
    subprocess.run(command, env=os.environ | variables, cwd=tmp_path, check=True)

    assert "Add IPPS Table 5 again" in cli("hospital", "benchmark", "list").stdout
    cli(*add, tmp_path / "1.txt", tmp_path / "i.txt")
    assert in_use(home)["MS-DRG:470", "inpatient"] == (14000, 2026)
    own = own_rates(home, "360001")["360001", "MS-DRG:470"]
    assert own == pytest.approx(2 * (4340 * 0.8 + 2660 + 500 * 0.9))

    assert cli(*add, tmp_path / "5.txt", "--json").json["status"] == "replaced"
    assert select(home, "medicare_amount") == [(15000,), (210000,)]
    cli("catalog", "check")
