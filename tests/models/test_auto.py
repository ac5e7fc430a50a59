import time
from dataclasses import replace

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.preprocessing import KernelCenterer

import edgenir
from edgenir.operators import Dense, Kernel
from edgenir_converters.building.dataset import Dataset
from edgenir_models.methods import plans, search
from edgenir_models.methods.auto import method, ridge
from edgenir_models.methods.auto.glsw import glsw
from edgenir_models.methods.auto.relevance import (
    SHARP,
    band_weights,
    gradient_metric,
    score_weights,
)
from edgenir_models.methods.auto.stacking import stack
from edgenir_models.methods.base import Settings
from edgenir_models.methods.examples import Examples
from edgenir_models.training import train
from tests.helpers import column, edgenir_cli, json_lines, mixtures, write_table

RANDOM = np.random.default_rng(0)
FEATURES = RANDOM.normal(size=(30, 8))
GROUPS = RANDOM.permutation([*range(12), *range(10), *range(8)])
EXAMPLES = Examples(FEATURES, FEATURES[:, :2] ** 2 + FEATURES[:, 2:4], GROUPS, False, 0)


def test_closed_form_errors_are_those_of_refitting_without_each_sample(monkeypatch):
    monkeypatch.setattr(ridge, "_PENALTIES", np.array([0.01]))
    found = ridge.ridge(FEATURES, EXAMPLES)
    peer = Ridge(0.01 * np.sum((FEATURES - FEATURES.mean(axis=0)) ** 2))
    expected = peer.fit(FEATURES, EXAMPLES.y).predict(FEATURES)
    np.testing.assert_allclose(found.dense(FEATURES), expected)
    for sample in range(12):
        own = sample == GROUPS
        peer.fit(FEATURES[~own], EXAMPLES.y[~own])
        np.testing.assert_allclose(found.held_out[own], peer.predict(FEATURES[own]))


def test_kernel_ridge_matches_scikit_learn(monkeypatch):
    monkeypatch.setattr(ridge, "_PENALTIES", np.array([0.01]))
    kernel, new = Kernel("rbf", FEATURES, 0.1), FEATURES[:5] + 0.3
    centre, mean = KernelCenterer().fit(kernel(FEATURES)), EXAMPLES.y.mean(axis=0)
    gram = centre.transform(kernel(FEATURES))
    peer = KernelRidge(0.01 * gram.trace(), kernel="precomputed").fit(gram, EXAMPLES.y - mean)
    found = ridge.kernel_ridge(kernel, FEATURES, EXAMPLES).dense(kernel(new))
    np.testing.assert_allclose(found, peer.predict(centre.transform(kernel(new))) + mean)


def test_relevance_finds_what_was_planted():
    features = np.random.default_rng(1).normal(size=(80, 60))
    examples = Examples(features, features[:, 40:43].sum(axis=1)[:, None], np.arange(80), False, 0)
    assert 40 <= band_weights(examples).argmax() <= 42
    sharp = band_weights(examples, SHARP)
    assert sharp[40:43].min() > 0.5
    assert np.median(sharp) < 0.01
    curved = examples._replace(y=np.sin(2 * features[:, 3:4]))
    weights = score_weights(features[:, :6] / 6**0.5, curved, freedom=1.5)
    assert weights[3] > 5 * np.delete(weights, 3).max()


def test_stacking_blends_the_good_and_drops_the_bad():
    errors = np.random.default_rng(2).normal(size=(400, 6)) * [1, 1, 1, 1.2, 9, 9]
    weights = stack(np.array([errors, errors]), 400, max_count=3)
    np.testing.assert_allclose(weights, [1 / 3] * 3 + [0] * 3, atol=0.07)


def test_a_few_members_answer_like_the_whole_blend():
    random = np.random.default_rng(6)
    kinds = np.repeat(np.arange(3), 10)  # three kinds of candidate, each with its own errors
    errors = random.normal(size=(200, 3))[:, kinds] + 0.05 * random.normal(size=(200, 30))
    whole, few = (stack(np.array([errors, errors]), 200, count) for count in (30, 3))
    assert np.count_nonzero(whole) == 30
    assert sorted(kinds[few > 0]) == [0, 1, 2]
    np.testing.assert_allclose(np.bincount(kinds, few), np.bincount(kinds, whole), atol=0.02)


def test_identical_candidates_can_be_blended():
    errors = np.tile(np.random.default_rng(7).normal(size=(30, 1)), 20)
    weights = stack(np.array([errors, errors]), 30, max_count=4)
    assert weights.sum() == pytest.approx(1) and np.count_nonzero(weights) <= 4


@pytest.mark.parametrize(("samples", "low", "high"), [(2000, 1.21, 1.29), (6, 1.02, 1.2)])
def test_a_blend_that_is_pulled_to_the_mean_is_stretched_as_far_as_is_clear(samples, low, high):
    truth, noise = np.random.default_rng(8).normal(size=(2, samples, 1))
    line = search._stretch(10 + 0.8 * truth, 10 + truth + 0.4 * noise, samples)
    assert low < line.matrix.item() < high


def test_the_metric_stretches_the_direction_in_which_the_target_changes():
    scores, direction = np.random.default_rng(3).normal(size=(120, 6)) / 6**0.5, np.ones(6) / 6**0.5
    y = (scores @ direction)[:, None] ** 2
    metric = gradient_metric(scores, Examples(scores, y, np.arange(120), False, 0))
    directions, stretches, _ = np.linalg.svd(metric)
    assert abs(directions[:, 0] @ direction) > 0.99 and stretches[0] > 5 * stretches[1]


def test_glsw_damps_a_disturbance_and_leaves_the_rest():
    drift, other = np.linalg.qr(np.random.default_rng(4).normal(size=(20, 2)))[0].T
    damp = glsw(np.outer(np.linspace(-1, 1, 200), drift))
    np.testing.assert_allclose(damp(drift[None])[0], 0.03 * drift, rtol=0.001)
    np.testing.assert_allclose(damp(other[None])[0], other)


@pytest.mark.parametrize(("fragile_error", "low", "high"), [(0.9, 0, 0.25), (0.2, 0.9, 1)])
def test_a_fragile_member_must_earn_its_weight(fragile_error, low, high):
    shared, own, moved = np.random.default_rng(5).normal(size=(3, 2000))
    errors = np.column_stack([shared, fragile_error * (shared + 0.1 * own)])
    disturbed = errors + np.outer(moved, [0.1, 20])
    assert low <= stack(np.array([errors, disturbed]), 2000, max_count=2)[1] <= high


def in_batches(count, samples=40):
    data = Dataset.from_table(mixtures(samples), ["fat"])
    return replace(data, batches=np.arange(samples) * count // samples, batch_column="week")


@pytest.mark.parametrize("data", [Dataset.from_table(mixtures(30), ["fat"]), in_batches(4)])
def test_the_choice_scored_on_a_fold_never_met_that_fold(data):
    _, held = plans.nested_plan(data, 0).folds[2]
    spoiled = data.references.copy()
    spoiled[held] += 50
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(method, "nested_plan", lambda *_: plans.nested_plan(data, 0))
        one, other = (
            method.fit(replace(data, references=references), Settings(candidates=6)).held_out
            for references in (data.references, spoiled)
        )
    np.testing.assert_array_equal(one.outputs[held], other.outputs[held])
    assert not np.array_equal(one.outputs, other.outputs)


@pytest.mark.parametrize("make", [plans.nested_plan, plans.single_fit_plan])
def test_no_fit_meets_a_batch_that_it_answers(make):
    data = in_batches(7, samples=140)
    plan = make(data, 0)
    assert "across week" in plan.protocol
    for left_out in plan.left_out:
        fit, held = plan.fit_rows(left_out), plan.held_rows(left_out)
        assert not set(data.batches[fit]) & set(data.batches[held])


def test_two_batches_are_too_few_to_nest_and_are_left_to_the_caller():
    assert plans.nested_plan(in_batches(2), 0).protocol is None


def test_a_split_spares_the_nested_fits_and_gives_the_same_model():
    data = mixtures(30)
    alone, split = (train(data, "fat", candidates=3, split=each) for each in (None, "kfold:2"))
    np.testing.assert_array_equal(alone.predict(data).raw, split.predict(data).raw)
    assert "2-fold" in split.targets[0].metrics["protocol"]


def test_the_budget_cuts_the_order_and_the_count_reproduces_the_model(tmp_path, monkeypatch):
    table, path = write_table(tmp_path / "data.csv", mixtures(30)), tmp_path / "m.enir"
    ticks = iter(range(1, 10**6))
    with monkeypatch.context() as patched:
        patched.setattr(time, "monotonic", lambda: float(next(ticks)))
        options = ["train", table, "--target", "fat", "-o", path, "--format", "json"]
        (card,) = json_lines(edgenir_cli(*options, "--budget", 20))
    origin = card["origin"]
    assert origin["method"] == "auto" and 1 < origin["candidates"] < 12
    (again,) = json_lines(edgenir_cli(*options, "--candidates", origin["candidates"]))
    assert (again["targets"], again["origin"]["members"]) == (card["targets"], origin["members"])


def test_a_curved_response_beats_pls_with_honest_intervals():
    def curved(spectra):
        bent = column(spectra, "fat") * column(spectra, "water") / 20
        return spectra.replace(columns={"y": list(map(str, bent))})

    data, new = curved(mixtures(120)), curved(mixtures(1000, seed=1))
    model = train(data, "y", candidates=4)
    errors = model.predict(new).raw[:, 0] - column(new, "y")
    rmse, (target,) = np.sqrt(np.mean(errors**2)), model.targets
    assert rmse < 0.5 * train(data, "y", method="pls", steps="raw").targets[0].metrics["rmse"]
    assert target.metrics["rmse"] == pytest.approx(rmse, rel=0.25)
    assert 0.92 <= np.mean(np.abs(errors) <= target.interval.margin) <= 0.99


def test_a_member_ends_in_one_product_so_that_the_device_can_fuse_it():
    for head in train(mixtures(40), "fat", candidates=4).manifest.heads:
        assert isinstance(head.chain[-1], Dense)
        assert not any(isinstance(step, Dense) for step in head.chain[-2:-1])


def test_members_are_dropped_to_keep_the_size(monkeypatch):
    data = mixtures(40)
    whole = train(data, "fat", candidates=4)
    monkeypatch.setattr(method, "MAX_BYTES", 5000)
    assert len(train(data, "fat", candidates=4).manifest.heads) < len(whole.manifest.heads)


def test_a_network_joins_only_with_enough_samples_and_time(monkeypatch):
    def stand_in(data, settings):
        matrix = np.linalg.lstsq(data.X, data.references)[0]
        return search.FitResult([search.Head((Dense(matrix, np.zeros(1)),), (0,))], None, {})

    monkeypatch.setattr(method, "find_spec", lambda name: True)
    monkeypatch.setattr(method, "find_method", lambda name: stand_in)
    monkeypatch.setattr(method, "LEARNERS", {"PLS": method.LEARNERS["PLS"]})

    def tried(samples, budget):
        model = train(mixtures(samples), "fat", steps="snv", budget=budget)
        return model.manifest.origin["candidates"]

    assert (tried(600, 1000), tried(600, 60), tried(600, None), tried(50, 1000)) == (6, 4, 4, 4)


@pytest.mark.parametrize(
    ("name", "target"), [("sugarcane-nirscan-nano", "adf"), ("corn", "oil"), ("tecator", "fat")]
)
def test_an_ensemble_refuses_garbage_and_keeps_good_scans(shared, name, target):
    spectra = edgenir.read(shared / "data" / name / "data.csv")[:100]
    model, good = train(spectra, target, candidates=4), spectra.values
    noise = np.random.default_rng(0).normal(good.mean(), good.std(), good.shape)
    assert np.mean(model.predict(spectra).statuses == "ok") >= 0.97
    for values in (noise, good[:, ::-1], 10**-good, 0 * good + 1):
        assert "ok" not in model.predict(spectra.replace(values=values)).statuses
