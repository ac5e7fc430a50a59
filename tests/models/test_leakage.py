"""Training that cannot flatter itself. All spectra but Tecator's are simulated."""

import numpy as np
import pytest
from scipy import stats

import edgenir
from edgenir import Spectra
from edgenir_converters.building.batches import batch_folds, batch_hold_out
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.detection import detection_limits
from edgenir_converters.building.intervals import regression_interval
from edgenir_converters.building.repeats import find_repeats
from edgenir_devices.errors import InputError
from edgenir_models import Calibrator
from edgenir_models.evaluation.comparison import compare
from edgenir_models.evaluation.validation import validate
from edgenir_models.training import train
from tests.helpers import AXIS, column, mixtures

PLS = {"method": "pls", "steps": "raw"}
SAMPLE = np.repeat(np.arange(20), 4)
SHUFFLED = np.random.default_rng(0).permutation(80)


def table(values, names=None, **columns):
    return Spectra(AXIS, values, "nm", "absorbance", samples=names, columns=columns)


def same_samples(groups, truth):
    return np.array_equal(groups[:, None] == groups, truth[:, None] == truth)


@pytest.mark.parametrize("rows", [np.arange(80), SHUFFLED])
@pytest.mark.parametrize("kind", ["measured", "rounded", "class"])
def test_unnamed_repeats_are_found_from_values_and_spectra(kind, rows, heard):
    y = np.random.default_rng(1).uniform(8, 12, 20)
    y = {"measured": y.round(3), "rounded": y.round(), "class": np.where(y > 10, "a", "b")}[kind]
    data = Dataset.from_table(table(mixtures(20, scans=4).values, y=y[SAMPLE])[rows], ["y"])
    assert len(set(zip(SAMPLE[rows], data.groups, strict=True))) == 20  # no sample is parted
    assert data.samples >= 19  # two of them are nearly equal
    assert f"80 scans for {data.samples} samples" in heard[0]


@pytest.mark.parametrize("form", ["A{0}_{1}", "{0}-rep{1}", "lot {0} ({1})", "{0}.{1}", "P{0}"])
@pytest.mark.parametrize("as_names", [True, False])
def test_labels_show_repeats_whose_spectra_do_not(form, as_names):
    labels = [form.format(sample, row % 4 + 1) for row, sample in enumerate(SAMPLE)]
    named = {"names": labels} if as_names else {"Probe": labels}
    scans = table(mixtures(80).values, y=np.where(SAMPLE % 2, "a", "b"), **named)[SHUFFLED]
    assert same_samples(Dataset.from_table(scans, ["y"]).groups, SAMPLE[SHUFFLED])


def test_a_measurements_decimals_are_not_the_numbers_of_scans():
    meat = edgenir.load_tecator("train")
    grade = np.digitize(column(meat, "fat"), [10, 25])
    found = find_repeats(grade[:, None], {"protein": meat.columns["protein"]}, meat.values, False)
    assert len(set(found.groups)) >= len(np.unique(meat.values, axis=0))


@pytest.mark.parametrize("each", [3, 10])
def test_distinct_samples_at_one_prepared_level_stay_distinct(each):
    level = np.repeat([0, 0.5, 1, 2, 5, 10, 20, 50], each)
    band = np.exp(-(((AXIS - 1300) / 30) ** 2))
    names = [f"level {value}_{row % each}" for row, value in enumerate(level)]
    scans = table(mixtures(len(level)).values + level[:, None] / 100 * band, names, y=level)
    assert Dataset.from_table(scans, ["y"]).samples == len(level)


@pytest.mark.parametrize("decimals", [0, 1, 3])
def test_the_value_that_a_class_comes_from_names_no_samples(decimals):
    fat = column(scans := mixtures(80), "fat").round(decimals)
    scans = table(scans.values, kind=np.where(fat >= 20, "rich", "lean"), fat=fat)
    assert Dataset.from_table(scans, ["kind"]).samples == 80


def test_a_given_group_is_taken_at_its_word():
    scans = mixtures(20, scans=4)
    scans = table(scans.values, y=scans.columns["fat"], cup=np.arange(80))
    assert Dataset.from_table(scans, ["y"], group="cup").samples == 80


def test_summary_rows_are_left_out_and_an_origin_named_sd_is_not(heard):
    X, y = mixtures(12).values, np.arange(12.0)
    X = np.vstack([X[:3], X[:3].mean(0), X[3:], X.mean(0), X.std(0, ddof=1), X.max(0)]).round(4)
    names = [*"abc", "abc avg", *"defghijkl", "Mean", "SD", "Max"]
    scans = table(X, names, y=[*y[:3], 1, *y[3:], 5.5, 3.6, 11], state=["SD"] + ["ND"] * 15)
    assert Dataset.from_table(scans, ["y"]).table.samples == list("abcdefghijkl")
    assert "Left out 4 of 16" in heard[0]


def test_folds_of_one_or_two_samples_give_no_mean_r2():
    metrics = train(mixtures(19, scans=3), "fat", **PLS).targets[0].metrics
    assert "rmse" in metrics["over_folds"] and "r2" not in metrics["over_folds"]


@pytest.mark.parametrize("decimals", [3, 4, 12])
def test_validate_knows_the_training_scans_after_saving(decimals, tmp_path, heard):
    old, new = edgenir.load_tecator("train"), edgenir.load_tecator("test")
    train(old, "fat", **PLS).save(tmp_path / "m.enir")
    model = edgenir.load(tmp_path / "m.enir")
    with pytest.raises(InputError, match="also in the training data"):
        validate(model, old.replace(values=old.values.round(decimals), samples=None))
    metrics = validate(model, new.replace(values=new.values.round(decimals))).scores[0].metrics
    assert metrics["scans"] + metrics["refused"] == len(new) - 7
    assert any("Left 7 of 43" in notice for notice in heard)


def test_ten_blanks_give_five_percent_false_alarms():
    random, reference = np.random.default_rng(0), np.repeat([0.0, 20], 10)
    limits = [
        detection_limits(reference, reference + random.normal(size=20), np.arange(20))
        for _ in range(600)
    ]
    alarms = stats.norm.sf([each.decision_limit for each in limits])
    assert alarms.mean() == pytest.approx(0.05, abs=0.008)


def test_six_errors_seldom_give_an_interval_that_holds_under_95_percent():
    errors = np.random.default_rng(0).normal(size=(400, 6))
    margins = np.array([regression_interval(each, np.arange(6)).margin for each in errors])
    assert np.mean(margins < 1.96) == pytest.approx(0.05, abs=0.03)


@pytest.mark.parametrize("limit", ["fat<=200", "fat<=0.2", "fat>=100", "0.1<=fat<=0.3"])
def test_a_limit_far_outside_the_range_is_refused(limit):
    with pytest.raises(InputError, match="far outside"):
        train(mixtures(30), "fat", limits=[limit], **PLS)


def test_a_limit_under_the_detection_limit_is_refused():
    level = np.random.default_rng(0).uniform(0, 10, 60) * (np.arange(60) % 2)
    band = np.exp(-(((AXIS - 1300) / 30) ** 2))
    scans = table(mixtures(60).values + level[:, None] / 1000 * band, adulterant=level)
    lowest = train(scans, "adulterant", **PLS).targets[0].detection.detection_limit
    assert train(scans, "adulterant", limits=[f"adulterant<={1.1 * lowest}"], **PLS)
    with pytest.raises(InputError, match="under the model's detection limit"):
        train(scans, "adulterant", limits=[f"adulterant<={0.9 * lowest}"], **PLS)


def drifting(header="week", cells=str):
    """Each of six batches has a band of its own, and a bias in its reference values."""
    scans, batch = mixtures(90), np.repeat(np.arange(6), 15)
    marks = 0.02 * np.exp(-(((AXIS - 950 - 130 * batch[:, None]) / 10) ** 2))
    fat = column(scans, "fat") + np.array([2, -2, 1, -1, 3, -3])[batch]
    return table(scans.values + marks, fat=fat, **{header: list(map(cells, batch))})


@pytest.mark.parametrize(
    ("header", "cells"),
    [("Batch No.", str), ("Woche", str), ("scan_date", lambda day: f"2026-03-0{day + 1} 10:00")],
)
def test_a_batch_column_is_validated_across_unless_a_split_is_given(header, cells, heard):
    scans = drifting(header, cells)
    across, mixed, asked = (
        Calibrator(cv=cv, **PLS).fit(scans, "fat") for cv in (None, "kfold", f"batch:{header}")
    )
    assert across.metrics_["protocol"] == f"validation across {header}"
    assert across.metrics_["rmse"] == pytest.approx(asked.metrics_["rmse"])
    assert across.metrics_["rmse"] > 3 * mixed.metrics_["rmse"]
    assert across.predict(scans) == pytest.approx(mixed.predict(scans), abs=0.5)
    assert sum("Validating across" in notice for notice in heard) == 1


def test_auto_and_compare_go_across_batches_too():
    model = train(drifting(), "fat", candidates=2)
    assert "across week" in model.targets[0].metrics["protocol"]
    assert model.manifest.origin["scans"] == 90
    assert "across week" in compare(drifting(), "fat", ["pls"], ["raw"]).protocol


@pytest.mark.parametrize(
    ("column", "target", "why"),
    [
        ({"storage days": SAMPLE // 4}, "fat", None),
        ({"lot": SAMPLE}, "fat", None),
        ({"season": SAMPLE > 17}, "fat", "too few samples"),
        ({"instrument": np.arange(80) % 4}, "fat", "same samples"),
        ({"day": SAMPLE // 10}, "kind", "share one value"),
        ({"day": SAMPLE // 10}, "level", "goes with the level"),
    ],
)
def test_some_columns_cannot_be_validated_across(column, target, why, heard):
    scans = mixtures(20, scans=4)
    added = {"kind": np.where(SAMPLE < 10, "a", "b"), "level": SAMPLE + 50 * (SAMPLE > 9)}
    scans = scans.replace(columns={**scans.columns, **added, **column})
    assert Dataset.from_table(scans, [target]).with_batches().batches is None
    assert why in heard[0] if why else not heard


@pytest.mark.parametrize("seed", range(20))
def test_no_fold_shares_a_batch_or_a_sample(seed):
    random = np.random.default_rng(seed)
    groups = random.integers(0, random.choice([60, 1000]), 300)
    batches = random.integers(0, random.integers(3, 30), 300)
    for fit, held in [*batch_folds(groups, batches), batch_hold_out(groups, batches)]:
        assert len(fit) and len(held)
        assert not {*groups[fit]} & {*groups[held]} and not {*batches[fit]} & {*batches[held]}


@pytest.mark.parametrize("scans", [1, 3])
def test_noisy_shuffled_repeats_are_found_by_how_often_their_values_recur(scans):
    random = np.random.default_rng(0)
    values = np.repeat(random.normal(12, 1, 600 // scans).round(1), scans)
    found = find_repeats(random.permutation(values)[:, None], {}, random.random((600, 30)), True)
    assert (found and found.groups.max() + 1) == (len(set(values)) if scans > 1 else None)


def test_two_dozen_errors_seldom_give_an_interval_that_holds_under_95_percent():
    errors = np.random.default_rng(0).normal(size=(400, 24))
    margins = np.array([regression_interval(each, np.arange(24)).margin for each in errors])
    assert np.mean(margins < 1.96) < 0.07  # the largest error alone is that small 3 times in 10


def test_a_column_of_two_classes_with_blanks_does_not_name_samples():
    lots = mixtures(90)
    kinds = np.repeat(["pure", "diluted", "suspect"], 30)
    values = lots.values + (kinds == "diluted")[:, None] * np.sin(AXIS / 20)
    verdicts = np.repeat(["authentic", "other", ""], 30)
    scans = table(values, lots.samples, kind=kinds, authenticity=verdicts)
    assert Dataset.from_table(scans, ["kind"]).samples == 90


@pytest.mark.parametrize("laboratory_error", [0, 0.05])
@pytest.mark.parametrize("scans_of_a_cup", [1, 2])
def test_cups_of_one_sample_are_held_out_together(laboratory_error, scans_of_a_cup):
    random, cup = np.random.default_rng(1), np.arange(80) // scans_of_a_cup
    y = random.uniform(8, 12, 20)[SAMPLE] + random.normal(0, laboratory_error, 80)[cup]
    names = [f"A{sample}_{each % 4}" for sample, each in zip(SAMPLE, cup, strict=True)]
    scans = table(mixtures(20, scans=4).values, names, y=y.round(2))[SHUFFLED]
    assert same_samples(Dataset.from_table(scans, ["y"]).groups, SAMPLE[SHUFFLED])
    unrelated = table(
        mixtures(80).values, [f"A{row // 4}_{row % 4}" for row in range(80)], y=SHUFFLED
    )
    assert Dataset.from_table(unrelated, ["y"]).samples == 80


def test_repeats_do_not_make_five_samples_enough():
    y = np.repeat([9.52, 10.61, 11.38, 12.95, 14.27], 5)
    with pytest.raises(InputError, match="5 physical samples"):
        train(table(mixtures(5, scans=5).values, y=y), "y", **PLS)
