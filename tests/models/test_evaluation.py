import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist

import edgenir
from edgenir.modelfile.manifest import Target
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.metrics import classification_metrics, rpd_class
from edgenir_devices.errors import InputError
from edgenir_models import Calibrator
from edgenir_models.evaluation import agreement, significance
from edgenir_models.evaluation.comparison import compare
from edgenir_models.evaluation.scores import over_folds
from edgenir_models.evaluation.splits import kennard_stone, make_split
from edgenir_models.evaluation.validation import validate, with_instrument
from edgenir_models.training import train
from tests.helpers import (
    codes,
    column,
    edgenir_cli,
    json_lines,
    mixtures,
    with_spoilt_scan,
    write_table,
)


def with_columns(spectra, **columns):
    added = {name: list(map(str, cells)) for name, cells in columns.items()}
    return spectra.replace(columns={**spectra.columns, **added})


SCANS = with_columns(
    mixtures(40, scans=2),
    level=np.repeat([0, 10, 20, 30], 20),
    day=np.arange(1, 81) // 21,
    part=["Train"] * 59 + ["TEST"] * 21,
)
PLS = {"method": "pls", "steps": "raw"}


@given(
    st.sampled_from(
        ["kfold:7", "nested", "kennard-stone:0.3", "within-level", "column:part", "batch:day"]
    ),
    st.integers(0, 99),
)
def test_no_split_puts_a_sample_on_both_sides(text, seed):
    data = Dataset.from_table(SCANS, ["level"])
    for fit_rows, held in make_split(text, data, seed).folds:
        assert len(held) and not set(data.groups[fit_rows]) & set(data.groups[held])


def test_kennard_stone_takes_the_farthest_first():
    rows = np.random.default_rng(0).normal(size=(600, 3))
    distances, chosen = cdist(rows, rows), kennard_stone(rows, 20)
    assert distances[chosen[0], chosen[1]] == distances.max()
    for count in range(2, 20):
        assert chosen[count] == distances[chosen[:count]].min(axis=0).argmax()


def test_within_level_tests_a_fifth_of_each_level():
    data = Dataset.from_table(SCANS, ["level"])
    ((_, held),) = make_split("within-level", data, 0).folds
    assert np.unique(data.references[held], return_counts=True)[1].tolist() == [4] * 4


def test_a_split_column_ships_the_model_that_it_tested(heard):
    trained = Calibrator(cv="column:part", **PLS).fit(SCANS, "fat").calibration_
    errors = trained.model.predict(SCANS[60:]).raw[:, 0] - column(SCANS, "fat")[60:]
    assert trained.model.targets[0].metrics["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert trained.model.manifest.origin["scans"] == 59 and "Left out 1 test scans" in heard[0]


@pytest.mark.parametrize(
    ("split", "cause"),
    [
        ("random", "The splits are"),
        ("kfold:1", "from 2 to"),
        ("kennard-stone:20", "between 0 and 1"),
        ("kennard-stone:0.99", "leaves 1 samples"),
        ("within-level", "No level of fat"),
        ("column:day", "must say train or test"),
        ("batch:farm", "No column is named 'farm'"),
    ],
)
def test_an_unusable_split_is_refused_with_its_cause(split, cause):
    with pytest.raises(InputError, match=cause):
        train(SCANS, "fat", split=split, **PLS)


def test_train_shows_every_figure(tmp_path):
    table = write_table(tmp_path / "d.csv", with_columns(SCANS, rich=column(SCANS, "fat") > 20))
    options = ["--target", "fat", "--target", "rich", "--method", "pls", "--steps", "raw"]
    shown = edgenir_cli("train", table, *options, "-o", tmp_path / "m.enir").stdout
    for word in (
        "MAE",
        "MAPE",
        "SEP",
        "slope",
        "RPD (any use)",
        "RER",
        "95 % from",
        "recall",
        "F1",
    ):
        assert word in shown


def test_identical_spectra_with_different_references_are_reported(heard, shared):
    data = Dataset.from_table(edgenir.read(shared / "data/mango-ftnir/data.csv"), ["ta"])
    assert data.samples == 121 and "of 186 scans have the very same spectrum" in heard[0]


def test_intervals_over_folds_are_students():
    values = [1.0, 1.4, 0.9, 1.2, 1.1]
    summary = over_folds([{"rmse": value, "r2": None} for value in values])
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert list(summary) == ["rmse"]
    assert (summary["rmse"]["low"], summary["rmse"]["high"]) == pytest.approx(expected)
    assert [rpd_class(rpd) for rpd in (2.9, 3.1, 8.2)] == ["poor", "screening", "any use"]


def test_intervals_over_folds_hold_no_impossible_value():
    summary = over_folds([dict.fromkeys(["r2", "rmse", "bias"], value) for value in (0.1, 0.9)])
    assert (summary["r2"]["high"], summary["rmse"]["low"]) == (1, 0)
    assert summary["r2"]["low"] < 0 and summary["bias"]["low"] < 0


def test_balanced_accuracy_is_not_averaged_over_folds_that_lack_a_class():
    by_fold = [
        classification_metrics(np.array(true), np.zeros(2, int), 2) for true in ([0, 0], [0, 1])
    ]
    assert list(over_folds(by_fold)) == ["accuracy"]


def test_two_neat_syrups_do_not_make_the_honey_model_useful(shared):
    honey = edgenir.read(shared / "data/honey-adulteration/data.csv", axis_unit="nm")
    options = {"steps": "crop:high=2500,snv", "limits": ["adulterant_pct<=50"]}
    model = train(honey, "adulterant_pct", method="pls", **options)
    assert model.targets[0].useless and model.targets[0].metrics["r2"] < 0.5
    assert model.targets[0].metrics["extremes"] == 2
    assert "pass" not in model.predict(honey).verdicts()


@pytest.mark.parametrize("learnable", [True, False])
def test_an_extreme_sample_is_discounted_only_if_the_rest_cannot_be_predicted(learnable):
    data = mixtures(40)
    values, fat = data.values.copy(), column(data, "fat")
    if not learnable:
        fat = np.random.default_rng(0).permutation(fat)
    for row, level in enumerate([300, 320]):
        values[row] += (level - fat[row]) / 100 * np.exp(-(((data.axis - 1210) / 45) ** 2))
        fat[row] = level
    data = with_columns(data.replace(values=values), fat=fat)
    (target,) = train(data, "fat", method="pls", steps="raw").targets
    assert (target.useless, target.metrics.get("extremes")) == (
        (False, None) if learnable else (True, 2)
    )
    (entry,) = compare(data, "fat", ["pls"], ["raw"]).entries
    assert entry.useless == target.useless
    errors = entry.tested.held_out.outputs[:, 0] - fat  # rows are ranked on the same samples
    assert entry.metrics["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_duncan_and_anova_on_a_textbook_example():
    # Tensile strength by share of cotton, from Montgomery's Design and Analysis of Experiments.
    strength = np.array(
        [
            [7, 7, 15, 11, 9],
            [12, 17, 12, 18, 18],
            [14, 18, 18, 19, 19],
            [19, 25, 22, 19, 23],
            [7, 10, 11, 15, 11],
        ],
        dtype=float,
    )
    assert significance.anova(strength).f == pytest.approx(14.76, abs=0.005)
    assert significance.duncan_groups(strength) == ["a", "b", "b", "c", "a"]


def test_paired_tests_see_a_steady_gain_and_no_other():
    base = np.linspace(1, 3, 10)
    errors = np.array([base, base + np.linspace(0.05, 0.1, 10), base])
    gain, same, _ = significance.paired_tests(errors)
    assert gain.paired_t_p == pytest.approx(stats.ttest_rel(*errors[:2]).pvalue)
    assert (gain.wilcoxon_p, gain.wilcoxon_q) == pytest.approx((2 / 2**10, 3 / 2**10))
    assert same[2:] == (1, 1, 1)


def test_compare_ranks_on_the_same_folds_and_doubts_the_best():
    options = {"y_randomisation": 3, "noise_stress": True, "learning_curve": True}
    found = compare(SCANS, "fat", ["knn", "pls"], ["raw"], split="kfold:6", **options)
    best, worst = found.entries
    assert (best.method, found.groups) == ("pls", ["a", "b"]) and found.pairs[0].wilcoxon_q < 0.05
    assert all(map(np.array_equal, best.tested.folds, worst.tested.folds))
    assert max(each["r2"] for each in found.y_randomisation["rounds"]) < 0.3
    assert found.noise_stress[0]["rmse"] == best.metrics["rmse"] < found.noise_stress[-1]["rmse"]
    assert [row["samples"] for row in found.learning_curve] == [8, 16, 25, 33]


@pytest.mark.parametrize("target", ["fat", "part"])
def test_compare_command_keeps_going_past_an_unsuitable_entry(tmp_path, target):
    rich = with_columns(SCANS, part=column(SCANS, "fat") > 20)
    options = ["--target", target, "--steps", "snv", "--steps", "absorbance", "--split", "kfold:3"]
    options += ["--noise-stress", "--report", tmp_path / "report.html"]
    arguments = ["compare", write_table(tmp_path / "d.csv", rich), *options]
    run = edgenir_cli(*arguments)
    assert run.exit_code == 0 and "Duncan" in run.stdout and "Left out pls" in run.stderr
    assert len(json_lines(edgenir_cli(*arguments, "--format", "json"))[0]["entries"]) == 2


def test_bias_slope_and_sep_limits_match_worked_values():
    reference = np.arange(2.0, 30, 3)
    predicted = np.array([2.9, 5.2, 8.8, 11.1, 14.9, 17.0, 20.6, 22.8, 26.5, 29.1])
    bias, slope, sep = agreement.number_tests(reference, predicted, np.arange(10), {"sep": 1})
    chance = stats.ttest_1samp(predicted - reference, 0).confidence_interval(0.995)
    assert (bias.value, bias.high) == pytest.approx((0.39, chance.high - 0.39))
    assert (slope.value - 1) / (slope.high - 1) == pytest.approx(1.2255 / 3.8325, abs=1e-4)
    assert slope.passed and sep.passed is None
    twenty = agreement.sep_test(np.arange(20.0), np.arange(20), {"sep": 1, "samples": 101})
    assert stats.f.sf(twenty.high**2, 9.5, 50) == pytest.approx(0.015)


@pytest.mark.parametrize(
    ("spoil", "failed"),
    [
        (lambda fat: fat, []),
        (lambda fat: fat + 1, ["bias"]),
        (lambda fat: fat + 0.1 * (fat - fat.mean()), ["slope", "SEP"]),
        (lambda fat: fat + np.resize([1, -1], 40), ["SEP"]),
    ],
)
def test_validate_names_the_fault(fat_model, spoil, failed):
    new = mixtures(40, seed=4)
    found = validate(fat_model, with_columns(new, fat=spoil(column(new, "fat"))))
    assert [test.name for test in found.scores[0].tests if not test.passed] == failed


def test_validate_lists_an_instrument_only_when_the_tests_pass(tmp_path):
    data, new = mixtures(80).replace(instruments=["Unit 1"] * 80), mixtures(40, seed=4)
    train(data, "fat", limits=["fat<=50"], **PLS).save(tmp_path / "m.enir")
    output = tmp_path / "both.enir"

    def run(spectra):
        table = write_table(tmp_path / "new.csv", spectra)
        options = ["--instrument", "Unit 2", "-o", output, "--no-report"]
        return edgenir_cli("validate", tmp_path / "m.enir", table, *options)

    half_garbage = new.replace(values=np.vstack([new.values[:25], new.values[25:, ::-1]]))
    for spectra in (with_columns(new, fat=column(new, "fat") + 1), new[:12], half_garbage):
        assert run(spectra).exit_code == 3 and not output.exists()
    assert run(new).exit_code == 0
    scan = new[0].replace(instruments=["Unit 2"])
    assert codes(edgenir.load(tmp_path / "m.enir").predict(scan)[0])
    assert edgenir.load(output).predict(scan)[0].verdict == "pass"


def test_validate_reads_classes_in_the_models_terms():
    def kinds(spectra):
        return with_columns(spectra, kind=np.where(column(spectra, "fat") > 20, "rich", "lean"))

    model, new = train(kinds(mixtures(80)), ["kind", "fat"], **PLS), kinds(mixtures(40, seed=4))
    only_kind = validate(model, new, ["KIND"])
    assert only_kind.passed
    with pytest.raises(InputError, match="fat was not tested"):
        with_instrument(only_kind, "Unit 2")
    rich = validate(model, new[column(new, "fat") > 24], ["kind"])
    assert rich.scores[0].metrics["confusion"][0] == [0, 0] and not rich.passed
    with pytest.raises(InputError, match="holds 'odd'"):
        validate(model, with_columns(new, kind=["odd"] * 40))


def test_one_spoilt_scan_does_not_wreck_a_good_model(heard):
    data = mixtures(60)
    spoilt = train(with_spoilt_scan(data, 0), "fat", **PLS)
    clean = train(data[1:], "fat", **PLS)
    assert len(heard) == 1 and "the checks refuse (S0-0)" in heard[0]
    assert spoilt.targets == clean.targets
    np.testing.assert_allclose(spoilt.predict(data).raw, clean.predict(data).raw)


def test_a_slip_in_one_reference_is_named_and_no_interval_hides_it(heard, fat_model):
    data = mixtures(60)
    slipped = with_columns(data, fat=column(data, "fat") + 30 * (np.arange(60) == 5))
    train(data, "fat", **PLS)
    assert not heard
    trained = train(slipped, "fat", **PLS).targets[0].metrics
    validated = validate(fat_model, slipped).scores[0].metrics
    assert len(heard) == 2 and all(
        "gross error in fat" in text and "S0-5" in text for text in heard
    )
    for metrics in (trained, validated):
        for name, spread in metrics["over_folds"].items():
            assert spread["low"] <= metrics[name] <= spread["high"]


def test_validation_fails_a_model_that_has_lost_a_rare_class():
    true, groups = np.repeat([0, 1], [388, 12]), np.arange(400)
    own = {**classification_metrics(true, true * (groups < 399) + (groups < 8), 2), "samples": 400}
    target = Target("kind", classes=("good", "bad"), metrics=own)
    tests = agreement.class_tests(true, true * (groups >= 395), groups, target)
    assert [test.name for test in tests if not test.passed] == ["recall of bad"]
    least = round(12 * tests[-1].low)
    below, at = (
        stats.fisher_exact([[right, 12 - right], [11, 1]], alternative="less").pvalue
        for right in (least - 1, least)
    )
    assert below < 0.03 / 2 <= at


def test_compare_says_when_its_tests_cannot_see_a_rare_class(heard):
    data = with_columns(SCANS, kind=["rare"] * 4 + ["usual"] * 76)
    compare(data, "kind", ["pls"], ["raw", "snv"])
    assert any("folds lack a class" in text for text in heard)


def test_labels_that_are_numbers_are_told_apart_and_ordered_by_value():
    data = with_columns(SCANS, grade=["1", "1.0", "10", "2"] * 20)
    model = train(data, "grade", classes=True, method="pls", steps="raw", limits=["grade=2.0"])
    assert model.targets[0].classes == ("1", "2", "10")
    assert model.targets[0].limit.classes == ("2",)


@pytest.mark.parametrize(("failing", "is_warned"), [(6, True), (19, False)])
def test_nothing_passes_when_few_samples_fail_the_limit(failing, is_warned):
    data = with_columns(SCANS, kind=np.repeat(["bad", "good"], [2 * failing, 80 - 2 * failing]))
    model = train(data, "kind", method="pls", steps="raw", limits=["kind=good"])
    assert (model.targets[0].interval[:3] == (1, "too-few-samples", failing)) == is_warned
    assert not is_warned or all(each.verdict != "pass" for each in model.predict(data))
