"""Every comparison is with the library's own `predict`, on scans that conversion never saw."""

import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from chemotools import baseline, derivative, feature_selection, physics, scale, scatter, smooth
from scipy.stats import zscore
from sklearn import ensemble, linear_model, preprocessing, svm
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, Matern, WhiteKernel
from sklearn.impute import SimpleImputer
from sklearn.isotonic import IsotonicRegression
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

import edgenir
from edgenir import Spectra
from edgenir.description import describe
from edgenir_converters.conversion import convert, export
from edgenir_converters.importers.trees import estimator_to_onnx
from edgenir_devices.errors import InputError, ModelError
from tests.converters.importers.meat import TEST, TRAIN, numbers, prepared

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def scaled(estimator):
    steps = [scatter.StandardNormalVariate(), derivative.SavitzkyGolay(11, 2, 1)]
    return make_pipeline(*steps, preprocessing.StandardScaler(), estimator)


def converted_like(estimator, *targets, within=1e-6):
    estimator.fit(TRAIN.values, numbers(*targets))
    model = convert(estimator, TRAIN, targets)
    wanted = estimator.predict(TEST.values).reshape(len(TEST), -1)
    np.testing.assert_allclose(model.predict(TEST).raw, wanted, atol=within, rtol=0)
    return describe(model)["heads"]


@pytest.mark.parametrize("targets", [["fat"], ["fat", "protein"]])
@pytest.mark.parametrize("scaling", [True, False])
def test_pls_is_one_matrix_with_its_own_answers(scaling, targets):
    assert converted_like(PLSRegression(10, scale=scaling), *targets) == [["dense"]]


@pytest.mark.parametrize(
    ("step", "kinds"),
    [
        (preprocessing.RobustScaler(), ["affine"]),
        (feature_selection.RangeCut(10, 80), ["resample"]),
        (derivative.SavitzkyGolay(9, 2, 2), ["filter"]),
        (derivative.SavitzkyGolay(9, 2, 1, mode="interp"), ["filter"]),
        (smooth.MeanFilter(5), ["filter"]),
        (baseline.PolynomialCorrection(2), ["detrend"]),
        (baseline.LinearCorrection(), ["detrend"]),
        (smooth.WhittakerSmooth(10), ["dense"]),
        (PCA(8), ["dense"]),
        (scatter.MultiplicativeScatterCorrection(), ["divide", "detrend"]),
        (scatter.ExtendedMultiplicativeScatterCorrection(), ["divide", "detrend"]),
        (scale.MinMaxScaler(), ["floor"]),
        (scale.MinMaxScaler(use_min=False), ["normalize"]),
        (scale.NormScaler(1), ["normalize"]),
        (scale.PointScaler(40), ["divide"]),
        (preprocessing.Normalizer(), ["normalize"]),
        (physics.IntensityConversion("absorbance", "transmittance"), ["convert-signal"]),
        (baseline.AsLs(), ["asymmetric-baseline"]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_step_becomes_its_cheapest_operators(step, kinds):
    pipeline = make_pipeline(step, scatter.StandardNormalVariate(), PLSRegression(5))
    assert converted_like(pipeline, "fat") == [[*kinds, "snv", "dense"]]


@pytest.mark.parametrize(
    "estimator",
    [
        linear_model.Lasso(0.1),
        svm.SVR(C=100),
        svm.SVR(kernel="linear"),
        svm.NuSVR(kernel="poly", degree=2, coef0=1),
        svm.SVR(kernel="sigmoid", gamma=1e-3),
        KernelRidge(1e-3, kernel="rbf"),
        KernelRidge(kernel="polynomial"),
        GaussianProcessRegressor(2 + 3 * RBF(20) + WhiteKernel(0.01), optimizer=None),
        GaussianProcessRegressor(
            RBF(np.arange(10, 110)), optimizer=None, normalize_y=True, alpha=1e-4
        ),
        GridSearchCV(linear_model.Ridge(), {"alpha": [0.1, 1]}, cv=2),
        TransformedTargetRegressor(svm.SVR(), transformer=preprocessing.StandardScaler()),
        ensemble.VotingRegressor([("a", svm.SVR()), ("b", linear_model.Ridge())], weights=[1, 3]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_linear_and_kernel_models_need_no_engine(estimator):
    assert "onnx" not in str(converted_like(scaled(estimator), "fat"))


@pytest.mark.parametrize(
    ("estimator", "targets"),
    [
        (MultiOutputRegressor(svm.SVR()), ["fat", "protein"]),
        (ensemble.RandomForestRegressor(10, random_state=0), ["fat", "protein"]),
        (ensemble.GradientBoostingRegressor(n_estimators=20, random_state=0), ["fat"]),
        (XGBRegressor(n_estimators=20, n_jobs=1), ["fat"]),
        (XGBRegressor(n_estimators=10, n_jobs=1), ["fat", "protein"]),
        (KNeighborsRegressor(3, weights="distance"), ["fat", "protein"]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_trees_and_several_targets(estimator, targets):
    converted_like(scaled(estimator), *targets, within=1e-4)


@pytest.mark.parametrize("target", ["lean", "grade", "band"])
@pytest.mark.parametrize(
    "estimator",
    [
        linear_model.LogisticRegression(),
        LinearDiscriminantAnalysis(),
        linear_model.RidgeClassifier(),
        linear_model.SGDClassifier("log_loss", alpha=0.1, random_state=0),
        svm.SVC(),
        ensemble.RandomForestClassifier(10, random_state=0),
        KNeighborsClassifier(4),
        KNeighborsClassifier(4, weights="distance"),
        ensemble.VotingClassifier(
            [("a", linear_model.LogisticRegression()), ("b", KNeighborsClassifier())], voting="soft"
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_labels_are_scikit_learns(estimator, target):
    labels = np.array(TRAIN.columns[target], dtype=int if target == "band" else str)
    pipeline = scaled(estimator).fit(TRAIN.values, labels)
    results = convert(pipeline, TRAIN, target, validation=TEST).predict(TEST)
    called = [result.predictions[target].raw for result in results]
    assert called == list(map(str, pipeline.predict(TEST.values)))
    if hasattr(pipeline, "predict_proba"):
        np.testing.assert_allclose(results.raw, pipeline.predict_proba(TEST.values), atol=2e-5)


@pytest.mark.parametrize("codes", [(0, 1), (-1, 1), (1, 2)])
def test_pls_da_parts_two_classes_between_their_codes(codes):
    lean = np.array(TRAIN.columns["lean"]) == "yes"
    pls = PLSRegression(8).fit(TRAIN.values, np.where(lean, codes[1], codes[0]))
    called = [each.predictions["lean"].raw for each in convert(pls, TRAIN, "lean").predict(TEST)]
    assert called == np.where(pls.predict(TEST.values) > np.mean(codes), "yes", "no").tolist()


@pytest.mark.parametrize("classes", [2, 3])
def test_a_tied_vote_goes_as_in_scikit_learn(classes):
    random = np.random.default_rng(0)
    rows, new = random.normal(size=(2, 400, 5))
    forest = ensemble.RandomForestClassifier(30, random_state=0)
    forest.fit(rows, random.integers(classes, size=400))
    votes = np.sort(forest.predict_proba(new))
    assert (votes[:, -1] == votes[:, -2]).sum() > 5
    assert (estimator_to_onnx(forest, 5)(new).argmax(axis=1) == forest.predict(new)).all()


def test_numbered_classes_take_the_tables_labels_and_a_wrong_order_is_refused():
    order = ["lean", "Medium", "fatty"]
    boosted = scaled(XGBClassifier(n_estimators=10, n_jobs=1))
    boosted.fit(TRAIN.values, [order.index(label) for label in TRAIN.columns["grade"]])
    with pytest.raises(ModelError, match="--classes 'lean,Medium,fatty'"):
        convert(boosted, TRAIN, "grade")
    model = convert(boosted, TRAIN, "grade", classes=["LEAN", "medium", "fatty"])
    called = [result.predictions["grade"].raw for result in model.predict(TEST)]
    assert called == [order[number] for number in boosted.predict(TEST.values)]


def test_validation_may_lack_a_class_but_not_bring_a_new_one():
    pipeline = scaled(linear_model.LogisticRegression()).fit(TRAIN.values, TRAIN.columns["grade"])
    no_medium = TEST[np.array(TEST.columns["grade"]) != "Medium"]
    model = convert(pipeline, TRAIN, "grade", validation=no_medium)
    assert model.targets[0].metrics["accuracy"] > 0.85
    strange = TEST.replace(columns={**TEST.columns, "grade": ["offal"] * len(TEST)})
    with pytest.raises(InputError, match="'offal'"):
        convert(pipeline, TRAIN, "grade", validation=strange)


def test_the_datas_column_order_is_kept():
    falling = TRAIN.replace(axis=TRAIN.axis[::-1], values=TRAIN.values[:, ::-1])
    pls = scaled(PLSRegression(5)).fit(falling.values, numbers("fat"))
    found = convert(pls, falling, "fat").predict(TEST).raw[:, 0]
    np.testing.assert_allclose(found, pls.predict(TEST.values[:, ::-1]), atol=1e-6)


def test_a_model_that_knows_its_wavelengths_gets_them_in_its_own_order():
    def table(spectra):
        return pd.DataFrame(spectra.values[:, ::-1], columns=spectra.axis[::-1].astype(str))

    for estimator in (PLSRegression(8), XGBRegressor(n_estimators=5, n_jobs=1)):
        estimator.fit(table(TRAIN), numbers("fat"))
        found = convert(estimator, TRAIN, "fat").predict(TEST).raw[:, 0]
        np.testing.assert_allclose(found, estimator.predict(table(TEST)), atol=1e-4)


def named(spectra, names=None):
    return pd.DataFrame(spectra.values, columns=names or [f"{nm:g}" for nm in spectra.axis])


@pytest.mark.parametrize("name", [lambda nm: f"nm_{nm:g}", lambda nm: f"{1e7 / nm:.0f} cm-1"])
def test_wavelengths_are_read_from_names_in_either_unit(name):
    names = list(map(name, TRAIN.axis))
    pls = PLSRegression(8).fit(named(TRAIN, names)[names[::-1]], numbers("fat"))
    found = convert(pls, TRAIN, "fat").predict(TEST).raw[:, 0]
    np.testing.assert_allclose(found, pls.predict(named(TEST, names)[names[::-1]]), atol=1e-6)


def test_data_on_another_grid_than_the_models_names_are_refused():
    pls = PLSRegression(8).fit(named(TRAIN), numbers("fat"))
    with pytest.raises(ModelError, match="columns 850 to 1048"):
        convert(pls, TRAIN.replace(axis=TRAIN.axis + 2), "fat")


RANGE = list(named(TRAIN).columns[10:80])


@pytest.mark.parametrize(
    "step",
    [
        make_column_transformer((PCA(5), RANGE), remainder="passthrough"),
        make_column_transformer((scaled("passthrough"), RANGE)),
        preprocessing.FunctionTransformer(lambda table: table.sub(table["900"], axis=0)),
    ],
)
def test_a_step_may_pick_its_columns_by_name(step):
    pipeline = make_pipeline(step, PLSRegression(6)).fit(named(TRAIN), numbers("fat"))
    found = convert(pipeline, TRAIN, "fat").predict(TEST).raw[:, 0]
    np.testing.assert_allclose(found, pipeline.predict(named(TEST)), atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_a_tree_is_not_taken_for_a_line(seed):
    converted_like(
        DecisionTreeRegressor(max_depth=1, max_features=9, random_state=seed), "fat", within=1e-4
    )


def test_an_imputer_opens_from_skops(tmp_path):
    pipeline = make_pipeline(SimpleImputer(), PLSRegression(8)).fit(TRAIN.values, numbers("fat"))
    skops.io.dump(pipeline, tmp_path / "a.skops")
    found = convert(tmp_path / "a.skops", TRAIN, "fat").predict(TEST).raw[:, 0]
    np.testing.assert_allclose(found, pipeline.predict(TEST.values), atol=1e-6)


@pytest.mark.parametrize(
    "estimator",
    [
        svm.SVC(break_ties=True, gamma=1e-3, C=0.3),
        linear_model.SGDClassifier("modified_huber", random_state=0),
    ],
)
def test_a_tie_is_broken_as_the_source_breaks_it(estimator):
    pipeline = scaled(estimator).fit(TRAIN.values, TRAIN.columns["grade"])
    pairs = (TEST.values[:, None] + TEST.values) / 2
    between = Spectra(TEST.axis, pairs.reshape(-1, len(TEST.axis)))
    model = convert(pipeline, TRAIN, "grade")
    called = pipeline.classes_[model.predict(between).raw.argmax(axis=1)]
    assert (called == pipeline.predict(between.values)).all()
    assert "decision scores" in model.manifest.origin["probabilities"]


def test_xgboosts_margins_become_its_probabilities():
    boosted = scaled(XGBClassifier(n_estimators=10, n_jobs=1, objective="multi:softmax"))
    boosted.fit(TRAIN.values, np.unique(TRAIN.columns["grade"], return_inverse=True)[1])
    found = convert(boosted, TRAIN, "grade").predict(TEST).raw
    np.testing.assert_allclose(found, boosted.predict_proba(TEST.values), atol=2e-5)


def test_after_early_stopping_each_of_xgboosts_interfaces_keeps_its_answers(tmp_path):
    fat = numbers("fat", of=TEST)
    boosted = XGBRegressor(early_stopping_rounds=3, n_jobs=1)
    boosted.fit(TRAIN.values, numbers("fat"), eval_set=[(TEST.values, fat)], verbose=False)
    boosted.save_model(tmp_path / "a.json")
    booster = boosted.get_booster()
    best, last = boosted.predict(TEST.values), booster.predict(xgboost.DMatrix(TEST.values))
    assert np.abs(best - last).max() > 0.1
    for source, wanted in [(tmp_path / "a.json", best), (booster, last)]:
        found = convert(source, TRAIN, "fat").predict(TEST).raw[:, 0]
        np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_a_moved_threshold_is_refused_though_every_training_label_agrees():
    class Wary(linear_model.LogisticRegression):
        def predict(self, rows):
            return self.classes_[(self.predict_proba(rows)[:, 1] > 0.05).astype(int)]

    clear = TRAIN[np.array(TRAIN.columns["grade"]) != "Medium"]
    moved = FixedThresholdClassifier(linear_model.LogisticRegression(C=1e3), threshold=0.05)
    for estimator, cause in [(moved, "threshold"), (Wary(C=1e3), "mixtures")]:
        pipeline = scaled(estimator).fit(clear.values, clear.columns["grade"])
        with pytest.raises(ModelError, match=cause):
            convert(pipeline, clear, "grade")


def test_a_class_beside_a_number_is_refused_as_such():
    pls = PLSRegression(8).fit(TRAIN.values, numbers("fat", "protein"))
    with pytest.raises(InputError, match="one --target"):
        convert(pls, TRAIN, ["fat", "lean"])


def test_steps_that_leave_no_numbers_are_named_as_the_cause():
    pls = PLSRegression(8).fit(TRAIN.values, numbers("fat"))
    with pytest.raises(InputError, match="not finite"):
        convert(pls, TRAIN.replace(signal="reflectance"), "fat", steps="snv,absorbance")


def test_a_model_of_flattened_scalograms():
    steps = "snv,cwt:scales=2+4+8"
    ridge = linear_model.Ridge().fit(prepared(steps).reshape(len(TRAIN), -1), numbers("fat"))
    found = convert(ridge, TRAIN, "fat", steps=steps).predict(TEST).raw[:, 0]
    wanted = ridge.predict(prepared(steps, TEST).reshape(len(TEST), -1))
    np.testing.assert_allclose(found, wanted, atol=1e-3)


@pytest.mark.parametrize(
    ("steps", "named"),
    [
        ([baseline.AirPls(nr_iterations=2), PLSRegression()], "AirPls"),
        ([smooth.MedianFilter(), PLSRegression()], "MedianFilter"),
        ([preprocessing.MinMaxScaler(clip=True), PLSRegression()], "MinMaxScaler"),
        ([baseline.NonNegative(), PLSRegression()], "NonNegative"),
        ([KernelRidge(kernel="laplacian")], "laplacian"),
        ([GaussianProcessRegressor(Matern(), optimizer=None)], "Matern"),
        ([PCA(1), IsotonicRegression(out_of_bounds="clip")], "IsotonicRegression"),
    ],
)
def test_what_cannot_be_converted_is_named(steps, named):
    pipeline = make_pipeline(*steps).fit(TRAIN.values, numbers("fat"))
    with pytest.raises(ModelError, match=named):
        convert(pipeline, TRAIN, "fat")


@pytest.mark.parametrize(
    "own",
    [
        lambda rows: zscore(rows, axis=1),
        lambda rows: zscore(rows, axis=1, ddof=1),
        lambda rows: rows / rows.max(axis=1, keepdims=True),
        lambda rows: np.log(1 / rows),
    ],
)
def test_a_users_own_step_is_known_by_its_answers(own):
    converted_like(make_pipeline(preprocessing.FunctionTransformer(own), PLSRegression(5)), "fat")


def test_a_step_that_is_snv_only_on_the_calibration_is_refused():
    clipped = preprocessing.FunctionTransformer(lambda rows: zscore(rows, axis=1).clip(-3, 3))
    pipeline = make_pipeline(clipped, PLSRegression(5)).fit(TRAIN.values, numbers("fat"))
    with pytest.raises(ModelError, match="FunctionTransformer"):
        convert(pipeline, TRAIN, "fat")


def test_targets_in_the_wrong_order_are_refused_with_the_right_one():
    pls = PLSRegression(12).fit(TRAIN.values, numbers("fat", "moisture", "protein"))
    with pytest.raises(ModelError, match="--target fat --target moisture --target protein"):
        convert(pls, TRAIN, ["protein", "fat", "moisture"])


def test_a_model_whose_answers_are_not_reproduced_is_refused():
    class Capped(svm.SVR):
        def predict(self, rows):
            return np.minimum(super().predict(rows), 20)

    pipeline = scaled(Capped(C=100)).fit(TRAIN.values, numbers("fat"))
    with pytest.raises(ModelError, match="does not give Capped's answers"):
        convert(pipeline, TRAIN, "fat")


@pytest.mark.parametrize(
    "transform",
    [
        {"func": np.log, "inverse_func": np.exp},
        {"func": np.log1p, "inverse_func": np.expm1},
        {"func": np.log10, "inverse_func": lambda logs: 10**logs},
        {
            "transformer": make_pipeline(
                preprocessing.FunctionTransformer(np.log, np.exp), preprocessing.StandardScaler()
            )
        },
    ],
)
def test_a_regression_on_a_logarithm_answers_in_the_target_s_unit(transform):
    converted_like(TransformedTargetRegressor(PLSRegression(8), **transform), "fat")
    each = MultiOutputRegressor(linear_model.Ridge(1e-3))
    converted_like(TransformedTargetRegressor(each, **transform), "fat", "protein")


@pytest.mark.parametrize("suffix", ["onnx", "tflite"])
def test_a_logarithm_survives_saving_and_export(tmp_path, suffix):
    source = TransformedTargetRegressor(PLSRegression(8), func=np.log, inverse_func=np.exp)
    skops.io.dump(source.fit(TRAIN.values, numbers("fat")), tmp_path / "a.skops")
    convert(tmp_path / "a.skops", TRAIN, "fat").save(tmp_path / "a.enir")
    model = edgenir.load(tmp_path / "a.enir")
    np.testing.assert_allclose(model.predict(TEST).raw[:, 0], source.predict(TEST.values), 1e-6)
    export(model, tmp_path / f"a.{suffix}")  # which compares the graph with the model


def test_an_average_under_a_logarithm_is_refused():
    voting = ensemble.VotingRegressor([("a", svm.SVR()), ("b", linear_model.Ridge())])
    with pytest.raises(ModelError, match="under a logarithm"):
        converted_like(TransformedTargetRegressor(voting, func=np.log, inverse_func=np.exp), "fat")
