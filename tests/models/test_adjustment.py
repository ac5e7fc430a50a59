import numpy as np
import pytest

import edgenir
from edgenir.model import Model
from edgenir_devices.errors import InputError
from edgenir_models.evaluation.validation import validate
from edgenir_models.maintenance.adjustment import adjust
from edgenir_models.training import train
from tests.helpers import AXIS, column, edgenir_cli, json_lines, mixtures, write_table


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
        adjust(fat_model, data, slope=True).predict(data).raw[:, 0], expected, atol=1e-5
    )


def test_adjust_removes_a_bias_and_every_result_says_so(fat_model_file, tmp_path):
    data = write_table(tmp_path / "lab.csv", relabelled(mixtures(12, seed=1), 1, -2))
    adjusted = tmp_path / "adjusted.enir"
    assert edgenir_cli("adjust", fat_model_file, data, "-o", adjusted).exit_code == 0
    model = edgenir.load(adjusted)
    assert rmse(model, relabelled(mixtures(99, seed=2), 1, -2)) < 0.5
    assert model.targets[0].interval[1:3] == ("updated", 12)
    assert model.targets[0].limit.high == 20
    for result in json_lines(edgenir_cli("predict", adjusted, data, "--format", "json")):
        assert result["adjustment"] == model.adjustment and "from 12 samples" in model.adjustment
    assert (
        "needs 20"
        in edgenir_cli("adjust", adjusted, data, "--slope", "-o", tmp_path / "b.enir").stderr
    )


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
    assert edgenir_cli("adjust", fat_model_file, data, "-o", fat_model_file).exit_code == 2
    assert fat_model_file.read_bytes() == before


def unnamed(spectra):
    return spectra.replace(instruments=None)


@pytest.fixture(scope="module")
def model_for_a():
    return train(on("A", 80, 0), "fat", method="pls", steps="raw", limits=["fat<=20"])


def test_a_stray_scan_does_not_get_its_instrument_listed(model_for_a):
    mixed = on("A", 30, 1).replace(instruments=["A"] * 29 + ["B"])
    with pytest.raises(InputError, match="name 2: A, B"):
        adjust(model_for_a, mixed)


def test_a_correction_from_unnamed_scans_gives_the_old_instrument_no_verdict(heard, model_for_a):
    old = on("A", 20, 1)
    lists_none = Model.of(model_for_a.manifest._replace(instruments=()))
    model = adjust(model_for_a, unnamed(relabelled(old, 1, -2)))
    assert set(model.predict(old).verdicts()) == {"inconclusive"}
    assert sum("no verdict on A" in notice for notice in heard) == 1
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


def test_an_adjustment_neither_redeems_a_useless_model_nor_keeps_its_validation(fat_model):
    targets = (fat_model.targets[0]._replace(useless=True),)
    old = fat_model.manifest._replace(targets=targets, origin={"validated_on": {"B": "30 samples"}})
    model = adjust(Model.of(old), mixtures(12, seed=1))
    assert model.targets[0].useless and "validated_on" not in model.manifest.origin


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
    assert rmse(adjust(fat_model, slipped), relabelled(mixtures(99, seed=2), 1, -2)) < 0.4
    assert any("gross error in fat" in text and "S1-4" in text for text in heard)


def test_ten_samples_change_neither_the_figures_nor_narrow_the_interval(fat_model):
    exact = mixtures(10, seed=1)
    exact = exact.replace(columns={"fat": fat_model.predict(exact).raw[:, 0] + 1})
    (before,), (after,) = fat_model.targets, adjust(fat_model, exact).targets
    assert after.metrics == before.metrics and after.interval.margin >= before.interval.margin


def test_a_bias_can_be_typed_in_for_one_target(tmp_path):
    old, scans = train(mixtures(40), ["fat", "water"], method="pls", steps="raw"), mixtures(5, 1)
    old.save(tmp_path / "old.enir")
    command = "adjust", tmp_path / "old.enir", "-o", tmp_path / "new.enir", "--no-report"
    for options in (["--bias", "water=-0,5"], ["--bias", "-0.5", "--target", "Water"]):
        assert edgenir_cli(*command, *options).exit_code == 0
        moved = edgenir.load(tmp_path / "new.enir").predict(scans).raw - old.predict(scans).raw
        np.testing.assert_allclose(moved, [[0, -0.5]] * 5, atol=1e-9)
    for bias, message in [("1", "whose bias"), ("fat=nan", "whole range"), ("fat=x", "'x'")]:
        assert message in edgenir_cli(*command, "--bias", bias).stderr
    assert "either" in edgenir_cli(*command).stderr
