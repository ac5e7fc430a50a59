import csv
import io
import subprocess
import sys

import numpy as np
import pytest

import edgenir
from edgenir_devices.drivers.sim import TECATOR
from tests.helpers import column, edgenir_cli, json_lines, mixtures, write_table

NEW = mixtures(30, seed=1)


def test_the_demo_shows_a_pass_a_fail_and_a_refusal():
    run = edgenir_cli("demo")
    assert run.exit_code == 0
    assert all(word in run.stdout for word in ("PASS", "FAIL", "BAD-SCAN", "95 % interval"))


def test_the_demo_model_is_a_small_accurate_quantized_cwt_network():
    (card,) = json_lines(edgenir_cli("info", "demo", "--format", "json"))
    assert card["bytes"] < 500_000
    assert any("scalogram" in name for name in card["heads"][0])
    assert any(name.startswith("tflite int") for name in card["heads"][0])
    table = edgenir.read(TECATOR)
    scans = table[np.array(table.columns["split"]) == "test"]
    errors = edgenir.load("demo").predict(scans).raw[:, 0] - column(scans, "fat")
    assert len(scans) == 43 and np.sqrt(np.mean(errors**2)) <= 1.0


def test_json_and_csv_say_the_same(fat_model_file, tmp_path):
    values = NEW.values.copy()
    values[3, 10], values[4] = np.nan, values[4, ::-1]
    table = write_table(tmp_path / "scans.csv", NEW.replace(values=values))
    results = json_lines(edgenir_cli("predict", fat_model_file, table, "--format", "json"))
    text = edgenir_cli("predict", fat_model_file, table, "--format", "csv").stdout
    assert [result["sample"] for result in results] == NEW.samples
    assert list(results[0]["predictions"]["fat"]) == [
        "value",
        "low",
        "high",
        "raw",
        "unit",
        "verdict",
    ]
    assert [result["status"] for result in results[3:5]] == ["bad-scan", "outlier"]
    for result, row in zip(results, csv.DictReader(io.StringIO(text)), strict=True):
        fat = result["predictions"]["fat"]
        assert (row["status"], row["verdict"]) == (result["status"], result["verdict"])
        assert row["reasons"].split() == [reason["code"] for reason in result["reasons"]]
        for key, header in [("value", "fat"), ("low", "fat_low"), ("raw", "fat_raw")]:
            assert (float(row[header]) if row[header] else None) == pytest.approx(
                fat[key], abs=1e-4
            )


def test_exit_status(fat_model_file, tmp_path):
    lean = write_table(tmp_path / "lean.csv", NEW[column(NEW, "fat") < 15])
    fatty = write_table(tmp_path / "fatty.csv", NEW[column(NEW, "fat") > 25])
    assert edgenir_cli("predict", fat_model_file, lean).exit_code == 0
    assert edgenir_cli("predict", fat_model_file, fatty, lean).exit_code == 3
    assert edgenir_cli("predict", fat_model_file).exit_code == 2
    for arguments in [(lean, lean), (tmp_path / "none.enir", lean), (fat_model_file, "none.csv")]:
        run = edgenir_cli("predict", *arguments)
        assert (run.exit_code, run.stdout) == (1, "") and run.stderr.startswith("Error: ")


def test_sample_names_stay_text(fat_model_file, tmp_path):
    scans = NEW[:2].replace(columns={"sample_id": ["=1+1", "\x1b[2J[bold]x"]})
    table = write_table(tmp_path / "scans.csv", scans)
    assert "\n'=1+1," in edgenir_cli("predict", fat_model_file, table, "--format", "csv").stdout
    shown = edgenir_cli("predict", fat_model_file, table, color=True).stdout
    assert "\x1b[2J" not in shown and "[bold]x" in shown


def test_a_name_with_commas_and_quotes_stays_one_cell(fat_model_file, tmp_path):
    names, quoted = ['a, "b"', "two\nlines"], ['"a, ""b"""', '"two\nlines"']
    table = write_table(tmp_path / "scans.csv", NEW[:2].replace(columns={"sample_id": quoted}))
    for command in (["predict", fat_model_file], ["read"]):
        text = edgenir_cli(*command, table, "--format", "csv").stdout
        assert [row[0] for row in csv.reader(io.StringIO(text))][1:] == names


def test_bench_times_each_stage():
    (metrics,) = json_lines(edgenir_cli("bench", "demo", "--seconds", 0.1, "--format", "json"))
    stages = {stage["stage"]: stage for stage in metrics["stages"]}
    assert {"checks", "scan to result"} <= set(stages)
    assert any("scalogram" in stage for stage in stages)
    assert all(
        0 < stage["p50_ms"] <= stage["p95_ms"] <= stage["p99_ms"] for stage in stages.values()
    )
    assert metrics["model_bytes"] == len(edgenir.load("demo").content)


def test_a_linear_model_needs_nothing_but_numpy(fat_model_file, tmp_path):
    table = write_table(tmp_path / "scan.csv", NEW[0].replace(axis=NEW.axis + 0.5))
    command = ["-X", "importtime", "-m", "edgenir", "predict", fat_model_file, table]
    run = subprocess.run([sys.executable, *command], capture_output=True, text=True)
    imported = {line.split("|")[-1].strip().split(".")[0] for line in run.stderr.splitlines()}
    assert "fat" in run.stdout and "numpy" in imported and "numpy.ma\n" not in run.stderr
    assert not imported & {"scipy", "sklearn", "pywt", "rich", "ai_edge_litert", "onnxruntime"}


@pytest.mark.parametrize(("given", "used"), [(None, "20"), ("26", "26")])
def test_idle_threads_are_told_to_sleep_before_numpy_loads(monkeypatch, given, used):
    monkeypatch.delenv("OPENBLAS_THREAD_TIMEOUT", raising=False)
    if given:
        monkeypatch.setenv("OPENBLAS_THREAD_TIMEOUT", given)
    code = (
        "import os, sys, edgenir.cli.main;"
        "print(os.environ['OPENBLAS_THREAD_TIMEOUT'], 'numpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == f"{used} False\n"
