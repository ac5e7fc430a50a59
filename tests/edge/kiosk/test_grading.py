"""A kiosk that grades rendered fruit, before a stand-in camera."""

import subprocess
import sys
from threading import Event

import httpx
import pytest

from edgenir.grading.gates import Gate, Gates
from edgenir.kiosk import camera
from tests.edge.grading.conftest import pulses  # noqa: F401
from tests.edge.kiosk.harness import Rig, Scene, grading
from tests.fruit import backdrop, save_video
from tests.helpers import edgenir_cli, json_lines
from tests.scales import serial_scale
from tests.servers import wait_until


def test_the_command_grades_a_video_as_grade_does(tmp_path):
    video = save_video(tmp_path / "belt.avi", [Scene().picture] * 4)
    with serial_scale(b"300 g\n") as scale:
        options = ["--camera", str(video), "--mm-per-pixel=0.4", "--scale", scale, "--frames=4"]
        (expected,) = json_lines(edgenir_cli("grade", *options, "--format=json"))
        command = [sys.executable, "-m", "edgenir", "kiosk", "--port=0", *options]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                url = next(line for line in process.stderr if "http" in line).split()[4]
                record = httpx.post(f"{url}api/scans", trust_env=False, timeout=30).json()
            finally:
                process.terminate()
    assert (process.returncode, record["lane"], record["file"]) == (0, "2", str(video))
    assert record["features"] == expected["features"]
    assert record["features"]["length_mm"] == pytest.approx(144, rel=0.02)


def test_one_tap_makes_one_record_of_both_sides_and_opens_one_gate(pulses):  # noqa: F811
    scene, rig = Scene(), Rig()
    gates = Gates({"1": Gate(17, 0), "reject": Gate(27, 0)}, 0.01)
    with gates, grading(scene, rig, gates) as kiosk:
        rig.present("pass")
        sound = kiosk.scan(tap="a").json()
        assert kiosk.scan(tap="a").json() == sound
        rig.present("fail")
        unsound = kiosk.scan().json()
        scene.show(backdrop())
        empty = kiosk.scan().json()
        assert kiosk.records.last_number() == 3
    assert pulses(17, 27) == [1, 2]
    assert (sound["lane"], sound["other_results"][0]["verdict"]) == ("1", "pass")
    assert (unsound["lane"], unsound["outcome"]) == ("reject", "fail")
    assert (empty["outcome"], empty["reasons"][0]["code"]) == ("bad-scan", "no-fruit")
    assert "other_results" not in empty


@pytest.mark.parametrize("fault", ["plugged", "running"])
def test_a_lost_or_hung_camera_gives_no_grade_until_it_is_back(fault, monkeypatch):
    monkeypatch.setattr(camera, "_RETRY_S", 0.01)
    scene = Scene()
    with grading(scene) as kiosk:
        assert kiosk.scan().json()["lane"] == "1"
        with monkeypatch.context() as patch:
            patch.setattr(camera, "_TIMEOUT_S", 0.2)
            switch: Event = getattr(scene, fault)
            switch.clear()
            answer = kiosk.scan()
            assert (answer.status_code, answer.json()["error"]["code"]) == (503, "no-camera")
            assert kiosk.state()["instrument"]["problem"]["code"] == "no-camera"
        switch.set()
        wait_until(lambda: not kiosk.state()["instrument"]["problem"])
        assert kiosk.scan().json()["record"] == 2


def test_a_camera_alone_takes_no_spectrum():
    with grading(Scene()) as kiosk:
        assert kiosk.state()["grading"] == {"name": "cat-chu", "nir": False, "video": ""}
        assert kiosk.scan(product="milk").status_code == 400
        assert "no spectrometer" in kiosk.http.post("/api/noise-tests").text


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--scale", "hx711"], "needs --camera"),
        (["--camera", "gone.avi"], "nor a video file"),
        (["--camera", __file__], "--mm-per-pixel"),
        (["--camera", __file__, "--model", "demo"], "takes spectra"),
    ],
)
def test_a_slip_is_named_at_the_start(arguments, words, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    run = edgenir_cli("kiosk", *arguments)
    assert run.exit_code in (1, 2)
    assert words in run.stderr


def test_the_kiosk_needs_no_opencv_and_its_help_no_extra():
    program = (
        "import sys; sys.modules.update(cv2=None, serial=None, gpiozero=None);"
        "import edgenir.cli.kiosk; assert 'starlette' not in sys.modules;"
        "import edgenir.kiosk.server; edgenir.cli.kiosk.kiosk(['--help'])"
    )
    assert b"--camera" in subprocess.check_output([sys.executable, "-c", program])
