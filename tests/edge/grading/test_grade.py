import csv
import subprocess
import sys
from types import SimpleNamespace

import cv2
import pytest

from edgenir.grading.fruit import Fruit
from edgenir.grading.rules import load_rules
from edgenir.grading.station import open_line
from edgenir.records import Records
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


def test_a_fruit_with_an_empty_cell_is_inconclusive_and_a_rotten_one_fails(tmp_path):
    columns = {"length_cm": [15] * 4, "defect_cm2": [1, "", 1, 40], "weight_g": [500, 500, "", ""]}
    fruit = json_lines(grade(write_columns(tmp_path / "gaps.csv", columns)))
    assert [(each["outcome"], each["grade"], each["lane"]) for each in fruit] == [
        ("pass", "1", "1"),
        ("inconclusive", None, "reject"),
        ("inconclusive", None, "reject"),
        ("fail", "reject", "reject"),
    ]


@pytest.mark.parametrize("header", ["defect (sq cm)", "defects_cm2", "weight (grams)"])
def test_a_column_that_is_not_understood_is_refused(tmp_path, header):
    run = grade(write_columns(tmp_path / "odd.csv", {"length_cm": [15], header: [40]}))
    assert (run.exit_code, header in run.stderr, records()) == (1, True, [])


def test_every_view_agrees_on_a_fruit_from_a_video(tmp_path):
    video = tmp_path / "belt.avi"
    writer = cv2.VideoWriter(str(video), cv2.VideoWriter_fourcc(*"MJPG"), 30, (640, 480))
    for frame in [render(centre=(100, 240))[0]] * 4 + [backdrop()] * 4 + [render()[0]] * 3:
        writer.write(frame)
    writer.release()
    shown = json_lines(grade("--camera", video, *SCALE, "--nir", "demo", "--device", "sim"))
    rows = list(csv.DictReader(edgenir_cli("records", "export").stdout.splitlines()))
    listed = edgenir_cli("records", "list").stdout.splitlines()[1:]
    assert [each["grade"] for each in shown] == [None, "1"]
    for fruit, stored, row, line in zip(shown, records(), rows, listed, strict=True):
        assert fruit["product"] == stored["product"] == row["model"] != fruit["grader"]
        assert fruit["grade"] == stored["grade"] == (row["fruit_grade"] or None)
        assert fruit["lane"] == stored["lane"] == row["fruit_lane"]
        assert (fruit["video"], stored["video"], row["fruit_video"]) == (True, True, "yes")
        assert f"lane {fruit['lane']}, video" in line


def test_a_line_is_assembled_from_python(pulses):
    with Records() as store, open_line(load_rules("cat-chu"), store, gates=["reject=27"]) as line:
        graded = line.grade(Fruit("A", {"length_cm": 15, "defect_cm2": 40}))
    assert (graded.lane, graded.record.outcome, pulses(27)) == ("reject", "fail", [1])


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


def test_a_missed_gate_is_announced_and_recorded(mango, pulses, monkeypatch):
    monkeypatch.setattr("edgenir.grading.sizing.time", SimpleNamespace(monotonic=lambda: -100))
    run = grade(mango, *SCALE, *GATES, "--gate-delay", 1)
    assert (lanes(run), run.exit_code, pulses(17)) == ([("1", "gate-missed")], 3, [0])
    assert "GATE MISSED: move mango to lane 1 by hand." in run.stderr
    (stored,) = records()
    assert (stored["lane"], stored["gate_missed"], stored["outcome"]) == ("1", True, "inconclusive")
    (row,) = csv.DictReader(edgenir_cli("records", "export").stdout.splitlines())
    assert (row["fruit_gate_missed"], row["reasons"]) == ("yes", "gate-missed")
    assert "gate-missed" in edgenir_cli("records", "list", "--outcome", "inconclusive").stdout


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
    assert (typed.returncode, "not-measured" in typed.stdout) == (3, True)
    assert pictured.stderr.count("\n") == 1
    assert 'pip install ".[camera]"' in pictured.stderr


def test_namesakes_in_two_folders_keep_their_own_names_and_weights(mango, tmp_path):
    for day in ("mon", "tue"):
        (tmp_path / "lot" / day).mkdir(parents=True)
        (tmp_path / "lot" / day / "1.png").write_bytes(mango.read_bytes())
    columns = {"file": ["mon/1.png", "tue\\1.png"], "weight_g": [470, 200]}
    run = grade(tmp_path / "lot", *SCALE, "--weights", write_columns(tmp_path / "w.csv", columns))
    assert [(each["sample"], each["grade"]) for each in json_lines(run)] == [
        ("mon/1", "1"),
        ("tue/1", "3"),
    ]
    table = write_columns(tmp_path / "w.csv", {"file": ["1.png"], "weight_g": [470]})
    run = grade(tmp_path / "lot", *SCALE, "--weights", table)
    assert lanes(run) == [("reject", "no-weight")] * 2


@pytest.mark.parametrize(
    ("headers", "cause"),
    [
        ("Mass (g),height_cm", "'Mass (g)'"),
        ("weight_g,Breite [mm]", "'Breite [mm]'"),
        ("weight_g,weight_g", "2 columns of weight_g"),
    ],
)
def test_a_size_under_another_name_or_given_twice_is_refused(tmp_path, headers, cause):
    (tmp_path / "fruit.csv").write_text(f"length_cm,defect_cm2,{headers}\n15,0,70,40\n")
    run = grade(tmp_path / "fruit.csv")
    assert (run.exit_code, cause in run.stderr, records()) == (1, True, [])
