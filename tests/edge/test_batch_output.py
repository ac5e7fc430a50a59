"""A big batch is printed from examples of each kind of row, and must read as row by row."""

import numpy as np
import pytest

from edgenir.cli import alike
from edgenir_models.training import train
from tests.helpers import edgenir_cli, mixtures, with_spoilt_scan


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("batch")
    options = {"limits": ["fat<=20", "water>=15"], "units": {"fat": "%"}}
    train(mixtures(80), ["fat", "water"], method="pls", **options).save(folder / "both.enir")
    scans = with_spoilt_scan(mixtures(400, seed=1), 7)
    noise = np.random.default_rng(0).normal(0, 5e-4, scans.values.shape)
    values = scans.values + noise * np.linspace(0, 1.5, len(scans))[:, None]
    values[11] = np.nan
    names = [*scans.samples[:-3], "=1+1", "a,\x1b[2Jb", "Käse"]
    scans.replace(values=values, samples=names, columns={}).to_csv(folder / "scans.csv")
    return folder


@pytest.mark.parametrize("style", ["json", "table"])
def test_a_batch_prints_as_its_rows_would(folder, style, monkeypatch):
    def printed():
        run = edgenir_cli("predict", folder / "both.enir", folder / "scans.csv", "--format", style)
        return run.stdout.splitlines(), run.stderr

    made = []
    monkeypatch.setattr(alike, "Alike", lambda *a, kind=alike.Alike: made.append(a) or kind(*a))
    quickly = printed()
    monkeypatch.setattr(alike, "_MIN_ROWS", 10**6)
    assert len(made) == 1
    assert quickly == printed()
    for word in ("pass", "fail", "inconclusive", "outlier", "bad-scan"):
        assert word in "".join(quickly[0])


def test_the_rows_of_several_files_line_up_even_before_an_error(folder, tmp_path):
    for name in ("a", "a much longer name"):
        mixtures(1).replace(samples=[name], columns={}).to_csv(tmp_path / f"{name}.csv")
    (tmp_path / "empty.csv").touch()
    run = edgenir_cli("predict", folder / "both.enir", *sorted(tmp_path.iterdir(), reverse=True))
    header, first, second = run.stdout.splitlines()
    assert first.index("%") == second.index("%") > header.index("fat")
    assert "empty.csv" in run.stderr


def test_unnamed_rows_of_like_named_files_are_not_pooled(folder, tmp_path):
    for seed, day in enumerate(("mon", "tue")):
        scans = mixtures(2, seed=seed)
        (tmp_path / day).mkdir()
        np.savetxt(tmp_path / day / "t.csv", [scans.axis, *scans.values], "%.6f", ",")
    run = edgenir_cli("predict", folder / "both.enir", *tmp_path.iterdir(), "--group", "sample")
    assert run.stdout.count("1 of 1 scans") == 4
