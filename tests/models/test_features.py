"""Training on named features, of simulated fruit."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import accuracy_score, precision_recall_fscore_support
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.preprocessing import StandardScaler

import edgenir
from edgenir import EdgenirError, Features
from edgenir.description import cautions
from edgenir.engines.onnx import onnxruntime
from edgenir_models import export, train
from edgenir_models.features import feature_dataset
from edgenir_models.methods import CLASSIFIERS, classifiers
from edgenir_models.methods.base import Settings
from tests.fruit import graded_fruit, render, save, write_columns
from tests.helpers import edgenir_cli, json_lines


def read_graded(table, target):
    return feature_dataset(table, [target], (), None, {}, classes=True)


FRUIT = graded_fruit(150)
DATA = read_graded(Features(FRUIT), "grade")
SEEN = "length_mm,width_mm,weight_g,defect_cm2"
OFFERED = classifiers.classifiers(0)


def offer(monkeypatch, method, grid):
    chosen = {method: classifiers.Classifier(OFFERED[method].estimator, grid)}
    monkeypatch.setattr(classifiers, "classifiers", lambda seed: chosen)


def test_the_help_lists_the_methods_that_there_are():
    assert tuple(OFFERED) == CLASSIFIERS


@pytest.mark.parametrize("grades", ["123", "122"], ids=["three grades", "two grades"])
@pytest.mark.parametrize("method", CLASSIFIERS)
def test_the_graph_gives_scikit_learns_labels(method, grades):
    def labels(fruit):
        return np.array([int(grades[int(grade) - 1]) - 1 for grade in fruit["grade"]])

    estimator, grid = OFFERED[method]
    estimator = clone(estimator).set_params(**{name: each[-1] for name, each in grid.items()})
    fitted = classifiers.Standardised(estimator).fit(DATA.X, labels(FRUIT))
    unseen = graded_fruit(500, seed=1)
    rows = Features(unseen).matrix(DATA.features)
    called = classifiers.to_graph(fitted.classifier_, rows.shape[1])(fitted.scaling_(rows))
    scaled = StandardScaler().fit(DATA.X[fitted.kept_]).transform(rows)
    assert called.argmax(axis=1).tolist() == fitted.classifier_.predict(scaled).tolist()
    assert np.mean(called.argmax(axis=1) == labels(unseen)) > 0.7


def test_outliers_and_scaling_are_learnt_from_training_folds_and_every_fruit_is_tested(monkeypatch):
    offer(monkeypatch, "knn", {})
    fruit = {**FRUIT, "length_mm": [1400, *FRUIT["length_mm"][1:]]}
    X, y = Features(fruit).matrix(DATA.features), DATA.references[:, 0]
    expected = np.empty(150)
    for rows, tested in StratifiedGroupKFold(5, shuffle=True, random_state=0).split(
        X, y, DATA.groups
    ):
        low, high = np.percentile(X[rows], [25, 75], axis=0)
        kept = rows[(np.abs(X[rows] - (low + high) / 2) <= 2 * (high - low)).all(axis=1)]
        scaler = StandardScaler().fit(X[kept])
        fitted = clone(OFFERED["knn"].estimator).fit(scaler.transform(X[kept]), y[kept])
        expected[tested] = fitted.predict(scaler.transform(X[tested]))
    metrics = train(Features(fruit), "grade", method="knn").targets[0].metrics
    assert metrics["accuracy"] == pytest.approx(accuracy_score(y, expected))
    np.testing.assert_allclose(
        [metrics[name] for name in ("precision", "recall", "f1")],
        precision_recall_fscore_support(y, expected)[:3],
    )


def test_the_grid_search_finds_the_better_setting(monkeypatch):
    offer(monkeypatch, "decision-tree", {"max_depth": [1, 5]})
    assert classifiers.fit(DATA, Settings("decision-tree")).notes["settings"] == {"max_depth": 5}


def test_a_class_may_be_named_none():
    bruising = [["none", "light", "heavy"][int(grade) - 1] for grade in FRUIT["grade"]]
    data = read_graded(Features({**FRUIT, "grade": bruising}), "grade")
    assert (len(data), data.targets[0].classes) == (150, ("heavy", "light", "none"))


def test_a_quantity_is_learnt_from_features():
    model = train(Features(FRUIT), "weight_g", method="pls", features=["length", "width"])
    unseen = Features(graded_fruit(50, seed=1))
    assert np.corrcoef(model.predict(unseen).raw[:, 0], unseen.get("weight_g"))[0, 1] > 0.9


@pytest.mark.parametrize("named", [True, False])
def test_repeats_of_one_fruit_do_not_make_noise_look_useful(named):
    random = np.random.default_rng(0)
    columns = {name: np.tile(random.normal(size=60), 3).tolist() for name in "abc"}
    columns["grade"] = list("AB" * 90)
    names = [f"F{row % 60}" for row in range(180)] if named else None
    (target,) = train(Features(columns, names), "grade", method="knn").targets
    assert (target.useless, target.metrics["samples"]) == (True, 60)


def test_a_model_that_could_never_pass_a_fruit_says_so():
    options = {"method": "decision-tree", "limits": ["grade=1|2"]}
    model = train(Features(FRUIT), "grade", features=SEEN.split(","), **options)
    assert set(model.predict(Features(FRUIT)).verdicts()) == {"inconclusive"}
    assert "every sample inconclusive" in cautions(model.targets[0])[0]
    failing = sum(str(grade) not in ("1", "2") for grade in FRUIT["grade"])
    assert model.targets[0].metrics["failing_samples"] == failing > 0


def test_columns_that_only_give_the_grade_away_are_not_features():
    extras = {
        "No": list(range(1, 151)),
        "code": [10 * int(grade) for grade in FRUIT["grade"]],
        "sample_id": [7 * row % 151 for row in range(150)],
        "orchard": ["north", "south"] * 75,
        "year": [2026] * 150,
    }
    assert read_graded(Features(FRUIT | extras), "grade").features == tuple(FRUIT)[:-1]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_columns(tmp_path_factory.mktemp("fruit") / "fruit.csv", FRUIT)


@pytest.fixture(scope="module")
def grader(table):
    options = ["--features", SEEN, "--method", "svm", "--limit", "grade=1|2"]
    path = table.with_name("mango.enir")
    assert edgenir_cli("train", table, "--target", "grade", *options, "-o", path).exit_code == 0
    return path


def test_a_table_with_no_spectrum_trains_without_more_being_said(table, tmp_path):
    path = tmp_path / "m.enir"
    run = edgenir_cli("train", table, "--target", "grade", "--method", "knn", "-o", path)
    assert "precision" in run.stdout
    (card,) = json_lines(edgenir_cli("info", path, "--format", "json"))
    assert card["input"] == {"features": list(FRUIT)[:-1]}
    assert card["targets"][0]["figures"]["accuracy"] > 0.75


def test_a_grader_has_a_report_and_can_be_validated_compared_and_exported(grader, table, tmp_path):
    assert "confusion matrix" in grader.with_suffix(".html").read_text()
    unseen = write_columns(tmp_path / "unseen.csv", graded_fruit(80, seed=3))
    (facts,) = json_lines(
        edgenir_cli("validate", grader, unseen, "--no-report", "--format", "json")
    )
    assert facts["targets"][0]["figures"]["accuracy"] > 0.75
    options = ["--method", "knn,decision-tree", "--split", "kfold:3", "--no-report"]
    run = edgenir_cli("compare", table, "--target", "grade", *options, "--format", "json")
    assert len(json_lines(run)[0]["entries"]) == 2
    export(model := edgenir.load(grader), tmp_path / "grader.onnx")
    fruit = edgenir.read_features(unseen)
    rows = fruit.matrix(model.manifest.input.names).astype(np.float32)
    (found,) = onnxruntime.InferenceSession(tmp_path / "grader.onnx").run(
        ["predictions"], {"spectrum": rows}
    )
    ok = (results := model.predict(fruit)).statuses == "ok"
    np.testing.assert_allclose(found[ok], results.raw[ok], atol=1e-3)


def test_predict_and_grade_give_the_same_results(grader, tmp_path):
    unseen = graded_fruit(60, seed=2)
    unseen["Length (cm)"] = [length / 10 for length in unseen.pop("length_mm")]
    table = write_columns(tmp_path / "unseen.csv", unseen)
    predicted, graded = (
        json_lines(edgenir_cli(command, grader, table, "--format", "json"))
        for command in ("predict", "grade")
    )
    assert [each["predictions"] for each in predicted] == [each["predictions"] for each in graded]
    called = [each["predictions"]["grade"]["value"] for each in graded]
    assert np.mean(np.equal(called, unseen["grade"])) > 0.8
    assert all((each["lane"] == "reject") == (each["verdict"] != "pass") for each in graded)


def test_a_model_grades_a_picture_and_must_have_every_feature(grader, tmp_path):
    picture = save(tmp_path / "a.png", render(385, 255, 40)[0])
    arguments = ["grade", picture, "--model", grader, "--mm-per-pixel", 0.4, "--format", "json"]
    (answer,) = json_lines(edgenir_cli(*arguments, "--weight", 660))
    assert answer["predictions"]["grade"]["value"] == "1"
    assert "needs weight_g" in edgenir_cli(*arguments).stderr


def test_a_strange_or_incomplete_fruit_gets_no_grade(grader):
    rows = {"length_mm": [15, 150], "width_mm": [99, 99], "weight_g": [620, None]}
    strange, incomplete = edgenir.load(grader).predict(Features({**rows, "defect_cm2": [1, 1]}))
    assert (strange.status, incomplete.status) == ("outlier", "bad-scan")
    assert "length_mm of 15" in strange.reasons[0].text
    assert "weight_g is missing" in incomplete.reasons[0].text
    assert strange.predictions["grade"].value is incomplete.predictions["grade"].value is None


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--target", "class"], "No column is"),
        (["--target", "weight_g"], "the limit is 100"),
        (["--target", "grade", "--features", "length,grade"], "not the target"),
        (["--target", "grade", "--features", "length", "--method", "cnn"], "stacking"),
        (["--target", "grade", "--method", "cnn"], "No spectra"),
        (["--target", "grade", "--steps", "snv"], "--steps is for spectra"),
    ],
)
def test_a_slip_is_named_and_no_model_is_written(table, tmp_path, options, words):
    run = edgenir_cli("train", table, *options, "-o", tmp_path / "m.enir")
    assert words in run.stderr
    assert not (tmp_path / "m.enir").exists()


def test_a_grade_with_too_few_fruit_is_named():
    with pytest.raises(EdgenirError, match="'l' has 1 fruit"):
        train(Features({**FRUIT, "grade": ["l", *FRUIT["grade"][1:]]}), "grade")
