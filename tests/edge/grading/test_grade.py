import subprocess
import sys

import pytest

from tests.fruit import backdrop, render, save, write_columns
from tests.helpers import edgenir_cli, json_lines, mixtures, write_table
from tests.scales import serial_scale

SCALE = ("--mm-per-pixel", 0.4)
GATES = ("--gate", "1=17", "--gate", "2=22", "--gate", "reject=27", "--gate-pulse", 0.01)


def grade(*arguments):
    return edgenir_cli("grade", *arguments, "--format", "json")


def lanes(run):
    return [(each["lane"], *(why["code"] for why in each["reasons"])) for each in json_lines(run)]


def records():
    return json_lines(edgenir_cli("records", "export", "--format", "json"))


def test_each_fruit_goes_through_its_gate_and_a_refused_one_is_rejected(mango, tmp_path, pulses):
    spotted = save(tmp_path / "spotted.png", render(spots=[(0, 0, 28)])[0])
    cut = save(tmp_path / "cut.png", render(centre=(100, 240))[0])
    run = grade(mango, spotted, cut, *SCALE, *GATES)
    assert lanes(run) == [("1",), ("2",), ("reject", "cut-by-edge")]
    assert (run.exit_code, pulses(17, 22, 27)) == (3, [1, 1, 1])
    assert "not graded on: volume_ml, weight_g" in run.stderr
    assert [(each["sample"], each["outcome"]) for each in records()] == [
        ("mango", "pass"),
        ("spotted", "pass"),
        ("cut", "bad-scan"),
    ]


def test_a_weight_is_typed_or_comes_from_a_table_or_a_scale(mango, tmp_path):
    assert lanes(grade(mango, *SCALE, "--weight", 300)) == [("2",)]
    table = write_columns(tmp_path / "w.csv", {"file": ["MANGO.png"], "weight_kg": [0.2]})
    other = save(tmp_path / "other.png", render()[0])
    assert lanes(grade(mango, other, *SCALE, "--weights", table)) == [
        ("3",),
        ("reject", "no-weight"),
    ]
    for line, lane in (b"300 g\n", ("2",)), (b"0 g\n", ("reject", "no-weight")):
        with serial_scale(line) as uri:
            assert lanes(grade(mango, *SCALE, "--scale", uri)) == [lane]


def test_a_camera_and_a_scale_grade_a_resting_fruit_once(camera):
    camera([backdrop()] * 2 + [render()[0]] * 20)
    with serial_scale(b"300 g\n") as uri:
        run = grade("--camera", 0, *SCALE, "--scale", uri, "--count", 1)
    assert (run.exit_code, lanes(run)) == (0, [("2",)])


def test_a_picture_without_a_pixel_scale_earns_no_pass(mango):
    assert "--mm-per-pixel" in grade(mango).stderr
    assert lanes(grade(mango, "--weight", 500)) == [("reject", "no-pixel-scale")]


def test_what_measure_wrote_is_graded_by_edited_rules(mango, tmp_path):
    empty = save(tmp_path / "empty.png", backdrop())
    table, rules = tmp_path / "measured.csv", tmp_path / "rules.csv"
    table.write_text(edgenir_cli("measure", mango, empty, *SCALE, "--format", "csv").stdout)
    assert lanes(grade(table)) == [("1",), ("reject", "not-measured")]
    rules.write_text(edgenir_cli("grade", "--show-rules").stdout.replace("14.1", "15"))
    assert lanes(grade(table, "--rules", rules))[0] == ("2",)


def test_typed_values_are_graded():
    run = grade("--feature", "length_cm=9,5", "--feature", "weight_g=300", "--sample", "A7")
    assert lanes(run) == [("reject", "below-lowest-grade")]
    assert (json_lines(run)[0]["sample"], json_lines(run)[0]["verdict"]) == ("A7", "fail")


@pytest.mark.parametrize(("choose", "lane"), [(min, "1"), (max, "reject")])
def test_one_record_holds_the_outside_and_the_inside(mango, tmp_path, fat_model_file, choose, lane):
    spectra = mixtures(10, seed=3)
    row = choose(range(10), key=lambda row: float(spectra.columns["fat"][row]))
    device = f"sim:{write_table(tmp_path / 'scan.csv', spectra[[row]])}"
    (answer,) = json_lines(grade(mango, *SCALE, "--nir", fat_model_file, "--device", device))
    assert (answer["lane"], answer["predictions"]["grade"]["value"]) == (lane, "1")
    (record,) = records()
    verdicts = {record["outcome"], record["verdict"], answer["verdict"], answer["nir"]["verdict"]}
    assert verdicts == {"pass" if lane == "1" else "fail"}
    assert record["predictions"] == answer["predictions"]
    assert record["other_results"] == [answer["nir"]]
    assert record["features"] == answer["features"]
    assert record["spectrum"]
    assert edgenir_cli("records", "verify").exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["MANGO", "MANGO", *SCALE, "--weight", 300], "several fruit"),
        (["MANGO", "--nir", "demo"], "together"),
        (["MANGO", "--model", "demo"], "takes spectra"),
        (["MANGO", "--rules", "tommy"], "neither a file nor a preset"),
        (["--feature", "lenght_cm=9", "--weight", 500], "lenght_cm"),
        (["--feature", "length=13"], "has no unit"),
        (["--feature", "weight_g=1,250"], "Write a feature like"),
        ([], "files or --camera"),
    ],
)
def test_a_slip_is_named_and_nothing_is_recorded(mango, arguments, words):
    run = grade(*(mango if each == "MANGO" else each for each in arguments))
    assert run.exit_code in (1, 2)
    assert words in run.stderr
    assert records() == []


def test_rules_need_no_extra_and_a_picture_names_the_one_it_needs(mango):
    program = (
        "import sys; sys.modules.update(cv2=None, serial=None, gpiozero=None, onnxruntime=None);"
        "from edgenir.cli.main import main; main()"
    )
    typed, pictured = (
        subprocess.run(
            [sys.executable, "-c", program, "grade", argument], capture_output=True, text=True
        )
        for argument in ("--weight=300", mango)
    )
    assert typed.returncode == 0
    assert pictured.stderr.count("\n") == 1
    assert "pip install '.[camera]'" in pictured.stderr
