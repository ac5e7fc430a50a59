import numpy as np
import pytest

import edgenir
from edgenir.model import Model
from edgenir_devices.errors import InputError
from edgenir_models.evaluation.validation import validate
from edgenir_models.maintenance.adjustment import adjust
from edgenir_models.maintenance.transfer import transfer
from edgenir_models.training import train
from tests.helpers import AXIS, codes, column, edgenir_cli, json_lines, mixtures, write_table


def relabelled(spectra, gain, offset):
    fat = [f"{value:.4f}" for value in gain * column(spectra, "fat") + offset]
    return spectra.replace(columns={**spectra.columns, "fat": fat})


def on(instrument, count, seed):
    """The second simulated instrument has shifted wavelengths, more gain and a sloping baseline."""
    spectra = mixtures(count, seed, axis=AXIS + 5 * (instrument == "B"))
    values = 1.1 * spectra.values + AXIS / 1e4 if instrument == "B" else spectra.values
    columns = {**spectra.columns, "instrument": [instrument] * count}
    return spectra.replace(
        axis=AXIS, values=values, instruments=[instrument] * count, columns=columns
    )


def rmse(model, spectra):
    return np.sqrt(np.mean((model.predict(spectra).raw[:, 0] - column(spectra, "fat")) ** 2))


def test_a_slope_correction_is_the_least_squares_line(fat_model):
    data = relabelled(mixtures(30, seed=1), 0.9, 3)
    data = data[fat_model.predict(data).statuses == "ok"]
    raw = fat_model.predict(data).raw[:, 0]
    expected = np.polyval(np.polyfit(raw, column(data, "fat"), 1), raw)
    np.testing.assert_allclose(
        adjust(fat_model, data, slope=True).predict(data).raw[:, 0], expected
    )


def test_adjust_removes_a_bias_and_every_result_says_so(fat_model_file, tmp_path):
    data = write_table(tmp_path / "lab.csv", relabelled(mixtures(12, seed=1), 1, -2))
    adjusted = tmp_path / "adjusted.enir"
    assert edgenir_cli("adjust", fat_model_file, data, "-o", adjusted).exit_code == 0
    model = edgenir.load(adjusted)
    assert rmse(model, relabelled(mixtures(99, seed=2), 1, -2)) < 0.5
    assert model.targets[0].interval[1:3] == ("tolerance", 12)
    assert model.targets[0].limit.high == 20
    for result in json_lines(edgenir_cli("predict", adjusted, data, "--format", "json")):
        assert result["adjustment"] == model.adjustment and "from 12 samples" in model.adjustment
    assert (
        "needs 20"
        in edgenir_cli("adjust", adjusted, data, "--slope", "-o", tmp_path / "b.enir").stderr
    )


@pytest.mark.parametrize("steps", ["raw", "snv", "savgol:deriv=1", "msc"])
def test_a_transferred_model_is_right_on_the_new_instrument_only(steps):
    model = train(on("A", 80, 0), "fat", method="pls", steps=steps, limits=["fat<=20"])
    moved = transfer(model, on("A", 20, 1), on("B", 20, 1)[::-1])
    new, old = on("B", 200, 2), on("A", 200, 2)
    assert rmse(moved, new) < 1.2 * rmse(model, old)
    assert moved.targets[0].interval.margin >= model.targets[0].interval.margin
    assert np.mean(moved.predict(new).statuses == "ok") > 0.93
    assert "other-instrument" in codes(moved.predict(old)[0])
    noise = np.random.default_rng(0).normal(0.6, 0.1, new.values.shape)
    for garbage in (noise, new.values[:, ::-1], 10**-new.values):
        assert "ok" not in moved.predict(new.replace(values=garbage)).statuses


def test_transfer_from_the_command_line(fat_model_file, tmp_path):
    old, new = (write_table(tmp_path / f"{name}.csv", on(name, 12, 1)) for name in "AB")
    run = edgenir_cli(
        "transfer", fat_model_file, old, new, "-o", tmp_path / "b.enir", "--format", "json"
    )
    assert json_lines(run)[0]["instruments"] == ["B"]


def test_a_transfer_needs_pairs(fat_model):
    with pytest.raises(InputError, match="same name in both files"):
        transfer(fat_model, on("A", 20, 1), on("B", 20, 2))


def test_values_in_another_unit_are_refused(fat_model):
    data = relabelled(mixtures(30, seed=1), 10, 0)
    with pytest.raises(InputError, match=r"multiplied by (9\.9|10)"):
        adjust(fat_model, data, slope=True)
    headed = data.replace(columns={"Fat (g/kg)": data.columns["fat"]})
    for use in (adjust, validate):
        with pytest.raises(InputError, match="in g/kg, where % is wanted"):
            use(fat_model, headed)
    same = mixtures(30, seed=1)
    assert validate(fat_model, same.replace(columns={"Fat (g/100 g)": same.columns["fat"]})).scores


def test_the_old_model_is_never_overwritten(fat_model_file, tmp_path):
    data, before = write_table(tmp_path / "lab.csv", mixtures(12, 1)), fat_model_file.read_bytes()
    for command in (["adjust", fat_model_file, data], ["transfer", fat_model_file, data, data]):
        assert edgenir_cli(*command, "-o", fat_model_file).exit_code == 2
    assert fat_model_file.read_bytes() == before


def test_every_test_can_be_made_on_a_transferred_model():
    model = train(on("A", 60, 0), "fat", method="pls", steps="raw")
    moved = transfer(model, on("A", 20, 1), on("B", 20, 1))
    (score,) = validate(moved, on("B", 30, 2)).scores
    assert None not in [test.passed for test in score.tests]


def unnamed(spectra):
    return spectra.replace(instruments=None)


@pytest.fixture(scope="module")
def model_for_a():
    return train(on("A", 80, 0), "fat", method="pls", steps="raw", limits=["fat<=20"])


def test_swapped_files_are_not_transferred(model_for_a):
    drifted = on("A", 20, 1).replace(instruments=["B"] * 20)
    with pytest.raises(InputError, match="come from B, and the model is for A"):
        transfer(model_for_a, drifted, on("A", 20, 1))


def test_a_stray_scan_does_not_get_its_instrument_listed(model_for_a):
    mixed = on("A", 30, 1).replace(instruments=["A"] * 29 + ["B"])
    with pytest.raises(InputError, match="name 2: A, B"):
        adjust(model_for_a, mixed)
    with pytest.raises(InputError, match="name 2: A, B"):
        transfer(model_for_a, on("A", 30, 1), mixed)


def test_a_correction_from_unnamed_scans_gives_the_old_instrument_no_verdict(heard, model_for_a):
    old = on("A", 20, 1)
    lists_none = Model.of(model_for_a.manifest._replace(instruments=()))
    for model in (
        adjust(model_for_a, unnamed(relabelled(old, 1, -2))),
        transfer(lists_none, old, unnamed(on("B", 20, 1))),
    ):
        assert set(model.predict(old).verdicts()) == {"inconclusive"}
    assert sum("no verdict on A" in notice for notice in heard) == 2
    assert adjust(lists_none, unnamed(old)).manifest.instruments == ()


def test_samples_that_are_much_alike_set_a_bias_and_nothing_else(fat_model):
    many = mixtures(1500, seed=1)
    alike = many[np.abs(column(many, "fat") - 20) < 0.3]
    with pytest.raises(InputError, match="slope"):
        adjust(fat_model, many[np.abs(column(many, "fat") - 20) < 1][:25], slope=True)
    (before,), model = fat_model.targets, adjust(fat_model, relabelled(alike, 1, 2))
    (after,) = model.targets
    assert not after.useless and after.interval.margin >= before.interval.margin
    assert after.metrics["r2"] == pytest.approx(before.metrics["r2"], abs=0.01)
    assert rmse(model, relabelled(many, 1, 2)) < 1.2 * rmse(fat_model, many)
    assert adjust(fat_model, relabelled(many[:30], 0.01, 0)).targets[0].useless


def test_an_adjustment_neither_redeems_a_useless_model_nor_keeps_its_validation(fat_model):
    targets = (fat_model.targets[0]._replace(useless=True),)
    old = fat_model.manifest._replace(targets=targets, origin={"validated_on": {"B": "30 samples"}})
    model = adjust(Model.of(old), mixtures(12, seed=1))
    assert model.targets[0].useless and not model.manifest.origin


def test_adjust_takes_references_from_another_table(fat_model, fat_model_file, tmp_path):
    data = relabelled(mixtures(12, seed=1), 1, -2)
    scans = write_table(tmp_path / "scans.csv", data.replace(columns={"sample_id": data.samples}))
    rows = [f"{name},{fat}" for name, fat in zip(data.samples, data.columns["fat"], strict=True)]
    (tmp_path / "lab.csv").write_text("\n".join(["sample_id,fat", *rows[::-1]]))
    options = ["--references", tmp_path / "lab.csv", "-o", tmp_path / "adjusted.enir"]
    assert edgenir_cli("adjust", fat_model_file, scans, *options).exit_code == 0
    assert edgenir.load(options[-1]).adjustment == adjust(fat_model, data).adjustment


def test_adjust_names_a_slip_in_a_reference(heard, fat_model):
    slipped = relabelled(mixtures(30, seed=1), 1, 20 * (np.arange(30) == 4) - 2)
    adjust(fat_model, slipped)
    assert any("gross error in fat" in text and "S1-4" in text for text in heard)
