"""Training on named features, of simulated fruit."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import accuracy_score, precision_recall_fscore_support
from sklearn.preprocessing import StandardScaler

import edgenir
from edgenir import EdgenirError, Features
from edgenir.modelfile.manifest import Target
from edgenir_models.features import METHODS, fitting, training
from edgenir_models.features.classifiers import Classifier, classifiers
from edgenir_models.features.table import read_graded
from tests.fruit import graded_fruit, render, save, write_columns
from tests.helpers import edgenir_cli, json_lines

FRUIT = graded_fruit(150)
DATA = read_graded(Features(FRUIT), "grade")
SEEN = "length_mm,width_mm,weight_g,defect_cm2"


def test_the_help_lists_the_methods_that_there_are():
    assert tuple(classifiers(0)) == METHODS


@pytest.mark.parametrize("grades", ["123", "122"], ids=["three grades", "two grades"])
@pytest.mark.parametrize("method", METHODS)
def test_the_device_gives_scikit_learns_labels(method, grades):
    labels = [grades[int(grade) - 1] for grade in FRUIT["grade"]]
    data = read_graded(Features({**FRUIT, "grade": labels}), "grade")
    estimator, grid = classifiers(0)[method]
    fitted = fitting.fit(estimator, {name: each[-1] for name, each in grid.items()}, data)
    model = training.build_model("m", fitted, data, Target("grade", classes=data.grades), method, 0)
    unseen = Features(graded_fruit(500, seed=1))
    scaled = StandardScaler().fit(fitted.kept.values).transform(unseen.matrix(data.names))
    called = model.predict(unseen).raw.argmax(axis=1)
    assert model.manifest.heads[0].chain[0].format == "onnx"
    assert called.tolist() == fitted.estimator.predict(scaled).tolist()
    assert np.mean(called == [int(grades[int(g) - 1]) - 1 for g in unseen.columns["grade"]]) > 0.7


def test_outliers_and_scaling_are_learnt_from_training_folds_and_every_fruit_is_tested():
    data = DATA[np.arange(150)]
    data.values[7, 0] = 1400
    knn = classifiers(0)["knn"].estimator
    expected = np.empty(150, dtype=int)
    for rows, tested in fitting.folds(data, training.FOLDS, 0):
        values = data.values[rows]
        low, high = np.percentile(values, [25, 75], axis=0)
        kept = (np.abs(values - (low + high) / 2) <= 2 * (high - low)).all(axis=1)
        scaler = StandardScaler().fit(values[kept])
        fitted = clone(knn).fit(scaler.transform(values[kept]), data.labels[rows][kept])
        expected[tested] = fitted.predict(scaler.transform(data.values[tested]))
    metrics = training.validate(Classifier(knn, {}), data, "grade", 0, lambda *_: None).metrics
    assert metrics["accuracy"] == pytest.approx(accuracy_score(data.labels, expected))
    np.testing.assert_allclose(
        [metrics[name] for name in ("precision", "recall", "f1")],
        precision_recall_fscore_support(data.labels, expected)[:3],
    )


def test_the_grid_search_finds_the_better_setting():
    tree = Classifier(classifiers(0)["decision-tree"].estimator, {"max_depth": [1, 5]})
    assert fitting.search(tree, DATA, 0).settings == {"max_depth": 5}


@pytest.mark.parametrize("named", [True, False])
def test_repeats_of_one_fruit_do_not_make_noise_look_useful(named):
    random = np.random.default_rng(0)
    columns = {name: np.tile(random.normal(size=60), 3).tolist() for name in "abc"}
    columns["grade"] = list("AB" * 90)
    names = [f"F{row % 60}" for row in range(180)] if named else None
    (target,) = training.train_grader(Features(columns, names), "grade", method="knn").targets
    assert (target.useless, target.metrics["samples"]) == (True, 60)


def test_a_model_that_could_never_pass_a_fruit_says_so():
    said = []
    options = {"method": "decision-tree", "limits": ["grade=1|2"], "notify": said.append}
    model = training.train_grader(Features(FRUIT), "grade", features=SEEN.split(","), **options)
    assert set(model.predict(Features(FRUIT)).verdicts()) == {"inconclusive"}
    assert "every fruit inconclusive" in said[0]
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
    assert read_graded(Features(FRUIT | extras), "grade").names == tuple(FRUIT)[:-1]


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
        (["--target", "class"], "No single column"),
        (["--target", "weight_g"], "trains grades only"),
        (["--target", "grade", "--features", "length,grade"], "not the target"),
        (["--target", "grade", "--features", "length", "--method", "pls"], "stacking"),
        (["--target", "grade", "--method", "pls"], "No spectra"),
        (["--target", "grade", "--steps", "snv"], "--steps is for spectra"),
    ],
)
def test_a_slip_is_named_and_no_model_is_written(table, tmp_path, options, words):
    run = edgenir_cli("train", table, *options, "-o", tmp_path / "m.enir")
    assert words in run.stderr
    assert not (tmp_path / "m.enir").exists()


def test_a_grade_with_too_few_fruit_is_named():
    with pytest.raises(EdgenirError, match="'l' has 1 fruit"):
        read_graded(Features({**FRUIT, "grade": ["l", *FRUIT["grade"][1:]]}), "grade")
