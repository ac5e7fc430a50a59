import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgenir import EdgenirError
from edgenir.grading.fruit import Fruit
from edgenir.grading.rules import load_rules

CAT_CHU = load_rules("cat-chu")
FIRST = {"length_mm": 141, "width_mm": 90, "volume_ml": 651, "weight_g": 451, "defect_cm2": 3}


def grade(rules=CAT_CHU, **features):
    return rules.grade(Fruit("A", features)).predictions["grade"].value


@pytest.mark.parametrize(
    ("name", "grades"),
    [
        ("length_mm", {170: "1", 141: "1", 140.5: "2", 121: "2", 120: "3", 100: "3", 99: "reject"}),
        ("width_mm", {90: "1", 89: "2", 80: "2", 79: "3", 60: "3", 59: "reject"}),
        ("volume_ml", {651: "1", 650: "2", 401: "2", 400: "3", 250: "3", 249: "reject"}),
        ("weight_g", {451: "1", 450: "2", 250: "2", 249: "3", 100: "3", 99: "reject"}),
        ("defect_cm2", {0: "1", 3: "1", 3.1: "2", 5: "2", 5.1: "3", 10: "3", 11: "reject"}),
    ],
)
def test_cat_chu_has_the_published_bounds_and_one_against_rot(name, grades):
    assert {value: grade(**FIRST | {name: value}) for value in grades} == grades


@given(st.dictionaries(st.sampled_from(list(FIRST)), st.floats(0.5, 1.8), min_size=1))
def test_the_worst_measured_feature_decides(shares):
    features = {name: share * FIRST[name] for name, share in shares.items()}
    alone = [grade(**FIRST | {name: value}) for name, value in features.items()]
    assert grade(**FIRST | features) == max(alone)


@pytest.mark.parametrize(
    ("features", "code"),
    [
        ({"length_mm": None}, "not-measured"),
        ({**FIRST, "defect_cm2": None}, "not-measured"),
        ({"defect_cm2": 0}, "not-measured"),
        ({"length_cm": 141}, "bad-value"),
        ({"weight_kg": 470}, "bad-value"),
        ({"volume_l": 660}, "bad-value"),
        ({**FIRST, "defect_cm2": -1}, "bad-value"),
        ({**FIRST, "weight_g": float("nan")}, "bad-value"),
        ({**FIRST, "weight_g": float("inf")}, "bad-value"),
    ],
)
def test_no_grade_rests_on_nothing_or_on_nonsense(features, code):
    result = CAT_CHU.grade(Fruit("A", features))
    assert (result.verdict, result.reasons[0].code) == ("inconclusive", code)
    assert result.predictions["grade"].value is None


def own_rules(tmp_path, text):
    (tmp_path / "own.csv").write_text(text)
    return load_rules(str(tmp_path / "own.csv"))


def test_rules_as_a_spreadsheet_saves_them(tmp_path):
    rules = own_rules(
        tmp_path, "Grade;Weight (kg);Defect %;max_firmness;Note\nExtra;0,4;0,5;7;EU\nII;;3;;\n"
    )
    assert grade(rules, weight_g=400, defect_share=0.005, firmness=7) == "Extra"
    assert grade(rules, weight_g=400, defect_share=0, firmness=8) == "II"
    assert grade(rules, defect_share=0.04) == "reject"


def test_a_sign_in_a_cell_gives_the_direction(tmp_path):
    rules = own_rules(tmp_path, "grade;brix;blemish_cm2\n1;≥ 14;≤3\n2;>=14;<=5,5\n")
    grades = [grade(rules, brix=15, blemish_cm2=area) for area in (3, 5.5, 40)]
    assert (grades, grade(rules, brix=13, blemish_cm2=0)) == (["1", "2", "reject"], "reject")


def test_every_bound_of_ones_own_must_be_measured(tmp_path):
    rules = own_rules(tmp_path, "grade,length_cm,weight_g\nA,14,400\n")
    assert (grade(rules, length_cm=15), grade(rules, length_cm=9)) == (None, "reject")


def test_one_feature_may_have_both_bounds(tmp_path):
    rules = own_rules(tmp_path, "grade,min_weight_g,max_weight_g\nA,400,600\nB,200,800\n")
    grades = [grade(rules, weight_g=grams) for grams in (100, 300, 500, 700, 900)]
    assert grades == ["reject", "B", "A", "B", "reject"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("grade,length_cm\nB,10\nA,14\n", "best grade first"),
        ("grade,length_cm\nA,14\na,10\n", "name of its own"),
        ("size,length_cm\nA,14\n", "column named grade"),
        ("grade,length_cm\nA,14-16\n", "Row 1 of length_cm"),
        ("grade,length_cm,colour\nA,14,green\n", "Row 1 of colour"),
        ("grade,length_cm,defect_cm2\nA,14,<3\n", "Row 1 of defect_cm2"),
        ("grade,blemish_cm2\nA,3\nB,3\n", "max_blemish_cm2"),
        ("grade,blemish_cm2\nA,3\nB,\n", "max_blemish_cm2"),
        ("grade;length_cm;weight_g\nA;14,5;1.250\nB;12,5;900\n", "thousands"),
        ("grade;length_cm;weight_g\nA;14,5;≥1.250\n", "thousands"),
        ("grade,min_weight_g\nA,≤300\n", "both lower and upper"),
    ],
)
def test_faulty_rules_are_named(tmp_path, text, words):
    with pytest.raises(EdgenirError, match=words):
        own_rules(tmp_path, text)
