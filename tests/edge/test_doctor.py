import json
from pathlib import Path

import pytest
import usb.backend.libusb1
from click.testing import CliRunner

from edgenir import diagnosis
from edgenir.cli.main import main
from tests.devices.drivers.fake_usb import FakeBus, FakeNirQuest, FakeNirScan


@pytest.fixture(autouse=True)
def bus(monkeypatch):
    """In place of the computer's own USB."""
    bus = FakeBus()
    monkeypatch.setattr(usb.backend.libusb1, "get_backend", lambda: bus)
    return bus


@pytest.fixture
def no_engines(monkeypatch):
    monkeypatch.setattr(diagnosis, "_engines", list)


def doctor(*arguments):
    run = CliRunner().invoke(
        main, ["doctor", *arguments, "--format", "json"], catch_exceptions=False
    )
    findings = map(json.loads, run.stdout.splitlines())
    return run.exit_code, {finding["name"]: finding for finding in findings}


def test_a_sound_installation_has_no_problem():
    status, found = doctor()
    assert [found[name]["state"] for name in ("NumPy", "LiteRT", "ONNX Runtime")] == ["ok"] * 3
    assert status == 0


def test_engines_that_crash_or_only_import_are_named_with_their_fixes(tmp_path, monkeypatch):
    (tmp_path / "onnxruntime.py").write_text(
        "import resource, signal\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "signal.raise_signal(signal.SIGILL)\n"
    )
    (tmp_path / "ai_edge_litert").mkdir()
    (tmp_path / "ai_edge_litert/__init__.py").touch()
    (tmp_path / "ai_edge_litert/interpreter.py").write_text(
        "def Interpreter(**_): raise RuntimeError('compiled for NumPy 1')"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    status, found = doctor()
    assert (status, found["NumPy"]["state"]) == (1, "ok")
    assert "Illegal instruction" in found["ONNX Runtime"]["detail"]
    assert "compiled for NumPy 1" in found["LiteRT"]["detail"]
    assert "pip install" in found["LiteRT"]["fix"]


def test_instruments_are_listed_with_what_stands_in_their_way(bus, no_engines):
    bus.units = FakeNirScan(b""), FakeNirQuest()
    bus.units[1].forbidden = True
    status, found = doctor("--device", "watch:/no/such/folder")
    assert (status, found["nirscan:5510004"]["state"]) == (1, "ok")
    assert "plugdev" in found["ocean"]["fix"]
    assert "no folder" in found["watch:/no/such/folder"]["fix"]


def test_a_data_folder_that_cannot_be_written(tmp_path, monkeypatch, no_engines):
    (tmp_path / "file").touch()
    monkeypatch.setenv("EDGENIR_HOME", str(tmp_path / "file"))
    run = CliRunner().invoke(main, ["doctor"])
    assert (run.exit_code, "EDGENIR_HOME" in run.stdout) == (1, True)


def test_the_udev_rules_cover_every_usb_instrument():
    rules = (Path(__file__).parents[2] / "edge/deploy" / diagnosis.UDEV_RULES.name).read_text()
    for unit in (FakeNirScan, FakeNirQuest):
        assert (
            f'ATTR{{idVendor}}=="{unit.vendor:04x}", ATTR{{idProduct}}=="{unit.product:04x}'
            in rules
        )
