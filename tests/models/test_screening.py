import csv
import io
import re

import numpy as np
import pytest
from scipy import stats

import edgenir
from edgenir import Spectra
from edgenir.inference.decision import half_width
from edgenir.operators import run
from edgenir_converters.building.detection import alarm_rates, detection_limits
from edgenir_converters.building.simca import acceptance_limit, degrees_of_freedom, fit_simca
from edgenir_converters.preprocessing import parse_steps
from edgenir_devices.errors import InputError
from edgenir_models import Calibrator, update
from edgenir_models.evaluation.validation import validate
from edgenir_models.training import train
from tests.helpers import AXIS, codes, edgenir_cli, json_lines, mixtures, write_table


def band(centre):
    return np.exp(-(((AXIS - centre) / 20) ** 2))


def spiked(levels, seed, centre=1100):
    """Simulated lots of one product, with `levels` per cent of an adulterant with one band."""
    levels, random = np.asarray(levels, dtype=float), np.random.default_rng(seed)
    values = 0.9 * mixtures(1).values + 0.1 * mixtures(len(levels), seed).values
    values += random.normal(0, 4e-4, values.shape)
    values += (levels + random.normal(0, 0.2, len(levels)))[:, None] * 0.002 * band(centre)
    columns = {"sample_id": [f"{seed}-{row}" for row in range(len(levels))]}
    columns["adulterant"] = [f"{level:g}" for level in levels]
    return Spectra(AXIS, values, samples=columns["sample_id"], columns=columns)


CALIBRATION = spiked([0] * 200 + [1, 2, 4, 6, 10] * 60, seed=1)


@pytest.fixture(scope="module")
def joint():
    options = {"steps": "raw", "limits": ["adulterant<=2"], "authentic": "adulterant=0.0"}
    return train(CALIBRATION, "adulterant", method="pls", **options)


def test_simca_formulas():
    assert acceptance_limit(3, 7) == pytest.approx(18.307, abs=1e-3)
    assert degrees_of_freedom(0.3 * stats.chi2.rvs(7, size=20_000, random_state=0)) == 7


def test_a_screen_accepts_authentic_lots_and_fails_an_unknown_adulterant():
    model = train(spiked([0] * 80, seed=2), [], method="simca")
    assert 0.9 <= np.mean(model.predict(spiked([0] * 1000, seed=3)).verdicts() == "pass") <= 0.99
    for result in model.predict(spiked([10, 30], seed=4, centre=1330)):
        assert (result.status, result.verdict, codes(result)) == ("ok", "fail", ["atypical"])
        assert result.predictions["authenticity"].value == "atypical"
        low, high = map(int, re.search(r"(\d+)-(\d+) nm", result.reasons[0].text).groups())
        assert 1270 < low < 1330 < high < 1390


def test_a_screen_refuses_garbage_and_does_not_fail_it(joint):
    good = CALIBRATION.values[0]
    noise = np.random.default_rng(0).normal(good.mean(), good.std(), len(good))
    garbage = Spectra(AXIS, [noise, good[::-1], 10**-good, 0 * good])
    for model in (joint, train(CALIBRATION, "adulterant", method="simca", authentic="0")):
        assert "ok" not in model.predict(garbage).statuses
        assert set(model.predict(garbage).verdicts()) == {"inconclusive"}


def test_a_screen_fails_what_the_regression_beside_it_cannot_measure(joint):
    unknown = spiked([20, 20], seed=5, centre=1330)
    for results in (joint.predict(unknown), joint.predict(unknown, groups=["lot", "lot"])):
        result = results[0]
        assert (result.status, result.verdict, results.verdicts()[0]) == ("ok", "fail", "fail")
        level = result.predictions["adulterant"]
        assert (level.value, level.detected, level.verdict) == (None, None, "inconclusive")


def test_detection_limits_on_simulated_errors():
    random = np.random.default_rng(0)
    reference = np.repeat([0, 1, 2, 3, 8.0], 4000)
    predicted = 0.5 + 0.8 * reference + random.normal(0, np.where(reference, 0.4, 0.2))
    found = detection_limits(reference, predicted, np.arange(len(reference)))
    assert found.decision_limit == pytest.approx(0.5 + 1.645 * 0.2, rel=0.02)
    assert found.detection_limit == pytest.approx(1.645 * (0.2 + 0.4) / 0.8, rel=0.03)


def test_many_scans_of_nine_blanks_give_no_limits():
    reference, groups = np.repeat([0] * 9 + [1, 2, 3.0], 20), np.repeat(np.arange(12), 20)
    assert detection_limits(reference, reference + 0.1, groups) is None


def test_thirty_of_thirty_shows_only_ninety_per_cent():
    rates = alarm_rates(np.ones(30, dtype=bool), np.ones(30), np.arange(30))
    assert rates["caught"]["at_least"] == pytest.approx(0.905, abs=5e-4)


def test_limits_give_their_error_rates_on_new_mixtures(joint):
    def share_detected(level):
        results = joint.predict(spiked([level] * 600, seed=6))
        found = [result.predictions["adulterant"] for result in results]
        assert all(each.value is None or each.low >= 0 for each in found)
        return np.mean([each.detected for each in found if each.detected is not None])

    assert share_detected(0) == pytest.approx(0.05, abs=0.04)
    assert share_detected(joint.targets[0].detection.detection_limit) == pytest.approx(
        0.95, abs=0.04
    )


def test_not_detected_in_every_format(joint, tmp_path):
    joint.save(tmp_path / "joint.enir")
    command = [
        "predict",
        tmp_path / "joint.enir",
        write_table(tmp_path / "s.csv", spiked([0, 6], 7)),
    ]
    blank, adulterated = (
        r["predictions"] for r in json_lines(edgenir_cli(*command, "--format", "json"))
    )
    assert (blank["adulterant"]["value"], blank["adulterant"]["detected"]) == (None, False)
    assert blank["adulterant"]["detection_limit"] > 0 and adulterated["adulterant"]["detected"]
    row = next(csv.DictReader(io.StringIO(edgenir_cli(*command, "--format", "csv").stdout)))
    assert (row["adulterant"], row["adulterant_detected"]) == ("", "false")
    shown = edgenir_cli(*command).stdout
    assert "not detected" in shown and "pure" not in shown
    assert "authentic samples were accepted" in edgenir_cli("info", command[1]).stdout


def test_one_blank_states_no_limit_and_no_negative_level(shared):
    spectra = edgenir.read(shared / "data/milk-coconut-powder/data.csv")
    name = "milk_powder_pct"
    model = train(spectra, name, method="pls", steps="snv", adulterants=[name])
    found = [result.predictions[name] for result in model.predict(spectra) if result.status == "ok"]
    assert model.targets[0].detection is None
    assert min(each.raw for each in found) < 0 == min(each.value for each in found)


def test_a_mixed_table_must_say_what_is_authentic():
    with pytest.raises(InputError, match="--authentic"):
        train(CALIBRATION, "adulterant", method="simca")


def test_a_few_odd_calibration_samples_do_not_let_garbage_in(shared):
    spectra = edgenir.read(shared / "data/honey-adulteration/data.csv", axis_unit="nm")
    model = train(spectra, "adulterant_pct", method="pls", steps="raw")
    assert "ok" not in model.predict(spectra.replace(values=10**-spectra.values)).statuses


def test_validation_counts_a_level_that_was_withheld_as_refused(joint):
    known, unknown = spiked([2, 4, 6] * 10, seed=8), spiked([20] * 10, seed=9, centre=1330)
    levels = {"adulterant": [*known.columns["adulterant"], *["0"] * 10]}
    (score,) = validate(
        joint, Spectra(AXIS, np.vstack([known.values, unknown.values]), columns=levels)
    ).scores
    assert score.metrics["refused"] >= 10 and score.metrics["rmse"] < 0.5


def test_a_sample_of_unknown_standing_is_not_counted_as_adulterated():
    lots = spiked([0] * 24 + [10] * 6, seed=2)
    kinds = ["none"] * 20 + ["NA", "n/a", "-", ""] + ["sugar"] * 6
    model = train(lots.replace(columns={"added": kinds}), "added", method="simca", authentic="none")
    metrics = model.targets[0].metrics
    assert (metrics["accepted"]["samples"], metrics["caught"]["samples"]) == (20, 6)


def test_large_honest_variation_does_not_hide_a_small_adulterant():
    def lots(level, seed, count):
        spectra = spiked([level] * count, seed, centre=1330)
        swings = np.random.default_rng(seed).normal(0, 0.05, (count, 1))
        return spectra.replace(values=spectra.values + swings * band(1550))

    model = train(lots(0, 1, 40), [], method="simca")
    assert np.mean(model.predict(lots(0, 2, 300)).verdicts() == "pass") > 0.88
    assert np.mean(model.predict(lots(3, 3, 300)).verdicts() == "fail") > 0.95


def test_eight_samples_give_about_five_per_cent_of_false_alarms():
    new, steps = spiked([0] * 300, seed=99).values, parse_steps("raw")
    screens = [fit_simca(spiked([0] * 8, seed), np.arange(8), steps) for seed in range(60)]
    assert np.mean([run(screen, new)[:, 0] > 1 for screen in screens]) == pytest.approx(
        0.05, abs=0.025
    )


@pytest.mark.parametrize("method", ["simca", "pls"])
def test_one_spoilt_authentic_scan_does_not_blind_the_screen(heard, method):
    lots = spiked([0] * 30 + [5] * 10, seed=2)
    values = lots.values.copy()
    values[7, 40] += 0.5
    options = {"method": method, "authentic": "adulterant=0"}
    metrics = train(lots.replace(values=values), "adulterant", **options).targets[-1].metrics
    assert metrics["caught"]["right"] == 10 and metrics["accepted"]["right"] < 30
    assert any("left out 1 of 30" in text and "2-7" in text for text in heard)


@pytest.mark.parametrize("target", ["adulterant", "added"])
def test_a_screen_does_not_pass_what_the_model_beside_it_finds(target):
    data = spiked([0] * 60 + [0.5, 1, 2, 4] * 20, seed=1)
    data = data.replace(columns={**data.columns, "added": ["no"] * 60 + ["yes"] * 80})
    options = {"method": "pls", "steps": "raw", "authentic": "added=no"}
    model = train(data, target, **options)
    results = model.predict(spiked([0] * 100 + [0.5] * 100, seed=2))
    found = [
        result
        for result in results
        if result.predictions["authenticity"].value == "typical"
        and (result.predictions[target].detected or result.predictions[target].value == "yes")
    ]
    assert len(found) > 5
    assert "pass" not in [result.verdict for result in found]
    assert np.mean(results.verdicts()[:100] == "pass") > 0.5
    again = Calibrator.like(model).fit(data).model_
    assert again.targets[0].limit == model.targets[0].limit


def test_the_limit_of_not_detected_follows_a_correction():
    options = {"method": "pls", "steps": "raw", "authentic": "adulterant=0"}
    model = train(spiked([0] * 60 + [0.5, 1, 2, 4] * 20, seed=1), "adulterant", **options)
    (old, _), (new, _) = model.targets, update(model, spiked([2, 4], seed=2)).targets
    assert new.interval.margin > old.interval.margin
    highest = new.detection.decision_limit
    assert new.limit.high == pytest.approx(highest + half_width(new.interval, highest, 1))
