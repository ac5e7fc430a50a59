import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

import edgenir
from edgenir.operators import Neighbours, run
from edgenir_converters.export.whole import export
from edgenir_converters.preprocessing import describe_steps, parse_steps
from edgenir_models.methods import METHODS, NETWORK_METHODS
from edgenir_models.methods.pls import component_path
from edgenir_models.training import train
from tests.helpers import column, mixtures, searching

SHORT = np.linspace(900, 1700, 41)


def graded(spectra, blur=0.0):
    fat = column(spectra, "fat") + np.random.default_rng(5).normal(0, blur, len(spectra))
    grades = np.digitize(fat, [15, 25]) + 1
    return spectra.replace(columns={**spectra.columns, "grade": list(map(str, grades))})


DATA, NEW = graded(mixtures(80, axis=SHORT)), graded(mixtures(150, seed=1, axis=SHORT))


def quick(method):
    steps = "cwt:scales=1+2+4" if method.endswith("2d") else "raw"
    return {
        **searching(method, 3),
        "steps": steps,
        "split": None if "ann" in method or method == "auto" else "kfold:3",
    }


def refuses_garbage(model):
    noise = np.random.default_rng(0).normal(NEW.values.mean(), NEW.values.std(), NEW.values.shape)
    spoilt = np.vstack([noise, NEW.values[:, ::-1], 10**-NEW.values])
    return "ok" not in model.predict(edgenir.Spectra(SHORT, spoilt, "nm", "absorbance")).statuses


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"pls-da", "simca", *NETWORK_METHODS}))
def test_every_method_learns_numbers_and_classes(method):
    model = train(DATA, "fat", **quick(method))
    errors = model.predict(NEW).raw[:, 0] - column(NEW, "fat")
    assert np.sqrt(np.mean(errors**2)) < (5 if "knn" in method else 1)
    assert refuses_garbage(model)

    model = train(DATA, "grade", classes=True, **quick(method))
    chances = model.predict(NEW).raw
    assert model.targets[0].classes == ("1", "2", "3") and not model.targets[0].useless
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert np.mean(chances.argmax(axis=1) + 1 == column(NEW, "grade")) > 0.55
    assert refuses_garbage(model)


@pytest.mark.parametrize("suffix", [".onnx", ".tflite"])
@pytest.mark.parametrize("method", ["knn", "ann", "auto"])
def test_exported_graphs_agree_with_the_model(method, suffix, tmp_path):
    options = searching(method, 8 if method == "auto" else 4)
    export(train(DATA[:40], ["fat", "water"], **options), tmp_path / f"model{suffix}")  # it checks
    assert (tmp_path / f"model{suffix}").stat().st_size


@pytest.mark.parametrize("method", ["pls-da", "knn", "auto"])
def test_probabilities_mean_what_they_say(method):
    data, new = (graded(mixtures(n, seed, SHORT), blur=5) for n, seed in ((150, 2), (1500, 3)))
    model = train(data, "grade", classes=True, **quick(method) | searching(method, 2))
    chances = model.predict(new).raw
    right = chances.argmax(axis=1) + 1 == column(new, "grade")
    assert chances.max(axis=1).mean() == pytest.approx(right.mean(), abs=0.08)


def test_pls_for_several_columns_matches_scikit_learn():
    y = np.eye(3)[column(DATA, "grade").astype(int) - 1]
    path = component_path(DATA.values, y, 3)(NEW.values)
    expected = PLSRegression(3, scale=False, tol=1e-14).fit(DATA.values, y)
    np.testing.assert_allclose(path[:, -3:], expected.predict(NEW.values), atol=1e-5)


@pytest.mark.parametrize("scale", [1e-9, 1e6])
@pytest.mark.parametrize("rows", [12, 60])
def test_pls_of_any_scale_ends_at_least_squares_past_the_datas_rank(rows, scale):
    random = np.random.default_rng(0)
    scores, y = random.normal(size=(rows, 4)), random.normal(size=rows)
    features = scale * scores @ random.normal(size=(4, 20))
    expected = LinearRegression().fit(scores, y).predict(scores)
    path = component_path(features, y, 25)(features)
    np.testing.assert_allclose(path[:, 3:], np.tile(expected[:, None], 22), atol=1e-6)


@pytest.mark.parametrize("power", [1, 2])
def test_neighbours_match_scikit_learn(power):
    fat = column(DATA, "fat")[:, None]
    neighbours = Neighbours(DATA.values, fat, 7, power)
    expected = KNeighborsRegressor(7, p=power).fit(DATA.values, fat).predict(NEW.values)
    np.testing.assert_allclose(run([neighbours], NEW.values), expected)
    assert np.isnan(neighbours(NEW.values[:1] * np.nan)).all()


@pytest.mark.parametrize(
    ("preset", "steps"),
    [
        ("RAW", "raw"),
        ("SGS", "savgol:window=5:order=2"),
        ("MCT", "centre"),
        ("SNV", "snv"),
        ("MSC", "msc"),
        ("HBD", "savgol:window=5:order=2,centre,snv"),
        ("puree", "savgol:window=3:order=2,meannorm,msc,offset"),
    ],
)
def test_presets_are_the_published_chains_and_train(preset, steps):
    assert describe_steps(parse_steps(preset)) == steps
    model = train(DATA, "fat", method="pls", steps=preset, split="kfold:3")
    assert model.targets[0].metrics["r2"] > 0.6


@pytest.mark.parametrize("method", ["auto", "pls", "knn", "ann"])
@pytest.mark.parametrize("points", [3, 13, 900])
def test_six_samples_train_on_any_axis_length(method, points):
    data = mixtures(6, axis=np.linspace(900, 1700, points), scans=2)
    data = data.replace(columns={**data.columns, "kind": [*"aaaaaabbbbcc"]})
    model = train(data, ["fat", "kind"], **searching(method, 7))
    assert np.isfinite(model.predict(data).raw).all()


@pytest.mark.parametrize(
    ("name", "target", "limit"),
    [("honey-adulteration", "authenticity", "pure"), ("coffee-cup-ftnir", "cup_score", None)],
)
def test_a_useless_model_is_called_useless_and_never_passes(shared, name, target, limit):
    spectra = edgenir.read(shared / "data" / name / "data.csv", axis_unit="nm" if limit else None)
    if limit:  # pure syrup is easy to tell from honey, and is not what the set is about
        spectra = spectra[np.array(spectra.columns["adulterant_pct"]) != "100"]
        near = spectra.axis <= 2500
        spectra = spectra.replace(axis=spectra.axis[near], values=spectra.values[:, near])
    limits = [f"{target}={limit}" if limit else f"{target}>=79"]
    model = train(spectra, target, limits=limits, candidates=3)
    assert model.targets[0].useless and "pass" not in model.predict(spectra).verdicts()
