import json
import os
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from edgenir.cli.main import main
from edgenir_devices.readers import read
from tests.helpers import mixtures, write_table

TABLE = "name;fat;900;902;904;906\n=A1\x1b[2J;1,5;0,1;0,2;0,3;0,4\nb;2;0,5;;0,7;0,8\n"


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "scans.csv"
    path.write_text(TABLE)
    return path


def run(*arguments):
    return CliRunner().invoke(main, ["read", *map(str, arguments)])


def test_table(table):
    result = run(table)
    assert result.exit_code == 0
    assert "4 points, 900 to 906 nm, signal not stated" in result.stdout
    assert "0.5 to 0.8, 1 missing" in result.stdout
    assert "\x1b" not in result.stdout


def test_json(table):
    _, second = map(json.loads, run(table, "--format", "json").stdout.splitlines())
    assert list(second) == ["sample", "axis_unit", "signal", "axis", "values", "meta"]
    assert second["values"] == [0.5, None, 0.7, 0.8]
    assert second["meta"]["columns"]["fat"] == "2"


@pytest.mark.parametrize("signal", ["reflectance-percent", "kubelka-munk", "counts", "unknown"])
def test_csv_reads_back_the_same(table, tmp_path, signal):
    copy = tmp_path / "copy.csv"
    copy.write_text(run(table, "--format", "csv", "--signal", signal, "--axis-unit", "cm-1").stdout)
    spectra = read(copy)
    assert (spectra.signal, spectra.axis_unit) == (signal, "cm-1")
    np.testing.assert_array_equal(spectra.values, read(table).values)
    assert spectra.samples[0].startswith("'=")


@pytest.mark.parametrize("output_format", ["table", "json", "csv"])
def test_a_bad_row_is_reported(table, output_format):
    table.write_text(TABLE + "c;3;0,1\n")
    result = run(table, "--format", output_format)
    assert result.exit_code == 3
    assert "Line 4 has 3 cells" in result.output


def test_a_missing_file(tmp_path):
    result = run(tmp_path / "none.csv")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "Cannot open" in result.stderr


def test_a_csv_file_loads_no_other_reader(table):
    code = "import sys, edgenir_devices.readers as r; r.read(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, table], text=True).split()
    assert not {"brukeropus", "spcfile", "python_calamine", "gzip", "logging"} & set(loaded)


def test_redirected_output_is_utf8_in_any_locale(tmp_path):
    table = write_table(tmp_path / "Käse.csv", mixtures(2))
    command, locale = (
        [sys.executable, "-m", "edgenir", "read", table],
        {"PYTHONIOENCODING": "ascii"},
    )
    assert "Käse.csv" in subprocess.check_output(command, env=os.environ | locale).decode()
