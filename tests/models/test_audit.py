"""What an auditor is given: the card's provenance, validation papers, and what models cost."""

import hashlib

import numpy as np
import pytest

import edgenir
from benchmarks.alarms import validation_fails
from edgenir_converters.building.provenance import stamped
from edgenir_converters.conversion import export
from edgenir_models import compare, validate
from edgenir_models.cli.output import save_model
from edgenir_models.evaluation import agreement
from tests.helpers import column, edgenir_cli, json_lines, mixtures, write_table

NEW = mixtures(60, seed=4)


def test_provenance_names_no_one_unasked_and_counts_versions(fat_model, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    monkeypatch.setenv("EDGENIR_AUTHOR", "Night laboratory")
    first = stamped({}, np.ones((1, 2)))
    assert (first["date"], first["author"]) == ("1970-01-02", "Night laboratory")
    assert first["data_hash"] == hashlib.sha256(b"(1, 2)" + np.ones(2).tobytes()).hexdigest()
    monkeypatch.delenv("EDGENIR_AUTHOR")
    parent = edgenir.Model.of(fat_model.manifest._replace(origin=first))
    second = stamped(first, np.ones((2, 1)), parent=parent)
    assert "author" not in second and second["data_hash"] != first["data_hash"]
    assert (second["version"], second["parent"]["checksum"]) == (2, parent.checksum)


def test_a_replaced_model_is_kept_and_still_opens(fat_model, fat_model_file):
    save_model(fat_model, fat_model_file)
    assert not list(fat_model_file.parent.glob("*.bak"))
    save_model(edgenir.load("demo"), fat_model_file)
    (kept,) = fat_model_file.parent.glob("*.bak")
    assert edgenir.load(kept).checksum == fat_model.checksum
    assert edgenir.load(fat_model_file).name == "mince-fat"


def test_a_sound_model_seldom_fails_and_a_biased_one_does():
    assert validation_fails(40, rounds=300) <= 0.05
    assert validation_fails(40, bias=1, rounds=50) > 0.9


def test_a_significant_bias_that_is_too_small_to_matter_passes():
    errors = np.random.default_rng(0).normal(0.2, 1, 2000)
    assert not agreement.bias_test(errors, np.arange(2000), 0).passed
    assert agreement.bias_test(errors, np.arange(2000), 0.5).passed


def test_there_is_one_bias_and_each_scan_has_its_own_interval(fat_model):
    scans = mixtures(40, seed=5, scans=4)[np.r_[0:40, 40:160:4]]
    noisy = scans.values + np.random.default_rng(0).normal(0, 4e-4, scans.values.shape)
    scans = scans.replace(values=noisy)
    (score,) = validate(fat_model, scans).scores
    tests = {test.name: test.value for test in score.tests}
    assert (tests["bias"], tests["slope"]) == pytest.approx(
        (score.metrics["bias"], score.metrics["slope"])
    )
    answers = zip(fat_model.predict(scans), column(scans, "fat"), strict=True)
    held = [
        (fat := result.predictions["fat"]).low <= reference <= fat.high
        for result, reference in answers
        if result.predictions["fat"].value is not None
    ]
    assert score.metrics["coverage"] == pytest.approx(np.mean(held))


def test_validate_finds_the_biased_instrument_and_writes_a_report(fat_model_file, monkeypatch):
    monkeypatch.chdir(fat_model_file.parent)
    columns = {
        **NEW.columns,
        "fat": list(map(str, column(NEW, "fat") + np.resize([0, 1], 60))),
        "instrument": ["A", "<b>B"] * 30,
        "time": [f"2026-0{3 + at // 20}-{1 + at % 20:02}T10:00:05Z" for at in range(60)],
    }
    table = write_table(fat_model_file.with_name("spring.csv"), NEW.replace(columns=columns))
    (facts,) = json_lines(edgenir_cli("validate", fat_model_file, table, "--format", "json"))
    (fat,) = facts["targets"]
    first, second = fat["by_instrument"]
    assert (first["name"], first["biased"], second["biased"]) == ("A", False, True)
    assert second["figures"]["bias"] == pytest.approx(-1, abs=0.2)
    assert sum(part["figures"]["scans"] for part in fat["by_period"]) == fat["figures"]["scans"]
    assert fat["by_period"][0]["name"] == "2026-W09"
    html = table.with_suffix(".validate.html").read_text()
    assert "&lt;b&gt;B (biased)" in html and facts["model_checksum"] in html


def test_compare_gives_size_time_and_preprocessing():
    entries = {each.method: each for each in compare(NEW, "fat", ["pls", "knn"], split=3).entries}
    assert entries["knn"].size_bytes > entries["pls"].size_bytes > 1000
    assert all(each.latency_ms > 0 and not each.kernel_labels for each in entries.values())
    assert sum(entries["pls"].chosen_steps.values()) == 3


@pytest.mark.parametrize("suffix", [".onnx", ".tflite"])
def test_bench_takes_an_exported_graph(fat_model, tmp_path, suffix, monkeypatch):
    monkeypatch.setattr("edgenir.profiling._COLD_RUNS", 1)
    export(fat_model, graph := tmp_path / f"fat{suffix}")
    (found,) = json_lines(edgenir_cli("bench", graph, "--seconds", 0.02, "--format", "json"))
    assert found["model_bytes"] == graph.stat().st_size and found["stages"][0]["p50_ms"] > 0
    graph.write_bytes(b"not a graph")
    assert "could not load the graph" in edgenir_cli("bench", graph).stderr


def test_export_keeps_the_graph_that_it_replaces(fat_model_file):
    graph = fat_model_file.with_suffix(".onnx")
    graph.write_bytes(b"the source of a converted model")
    assert edgenir_cli("export", fat_model_file, "-o", graph).exit_code == 0
    (kept,) = graph.parent.glob("fat.onnx.*.bak")
    assert kept.read_bytes() == b"the source of a converted model" != graph.read_bytes()
