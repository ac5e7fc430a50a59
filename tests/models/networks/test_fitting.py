import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import edgenir
from edgenir_devices.errors import InputError
from edgenir_models.networks import fitting
from edgenir_models.training import train
from tests.helpers import codes, column, edgenir_cli, mixtures, write_table
from tests.models.networks.meat import graded

DATA, NEW = graded(80), graded(100, seed=1)


def quick(data=DATA, **options):
    return train(data, "fat", **{"method": "dnn", "epochs": 6, "precision": "float32", **options})


def test_the_command_learns_numbers_and_classes_and_ships_a_quantized_graph(tmp_path):
    targets = ["--target", "fat", "--target", "water", "--target", "grade"]
    options = ["--method", "cnn", "--epochs", 150, "--no-report", "-o", tmp_path / "meat.enir"]
    run = edgenir_cli("train", write_table(tmp_path / "data.csv", DATA), *targets, *options)
    assert run.exit_code == 0 and "int8-weights" in run.stdout
    assert (tmp_path / "meat.keras").exists()
    raw = edgenir.load(tmp_path / "meat.enir").predict(NEW).raw
    for at, name in enumerate(["fat", "water"]):
        assert np.nanstd(raw[:, at] - column(NEW, name)) < 0.15 * column(NEW, name).std()
    assert np.mean((raw[:, 3] > 0.5) == (np.array(NEW.columns["grade"]) == "rich")) > 0.9


def test_the_seed_decides_the_model():
    def answers(method, seed):
        return quick(method=method, seed=seed, augment="mix,puree").predict(NEW).raw

    assert (answers("deepspectra", 1) == answers("deepspectra", 1)).all()  # it has dropout
    assert (answers("dnn", 1) != answers("dnn", 2)).all()


@pytest.mark.parametrize("method", ["deepspectra", "resnet-2d"])
def test_the_file_is_the_same_whatever_was_trained_before(method):
    assert quick(method=method).content == quick(method=method).content


def test_the_files_are_the_same_on_one_core_and_on_all(tmp_path):
    table = write_table(tmp_path / "data.csv", DATA)
    options = ["--target=fat", "--method=cnn", "--epochs=6", "--precision=float32", "--no-report"]

    def files(folder, prelude):
        folder.mkdir()
        program = f"import os; {prelude}; from edgenir.cli.main import main; main()"
        command = [sys.executable, "-c", program, "train", table, *options, "-o", "meat.enir"]
        unset = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
        subprocess.run(command, cwd=folder, env=unset, check=True)
        return [(folder / name).read_bytes() for name in ("meat.enir", "meat.keras")]

    if not hasattr(os, "sched_setaffinity"):
        pytest.skip("This system cannot keep a program to one core.")
    one_core = "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    assert files(tmp_path / "one", one_core) == files(tmp_path / "all", "pass")


def test_training_stops_early_when_there_is_nothing_to_learn():
    noise = [f"{value:.3f}" for value in np.random.default_rng(0).normal(size=len(DATA))]
    data = DATA.replace(columns={**DATA.columns, "fat": noise})
    model = quick(data, epochs=30_000, augment="none", limits=["fat<=3"])
    assert model.manifest.origin["epochs"] < 1000
    assert "useless-model" in codes(model.predict(data)[0])


def test_the_budget_cuts_the_epochs_and_their_count_reproduces_the_model(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(fitting, "time", clock)

    def tick(task, done, total):
        clock.now += task == "Training"

    cut = quick(epochs=None, budget=25, progress=tick)
    assert cut.manifest.origin["epochs"] == clock.now == 21
    assert (cut.predict(NEW).raw == quick(epochs=21).predict(NEW).raw).all()


def test_the_fewest_samples_train_and_search():
    assert np.isfinite(quick(mixtures(6), trials=1).predict(NEW).raw).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"steps": "snv,cwt"}, "ends in -2d"),
        ({"augment": "noise,jitter"}, "no augmentation 'jitter'"),
        ({"precision": "int4"}, "no precision 'int4'"),
        ({"storage": "trials.log"}, "--trials"),
    ],
)
def test_a_wrong_option_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        quick(**options)
