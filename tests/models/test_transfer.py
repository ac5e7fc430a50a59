import numpy as np
import pytest

import edgenir
from edgenir.model import Model
from edgenir_devices.errors import InputError
from edgenir_models import Calibrator, adjust, evaluate_transfer, report, train, transfer, validate
from tests.helpers import AXIS, codes, column, edgenir_cli, json_lines, mixtures, write_table
from tests.models.test_adjustment import on


def rmse(model, spectra, at=0):
    errors = model.predict(spectra).raw[:, at] - column(spectra, model.targets[at].name)
    return np.sqrt(np.mean(errors**2))


@pytest.fixture(scope="module")
def model():
    return train(on("A", 80, 0), "fat", method="pls", steps="raw", limits=["fat<=20"])


@pytest.mark.parametrize("steps", ["raw", "snv", "savgol:deriv=1", "msc"])
def test_a_transferred_model_is_right_on_the_new_instrument_only(steps):
    model = train(on("A", 80, 0), "fat", method="pls", steps=steps, limits=["fat<=20"])
    moved = transfer(model, on("A", 20, 1), on("B", 20, 1)[::-1])
    new, old = on("B", 200, 2), on("A", 200, 2)
    assert rmse(moved, new) < 1.2 * rmse(model, old)
    assert moved.targets[0].interval.margin >= model.targets[0].interval.margin
    results = moved.predict(new)
    assert np.mean(results.statuses == "ok") > 0.93
    assert results.covers(moved.targets[0], column(new, "fat")).mean() > 0.9
    assert "other-instrument" in codes(moved.predict(old)[0])
    noise = np.random.default_rng(0).normal(0.6, 0.1, new.values.shape)
    for garbage in (noise, new.values[:, ::-1], 10**-new.values):
        assert "ok" not in moved.predict(new.replace(values=garbage)).statuses


def test_a_new_axis_need_not_cover_the_old_one(model):
    def narrow(spectra):
        return spectra.replace(axis=AXIS[8:-8:2], values=spectra.values[:, 8:-8:2])

    moved = transfer(model, on("A", 20, 1), narrow(on("B", 20, 1)))
    assert rmse(moved, narrow(on("B", 200, 2))) < 2 * rmse(model, on("A", 200, 2))


def test_each_of_several_targets_is_transferred():
    model = train(on("A", 80, 0), ["fat", "water"], method="pls")
    moved = transfer(model, on("A", 20, 1), on("B", 20, 1))
    for at in range(2):
        assert rmse(moved, on("B", 200, 2), at) < 1.3 * rmse(model, on("A", 200, 2), at)


def test_the_figures_are_those_of_the_left_out_answers(model):
    found = evaluate_transfer(model, on("A", 20, 1), on("B", 20, 1))
    (fat,) = found.targets
    assert fat.blend.slope == pytest.approx(np.polyfit(fat.left_out, fat.old, 1)[0])
    assert fat.blend.rmse == pytest.approx(np.sqrt(np.mean((fat.left_out - fat.old) ** 2)))
    assert sum(each.weight or 0 for each in fat.methods) == pytest.approx(1)
    assert list(report(found).figures()) == ["fat: New against old", "fat: Differences"]


@pytest.mark.parametrize("seed", range(3))
def test_scans_of_other_samples_are_refused(model, seed):
    old = on("A", 20, 1)
    wrong = on("B", 20, 5 + seed).replace(samples=old.samples, columns=old.columns)
    with pytest.raises(InputError, match="No method transfers fat"):
        transfer(model, old, wrong)


def test_a_misnamed_or_spoilt_scan_is_left_out(heard, model):
    new = on("B", 25, 1)
    values, fat = new.values.copy(), column(new, "fat")
    values[fat.argmin()] = values[fat.argmax()]
    values[np.argsort(fat)[9], 30] += 0.5
    moved = transfer(model, on("A", 25, 1), new.replace(values=values))
    assert any(f"Left out {new.samples[fat.argmin()]}," in text for text in heard)
    assert rmse(moved, on("B", 200, 2)) < 1.3 * rmse(model, on("A", 200, 2))


def test_the_command_shows_the_slope_and_writes_a_report(fat_model_file, tmp_path):
    old, new = (write_table(tmp_path / f"{name}.csv", on(name, 12, 1)) for name in "AB")
    command = ["transfer", fat_model_file, old, new, "-o", tmp_path / "b.enir"]
    assert "slope" in edgenir_cli(*command).stdout
    assert "Transfer report" in (tmp_path / "b.html").read_text()
    (card,) = json_lines(edgenir_cli(*command, "--format", "json", "--no-report"))
    assert card["instruments"] == ["B"]
    parent = edgenir.load(command[-1]).manifest.origin["parent"]
    assert parent["checksum"] == edgenir.load(fat_model_file).checksum


def test_a_laboratorys_correction_is_carried_over(model):
    def higher(scans):
        return scans.replace(columns={**scans.columns, "fat": column(scans, "fat") + 2})

    adjusted = adjust(model, higher(on("A", 20, 3)))
    moved = transfer(adjusted, on("A", 20, 1), on("B", 20, 1))
    assert rmse(moved, higher(on("B", 200, 2))) < 1.3 * rmse(adjusted, higher(on("A", 200, 2)))


def test_pairs_from_a_small_part_of_the_range_are_pointed_out(heard, model):
    alike = np.abs(column(on("A", 80, 1), "fat") - 20) < 4
    transfer(model, on("A", 80, 1)[alike], on("B", 80, 1)[alike])
    assert "The pairs span fat" in heard[-1]


def test_pairs_must_be_of_the_right_instruments(model):
    with pytest.raises(InputError, match="same name in both files"):
        transfer(model, on("A", 20, 1), on("B", 20, 2))
    with pytest.raises(InputError, match="come from B, and the model is for A"):
        transfer(model, on("B", 20, 1), on("A", 20, 1))
    with pytest.raises(InputError, match="name 2: A, B"):
        transfer(model, on("A", 30, 1), on("A", 30, 1).replace(instruments=["A"] * 29 + ["B"]))


def test_unnamed_scans_give_the_old_instrument_no_verdict(model):
    old, lists_none = on("A", 20, 1), Model.of(model.manifest._replace(instruments=()))
    moved = transfer(lists_none, old, on("B", 20, 1).replace(instruments=None))
    assert set(moved.predict(old).verdicts()) == {"inconclusive"}


def test_a_transferred_model_can_be_validated_and_transferred_back(model):
    moved = transfer(model, on("A", 20, 1), on("B", 20, 1))
    (score,) = validate(moved, on("B", 30, 2)).scores
    assert None not in [test.passed for test in score.tests]
    back = transfer(moved, on("B", 20, 3), on("A", 20, 3))
    assert rmse(back, on("A", 200, 2)) < 1.5 * rmse(model, on("A", 200, 2))


def test_new_scans_that_are_all_of_one_sample_are_refused(model):
    new = on("B", 20, 1)
    noise = np.random.default_rng(0).normal(0, 1e-6, new.values.shape)
    with pytest.raises(InputError, match="No method transfers fat"):
        transfer(model, on("A", 20, 1), new.replace(values=new.values[0] + noise))


def test_too_few_pairs_are_blamed_on_their_cause(model):
    old, new = on("A", 20, 1), on("B", 20, 1)
    with pytest.raises(InputError, match="The files share 3 names"):
        transfer(model, old, new[:3])
    with pytest.raises(InputError, match="The new scans are faulty"):
        transfer(model, old, new.replace(values=0 * new.values))


def test_a_transferred_model_is_trained_again_with_its_first_options(model):
    moved = transfer(model, on("A", 20, 1), on("B", 20, 1))
    back = transfer(moved, on("B", 20, 1), on("A", 20, 1))
    for each in (moved, back):
        again = Calibrator.like(each)
        assert (again.method, again.steps, again.limits) == ("pls", "raw", ["fat <= 20"])


def test_pairs_of_a_narrow_range_give_an_interval_that_holds_beyond_it(shared):
    old, new = (edgenir.read(shared / f"data/grain-{n}/data.csv") for n in ("micronir", "flamenir"))
    names = np.random.default_rng(0).permutation(np.unique(old.samples))
    seen = np.isin(old.samples, names[: len(names) * 2 // 3])
    model, protein = train(old[seen], "protein", method="pls"), column(old, "protein")
    low = np.array(old.samples)[seen & (protein <= np.quantile(protein, 0.4))]
    pairs = list(dict.fromkeys(low))[:20]
    moved = transfer(model, old[np.isin(old.samples, pairs)], new[np.isin(new.samples, pairs)])
    test = new[np.isin(new.samples, names[len(names) * 2 // 3 :])]
    assert moved.predict(test).covers(moved.targets[0], column(test, "protein")).mean() > 0.92


@pytest.mark.parametrize("band", [0.001, 0.02])
def test_swapped_files_are_noticed_without_names_of_instruments(fat_model, band):
    old = mixtures(12, 1)
    new = old.replace(values=old.values + band * np.sin(AXIS / 25))
    assert transfer(fat_model, old, new)
    with pytest.raises(InputError, match="swapped"):
        transfer(fat_model, new, old)


def test_a_quieter_new_instrument_is_not_taken_for_the_old_one(fat_model):
    for seed in range(5):
        new = mixtures(8, seed + 1)
        noise = np.random.default_rng(seed).normal(0, 2e-4, new.values.shape)
        assert transfer(fat_model, new.replace(values=new.values + noise), new)


def test_pairs_of_one_sample_are_left_out_together(fat_model):
    old = mixtures(8, seed=1, scans=4)
    quirks = np.random.default_rng(0).normal(0, 4e-3, (8, len(AXIS)))  # of each sample, simulated
    new = old.replace(values=old.values + np.repeat(quirks, 4, axis=0))
    names = [f"{name}_{row % 4 + 1}" for row, name in enumerate(old.samples)]
    found = transfer(fat_model, *(each.replace(samples=names, columns={}) for each in (old, new)))
    wanted = transfer(fat_model, old, new)
    assert found.adjustment.endswith("with 8 samples")
    assert found.targets[0].interval.margin == pytest.approx(wanted.targets[0].interval.margin, 0.1)
