"""A Pi camera module, with a stand-in for rpicam-vid that is written from that program's source."""

import json
import os
import sys
import threading
import time
from itertools import islice

import numpy as np
import pytest

from edgenir import EdgenirError
from edgenir_devices.camera import parse_camera, pi
from edgenir_devices.camera.opencv import cv2
from edgenir_devices.camera.sources import camera_frames

PROGRAM = """
import argparse, json, os, pathlib, sys, time
here = pathlib.Path(sys.argv[0]).parent
parser = argparse.ArgumentParser(allow_abbrev=False)
for name in ("camera verbose codec width height timeout quality output metadata metadata-format "
             "shutter gain awbgains lens-position").split():
    parser.add_argument("--" + name)
for name in ("nopreview", "flush"):
    parser.add_argument("--" + name, action="store_true")
options = parser.parse_args()
with open(here / "calls", "a") as calls:
    print(json.dumps({**vars(options), "pid": os.getpid()}), file=calls)
if options.camera != "0":
    sys.exit("ERROR: *** selected camera is not available ***")
if options.metadata == "-" and options.metadata_format == "txt":
    for exposure in (33000, 9993):
        print(f"ExposureTime={exposure}\\nAnalogueGain=2.000000\\nDigitalGain=1.010000")
        print("ColourGains=[ 1.900000, 1.600000 ]\\nLensPosition=3.500000\\n")
    sys.exit()
assert (options.codec, options.output, options.timeout) == ("mjpeg", "-", "0")
for frame in sorted(here.glob("*.jpg")):
    content = frame.read_bytes()
    os.write(1, content[:-1])
    time.sleep(0.002)
    os.write(1, content[-1:])
(here / "sent").touch()
time.sleep(60)
"""


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """Frame n has the grey level 10 n. Returns the options of each run so far."""
    (tmp_path / "rpicam-vid").write_text(f"#!{sys.executable} -S\n{PROGRAM}")
    (tmp_path / "rpicam-vid").chmod(0o755)
    for number in range(20):
        cv2.imwrite(str(tmp_path / f"{number:02}.jpg"), np.full((480, 640, 3), 10 * number, "u1"))
    monkeypatch.setenv("PATH", str(tmp_path))
    return lambda: list(map(json.loads, (tmp_path / "calls").read_text().splitlines()))


def settings(call):
    return [call[name] for name in ("shutter", "gain", "awbgains", "lens_position")]


def test_the_settings_are_metered_once_and_then_held(calls):
    camera = parse_camera("pi")
    threads = set(threading.enumerate())
    for _ in range(2):
        assert [frame.shape for frame in islice(camera_frames(camera), 2)] == [(480, 640, 3)] * 2
        assert set(threading.enumerate()) <= threads  # none is left to read the next run's pipe
    _, first, second = calls()
    assert settings(first) == settings(second) == ["9993", "2.02", "1.9,1.6", "3.500000"]
    with pytest.raises(ProcessLookupError):
        os.kill(second["pid"], 0)


def test_given_settings_need_no_metering(calls):
    next(camera_frames(parse_camera("pi:0?shutter_us=5000&gain=1&red_gain=2&blue_gain=1.5")))
    assert list(map(settings, calls())) == [["5000", "1.0", "2.0,1.5", None]]


def test_a_slow_reader_gets_recent_frames_and_hears_of_a_stall(calls, tmp_path, monkeypatch):
    frames = camera_frames(parse_camera("pi"))
    next(frames)
    while not (tmp_path / "sent").exists():
        time.sleep(0.01)
    time.sleep(0.1)
    monkeypatch.setattr(pi, "FRAME_TIMEOUT_S", 0.3)
    levels = []
    with pytest.raises(EdgenirError, match="ribbon cable"):
        levels.extend(round(frame.mean()) for frame in frames)
    assert levels == [160, 170, 180, 190]


def test_faults_are_named(calls, tmp_path):
    with pytest.raises(EdgenirError, match="selected camera is not available"):
        next(camera_frames(parse_camera("pi:1")))
    (tmp_path / "rpicam-vid").unlink()
    with pytest.raises(EdgenirError, match="apt install rpicam-apps-lite"):
        next(camera_frames(parse_camera("pi")))
    for text, words in [("pi:x", "NUMBER"), ("pi?red_gain=2", "both"), ("pi?iso=1", "shutter_us")]:
        with pytest.raises(EdgenirError, match=words):
            parse_camera(text)


@pytest.mark.parametrize("port", ["unicam-image", "rp1-cfe-csi2_ch0"])
def test_a_number_that_is_a_camera_module_names_the_cure(tmp_path, monkeypatch, port):
    (tmp_path / "video0").mkdir()
    (tmp_path / "video0/name").write_text(f"{port}\n")
    monkeypatch.setattr(pi, "VIDEO_DEVICES", tmp_path)
    monkeypatch.delattr(cv2, "VideoCapture")
    with pytest.raises(EdgenirError, match="give --camera pi"):
        next(camera_frames(0))
