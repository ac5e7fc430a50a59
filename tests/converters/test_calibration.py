import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from edgenir.modelfile.manifest import Limit, Target
from edgenir_converters.building import metrics as own
from edgenir_converters.building.intervals import class_interval, regression_interval
from edgenir_converters.building.limits import parse_limits
from edgenir_converters.building.samples import group_kfold
from edgenir_devices.errors import InputError

TARGETS = {"fat": (), "grade": ("A", "B", "C")}


def test_figures_match_the_worked_example():
    reference = np.arange(2.0, 30, 3)
    predicted = np.array([2.9, 5.2, 8.8, 11.1, 14.9, 17.0, 20.6, 22.8, 26.5, 29.1])
    found = own.regression_metrics(reference, predicted)
    expected = {
        "bias": 0.39,
        "sep": 0.4012,
        "rmse": 0.545,
        "slope": 1.0179,
        "rpd": 22.64,
        "rer": 67.29,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=3e-4)
    assert found["r2"] == pytest.approx(metrics.r2_score(reference, predicted))


def test_class_figures_match_scikit_learn():
    reference, predicted = np.random.default_rng(0).integers(0, 3, (2, 50))
    found = own.classification_metrics(reference, predicted, 3)
    assert found["f1"] == pytest.approx(metrics.f1_score(reference, predicted, average=None))
    assert found["confusion"] == metrics.confusion_matrix(reference, predicted).tolist()
    assert not own.beats_chance(reference, predicted, np.arange(50))
    assert own.beats_chance(reference, reference, np.arange(50))


@pytest.mark.parametrize(("samples", "rank"), [(39, 38), (100, 96)])
def test_the_conformal_margin_is_the_error_of_the_right_rank(samples, rank):
    errors = -np.arange(1.0, samples + 1)
    assert regression_interval(errors, np.arange(samples))[:3] == (rank, "conformal", samples)
    repeated = regression_interval(np.repeat(errors, 5), np.repeat(np.arange(samples), 5))
    assert repeated[:3] == (rank, "conformal", samples)


def test_a_heavy_tail_among_19_errors_sets_the_margin():
    assert regression_interval(np.append(np.ones(18), 9), np.arange(19))[:2] == (9, "conformal")


def test_many_scans_of_few_samples_get_a_tolerance_interval():
    interval = regression_interval(np.full(180, 2.0), np.repeat(np.arange(18), 10))
    assert interval[:3] == (
        pytest.approx(2 * 1.96 * (18 / 9.390) ** 0.5, rel=1e-3),
        "tolerance",
        18,
    )


@given(st.lists(st.integers(0, 12), min_size=2), st.integers(2, 6), st.booleans())
def test_folds_hold_out_each_row_once_and_split_no_sample(groups, count, ordered):
    groups = np.array(groups)
    folds = group_kfold(groups, count, 0, groups * 1.0 if ordered else None)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(len(groups)))
    for fit, held in folds:
        assert len(held) and not set(groups[fit]) & set(groups[held])


@pytest.mark.parametrize(
    ("texts", "low", "high"),
    [
        (["fat<=20"], None, 20),
        (["FAT >= -1.5"], -1.5, None),
        (["5<=fat<=20"], 5, 20),
        (["20>=fat", "fat>=5"], 5, 20),
        (["fat<20"], None, np.nextafter(20, 0)),
    ],
)
def test_limits_on_numbers(texts, low, high):
    assert parse_limits(texts, TARGETS)["fat"][1:3] == (low, high)


def test_limits_on_classes():
    assert parse_limits(["grade=a|B"], TARGETS)["grade"].classes == ("A", "B")


@pytest.mark.parametrize(
    "text",
    [
        "fat",
        "oil<=2",
        "fat<=",
        "fat=20",
        "fat<=2,5",
        "fat<=nan",
        "9<=fat<=5",
        "grade<=2",
        "grade=D",
    ],
)
def test_a_limit_that_cannot_be_read_is_refused(text):
    with pytest.raises(InputError, match="Write it like"):
        parse_limits([text], TARGETS)


def test_a_rare_failing_class_is_passed_no_more_than_once_in_twenty():
    labels = np.repeat([0, 1], [961, 39])
    of_bad = np.concatenate([np.full(961, 0.001), np.linspace(0.01, 0.39, 39)])
    outputs, groups = np.column_stack([1 - of_bad, of_bad]), np.arange(1000)
    target = Target("kind", classes=("good", "bad"))
    assert class_interval(target, labels, outputs, groups).margin == pytest.approx(0.001)
    limited = target._replace(limit=Limit("kind = good", classes=("good",)))
    # Rank 38 of the 39 bad samples: 95 % of 40.
    assert class_interval(limited, labels, outputs, groups).margin == pytest.approx(0.98)
