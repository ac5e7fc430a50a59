import subprocess
import sys
from types import SimpleNamespace

import pytest

from edgenir_devices.drivers import Device
from tests.fruit import backdrop, graded_fruit, render, save, write_columns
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
    assert lanes(grade(table, "--count", 1)) == [("1",)]
    rules.write_text(edgenir_cli("grade", "--show-rules").stdout.replace("14.1", "15"))
    assert lanes(grade(table, "--rules", rules))[0] == ("2",)


def test_a_fruit_beyond_the_volume_fit_earns_no_pass(mango, tmp_path):
    lengths, widths = [125, 130, 140, 150, 160, 135], [84, 90, 90, 100, 104, 86]
    volumes = [
        5 * length + 13 * width - 1250 for length, width in zip(lengths, widths, strict=True)
    ]
    columns = {"length_mm": lengths, "width_mm": widths, "volume_ml": volumes}
    edgenir_cli("measure", "--fit-volume", write_columns(tmp_path / "volumes.csv", columns))
    small = save(tmp_path / "small.png", render(262, 160)[0])  # 225 ml, and grade 3 takes 250
    assert lanes(grade(mango, small, *SCALE)) == [("1",), ("reject", "beyond-volume-fit")]


def test_empty_cells_are_pointed_out(tmp_path):
    columns = {"length_cm": [15, 15], "defect_cm2": [1, ""], "weight_g": ["", ""]}
    run = grade(write_columns(tmp_path / "gaps.csv", columns))
    assert "not graded on: weight_g in 2 of 2, defect_cm2 in 1 of 2 rows" in run.stderr


def test_a_model_whose_class_is_named_reject_opens_the_reject_gate(tmp_path, pulses):
    columns = graded_fruit(90)
    columns["grade"] = [each.replace("3", "Reject") for each in columns["grade"]]
    table, model = write_columns(tmp_path / "graded.csv", columns), tmp_path / "own.enir"
    edgenir_cli("train", table, "--target", "grade", "--method", "decision-tree", "-o", model)
    run = grade(model, table, *GATES)
    culled = [each for each in json_lines(run) if each["predictions"]["grade"]["value"] == "Reject"]
    assert {(each["lane"], each["verdict"]) for each in culled} == {("reject", "fail")}
    assert run.exit_code == 3
    assert pulses(27) != [0]


def test_a_missed_gate_is_announced_and_not_recorded(mango, pulses, monkeypatch):
    monkeypatch.setattr("edgenir.grading.sizing.time", SimpleNamespace(monotonic=lambda: -100))
    run = grade(mango, *SCALE, *GATES, "--gate-delay", 1)
    assert (lanes(run), run.exit_code, pulses(17)) == ([("1", "gate-missed")], 3, [0])
    assert "GATE MISSED: move mango to lane 1 by hand." in run.stderr
    assert [(each["lane"], each["reasons"]) for each in records()] == [("1", [])]


def test_several_pictures_do_not_share_what_lies_on_the_instrument(mango, monkeypatch):
    class Bench(Device):
        def _measure(self):
            return mixtures(1)

    monkeypatch.setattr("edgenir.cli.grade.open_device", lambda uri: Bench())
    inside = (*SCALE, "--nir", "demo", "--device", "bench")
    assert "several fruit" in grade(mango, mango, *inside).stderr
    assert records() == []
    assert "nir" in json_lines(grade(mango, *inside))[0]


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
        (["--feature", "length_cm=15", "--feature", "length_mm=90"], "at most once"),
        (["--feature", "weight_g=50", "--weight", 500], "at most once"),
        (["--feature", "defect_share=0.9", "--weight", 500], "defect_share"),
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
