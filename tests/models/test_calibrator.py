"""The scikit-learn interface, held to scikit-learn's own answers."""

import pickle
from importlib.metadata import EntryPoint, EntryPoints

import numpy as np
import pandas as pd
import pytest
from chemotools.derivative import SavitzkyGolay
from chemotools.scatter import StandardNormalVariate
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    PredefinedSplit,
    RepeatedKFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import edgenir_models
from edgenir import InputError
from edgenir.operators import run
from edgenir_converters.preprocessing import fit_steps, parse_steps
from edgenir_converters.preprocessing.library import STEPS
from edgenir_models import Calibrator, compare, methods, train, update, validate
from edgenir_models.methods.auto.ridge import ridge
from edgenir_models.methods.tuning import Tuned, tune
from tests.helpers import AXIS, column, edgenir_cli, json_lines, mixtures, write_table

DATA, NEW = mixtures(60), mixtures(20, seed=1)
X, FAT = DATA.values, column(DATA, "fat")
FRAME = pd.DataFrame(X, columns=AXIS)
PLS = Calibrator("pls", steps="raw", n_components=5, cv=3, axis=AXIS)


def test_fixed_components_give_scikit_learns_pls():
    wanted = PLSRegression(5, scale=False).fit(X, FAT).predict(NEW.values)
    np.testing.assert_allclose(clone(PLS).fit(X, FAT).predict(NEW.values), wanted, rtol=1e-8)


@pytest.mark.parametrize(
    "given",
    [DATA, FRAME, FRAME.rename(columns="{:g} nm".format).assign(farm="north"), X, X.tolist()],
    ids=["Spectra", "DataFrame", "DataFrame with units and labels", "array", "lists"],
)
def test_every_kind_of_table_gives_one_model(given):
    plain = isinstance(given, np.ndarray | list)
    calibrator = clone(PLS).set_params(axis=(900, 1700) if plain else None)
    model = calibrator.fit(given, pd.Series(FAT, name="fat (%)")).model_
    assert (model.targets[0].name, model.targets[0].unit) == ("fat", "%")
    np.testing.assert_allclose(model.predict(NEW).raw[:, 0], clone(PLS).fit(X, FAT).predict(NEW))


def test_a_pipeline_and_a_splitter_give_scikit_learns_cross_validation():
    pipeline = make_pipeline(StandardNormalVariate(), SavitzkyGolay(7, 2, 1), PLSRegression(4))
    scans = mixtures(40, scans=2)
    y, groups = column(scans, "fat"), np.repeat(np.arange(40), 2)
    calibrator = Calibrator(pipeline, cv=GroupKFold(5), limits=["fat<=20"]).fit(scans, y, groups)
    wanted = cross_val_predict(pipeline, scans.values, y, groups=groups, cv=GroupKFold(5))
    np.testing.assert_allclose(calibrator.cv_predictions_, wanted, rtol=1e-6)
    assert calibrator.metrics_["rmse"] == pytest.approx(np.sqrt(np.mean((wanted - y) ** 2)), 1e-4)
    assert calibrator.model_.targets[0].limit.high == 20


def test_a_splitter_cannot_part_a_sample(heard):
    scans = mixtures(20, scans=4)
    noise = np.repeat(np.random.default_rng(0).normal(size=20), 4)
    cv = KFold(5, shuffle=True, random_state=0)
    assert Calibrator("knn", cv=cv).fit(scans, noise).metrics_["r2"] < 0.5
    assert "parts the scans of a sample" in heard[0]


def test_given_rows_count_those_that_were_left_out():
    y = np.where(np.arange(60) == 3, np.nan, FAT)
    cv = PredefinedSplit(np.where(np.arange(60) < 45, -1, 0))
    found = clone(PLS).set_params(cv=cv).fit(X, y).cv_predictions_
    assert np.flatnonzero(np.isfinite(found)).tolist() == list(range(45, 60))


def test_a_repeated_splitter_counts_each_sample_once():
    cv = RepeatedKFold(n_splits=3, n_repeats=2, random_state=0)
    assert clone(PLS).set_params(cv=cv).fit(X, FAT).metrics_["samples"] == 60


@pytest.mark.parametrize("given", [DATA, FRAME, X], ids=["Spectra", "DataFrame", "array"])
def test_it_works_in_cross_val_score(given):
    wanted = cross_val_score(PLSRegression(5, scale=False), X, FAT, cv=2)
    np.testing.assert_allclose(cross_val_score(PLS, given, FAT, cv=2), wanted)


def test_a_grid_search_reaches_an_estimators_parameters():
    search = GridSearchCV(Calibrator(Ridge(), cv=2), {"method__alpha": [1e3, 1e-4]}, cv=2)
    assert search.fit(FRAME, FAT).best_params_ == {"method__alpha": 1e-4}
    copy = pickle.loads(pickle.dumps(search.best_estimator_))
    np.testing.assert_array_equal(copy.predict(FRAME), search.predict(FRAME))


@pytest.mark.parametrize("labels", [(10, 2), ("rich", "lean"), (True, False)])
def test_classes_come_back_as_they_were_given(labels):
    y = np.where(FAT > 20, *labels)
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    calibrator = Calibrator(pipeline, cv=3).fit(FRAME, y)
    assert calibrator.predict(FRAME).tolist() == pipeline.fit(X, y).predict(X).tolist()
    np.testing.assert_allclose(
        calibrator.predict_proba(FRAME), pipeline.predict_proba(X), atol=1e-4
    )
    assert calibrator.classes_.tolist() == pipeline.classes_.tolist()


def test_several_targets_have_a_column_each():
    y = pd.DataFrame({"fat": FAT, "water": column(DATA, "water")})
    calibrator = clone(PLS).fit(FRAME, y)
    assert list(calibrator.metrics_) == ["fat", "water"]
    assert calibrator.cv_predictions_.shape == (60, 2) and calibrator.score(FRAME, y) > 0.99


def test_predict_tells_of_rows_that_the_device_would_refuse(heard):
    clone(PLS).fit(X, FAT).predict(X[:, ::-1])
    assert "would refuse 60 of these 60" in heard[-1]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "pls", "precision": "banana", "epochs": 5}, "is for networks, not for pls"),
        ({"method": "cnn", "precision": "banana"}, "no precision 'banana'"),
        ({"n_components": 5}, "is for the methods pls"),
        ({"method": "pls", "n_components": 0}, "a whole number"),
        ({"method": "pls", "n_components": 80}, "too many"),
        ({"method": 5}, "a name or a scikit-learn estimator"),
        ({"method": LogisticRegression(), "steps": [StandardScaler()]}, "steps as text"),
    ],
)
def test_an_option_that_means_nothing_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        train(DATA, "fat", **options)


def test_an_array_of_spectra_needs_its_axis():
    with pytest.raises(InputError, match="axis="):
        Calibrator("pls").fit(X, FAT)


def fit_ridge(data, settings):
    def choose_penalty(examples):
        dense, _, loss = ridge(examples.features, examples)
        return Tuned(loss, "ridge", lambda: (dense,))

    return tune(data, settings, choose_penalty, cwt=False)


@pytest.mark.parametrize("target", ["sklearn.linear_model:RidgeCV", f"{__name__}:fit_ridge"])
def test_a_method_is_added_through_an_entry_point(target, monkeypatch):
    points = EntryPoints([EntryPoint("mine", target, "edgenir.methods")])
    monkeypatch.setattr(methods, "entry_points", lambda group: points.select(group=group))
    model = train(DATA, "fat", method="MINE", steps="raw", split=3)
    assert model.manifest.origin["method"] == "mine" and model.targets[0].metrics["r2"] > 0.9


@pytest.mark.parametrize("target", ["absent_package:fit", "sklearn.linear_model:Absent"])
def test_a_broken_entry_point_is_named(target, monkeypatch):
    points = EntryPoints([EntryPoint("mine", target, "edgenir.methods")])
    monkeypatch.setattr(methods, "entry_points", lambda group: points.select(group=group))
    with pytest.raises(InputError, match=f"Cannot load the method 'mine' from {target}"):
        train(DATA, "fat", method="mine")


def test_compare_takes_frames_and_estimators():
    found = compare(FRAME, FAT, [PLSRegression(1), PLSRegression(5)], split=KFold(3))
    assert found.entries[0].name == "PLSRegression(n_components=5)"


def test_the_command_fixes_the_components_and_the_name(tmp_path):
    table, options = write_table(tmp_path / "a.csv", DATA), ["--method", "PLS", "--no-report"]
    options += ["--components", 3, "--name", "mince fat", "-o", tmp_path / "a.enir"]
    (card,) = json_lines(
        edgenir_cli("train", table, "--target", "fat", *options, "--format", "json")
    )
    assert card["name"] == "mince fat"
    assert card["origin"]["hyperparameters"]["fat"]["n_components"] == 3


def test_a_report_gives_its_plots_as_figures(tmp_path):
    report = clone(PLS).fit(X, FAT).report(tmp_path / "fat.html")
    assert "Calibration report" in (tmp_path / "fat.html").read_text()
    assert report.figures()["y: Predicted against reference"].axes[0].get_xlabel() == "Reference y"


@pytest.mark.parametrize("name", [name for name in STEPS if STEPS[name].stateless])
def test_a_step_that_claims_to_be_stateless_is(name):
    steps = parse_steps("resample:points=30" if name == "resample" else name)
    one, every = (fit_steps(steps, spectra) for spectra in (DATA[:1], DATA))
    np.testing.assert_array_equal(run(one, NEW.values), run(every, NEW.values))


EXPECTED_FAILURES = {
    "check_estimators_pickle": "a row with NaN has the label None, which the check subtracts",
    "check_classifiers_one_label": "one class is refused, in edgenir's words",
    "check_classifiers_regression_target": "a classifier reads any number as a label",
    "check_supervised_y_2d": "a column of y is one target, so there is nothing to warn of",
    "check_fit2d_1sample": "one row is refused, in edgenir's words",
}


@pytest.mark.parametrize("method", ["pls", "pls-da"])
def test_scikit_learns_estimator_checks(method):
    results = check_estimator(Calibrator(method, cv=2), on_skip=None, on_fail=None)
    failed = {
        each["check_name"]: each["exception"] for each in results if each["status"] == "failed"
    }
    assert not {name: error for name, error in failed.items() if name not in EXPECTED_FAILURES}
    assert sum(each["status"] == "passed" for each in results) > 40


def test_scorers_find_the_probabilities():
    spectra = mixtures(45)
    rich = column(spectra, "fat") > np.median(column(spectra, "fat"))
    calibrator = Calibrator("pls-da", steps="snv", n_components=3, cv=3)
    assert cross_val_score(calibrator, spectra, rich, scoring="roc_auc", cv=2).min() > 0.8
    assert not hasattr(Calibrator("pls"), "predict_proba")


def test_parameters_may_be_numpy_values_or_single_names():
    options = {"n_components": np.int64(3), "random_state": np.random.RandomState(0), "units": "%"}
    model = Calibrator("pls", steps="snv", cv=3, **options).fit(mixtures(30), "fat").model_
    assert (model.manifest.origin["options"]["n_components"], model.targets[0].unit) == (3, "%")


@pytest.mark.parametrize("function", [update, validate])
def test_a_frame_is_refused_by_name_where_spectra_are_needed(function, fat_model):
    with pytest.raises(InputError, match="not DataFrame"):
        function(fat_model, mixtures(5).to_frame())


def test_the_desk_says_what_it_takes_in_place_of_a_model_or_spectra(fat_model):
    scans = mixtures(12, seed=1)
    for name in ("validate", "explain", "update", "adjust", "export", "join"):
        with pytest.raises(InputError, match=f"{name} takes a Model, not Calibrator"):
            getattr(edgenir_models, name)(Calibrator("pls"), scans)
    with pytest.raises(InputError, match="transfer takes Spectra, not DataFrame"):
        edgenir_models.transfer(fat_model, scans, scans.to_frame())


def test_one_name_need_not_be_in_a_list(fat_model):
    scans = mixtures(30, seed=1)
    assert edgenir_models.update(fat_model, scans, targets="fat").reviews[0].target.name == "fat"
    found = edgenir_models.explain(fat_model, scans, techniques="shap", targets="fat")
    assert list(found.outputs[0].bands) == ["shap"]
    (entry,) = edgenir_models.compare(scans, "fat", "pls", "snv").entries
    assert entry.name == "pls after snv"
