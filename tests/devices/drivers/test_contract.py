"""What every registered driver must do. A new driver needs a `NAME_rig` fixture here."""

import shlex
import sys
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest

from edgenir_devices.drivers import Device, driver_names, open_device
from edgenir_devices.errors import InputError
from tests.devices.drivers.checks import codes, device_error
from tests.devices.drivers.fake_bluetooth import Air
from tests.devices.drivers.fake_usb import FakeBus, FakeNirQuest

SPECTRUM = "wavelength,absorbance\n" + "".join(f"{nm},0.{nm}\n" for nm in range(900, 1000, 5))


@dataclass
class Rig:
    """A device, and the world around it. `unplugged` and `silent` are context managers."""

    device: Device
    unplugged: Callable
    silent: Callable
    present: Callable = lambda what: None


@contextmanager
def setting(fake, name, value):
    setattr(fake, name, value)
    yield
    setattr(fake, name, not value)


@contextmanager
def moved_away(path):
    away = path.rename(path.with_name("away"))
    yield
    away.rename(path)


def fake_rig(device, fake, **more):
    unplugged = partial(setting, fake, "plugged", False)
    return Rig(device, unplugged, partial(setting, fake, "silent", True), **more)


@pytest.fixture
def sim_rig():
    device = open_device("sim")

    @contextmanager
    def failing(fault):
        yield device.fail_next(fault)

    return Rig(device, partial(failing, "unplugged"), partial(failing, "timeout"))


@pytest.fixture
def nirscan_rig(nano):
    return fake_rig(open_device("nirscan", backend=FakeBus(nano)), nano)


@pytest.fixture
def nirscan_ble_rig(handheld):
    device = open_device("nirscan-ble?search_s=0&timeout_s=1", backend=Air(handheld).backend)
    return fake_rig(device, handheld)


@pytest.fixture
def ocean_rig():
    pytest.importorskip("seabreeze")
    unit = FakeNirQuest()

    def present(what):
        unit.light = {"dark": 0, "white": 1, "sample": 0.5}[what]

    return fake_rig(open_device("ocean", backend=FakeBus(unit)), unit, present=present)


@pytest.fixture
def opus_rig(opus):
    return fake_rig(open_device(opus.uri, timeout_s=1), opus)


@pytest.fixture
def neospectra_rig(kit):
    return fake_rig(open_device(kit.uri, timeout_s=1), kit)


@pytest.fixture
def watch_rig(tmp_path):
    folder = tmp_path / "exports"
    folder.mkdir()

    def present(what):
        (folder / f"{len(list(folder.iterdir()))}.csv").write_text(SPECTRUM)

    device = open_device(f"watch:{folder}?settle_s=0.01&timeout_s=1")
    return Rig(device, partial(moved_away, folder), contextmanager(lambda: iter([None])), present)


@pytest.fixture
def command_rig(tmp_path):
    script, data = tmp_path / "bridge", tmp_path / "spectrum"
    data.write_text(SPECTRUM)
    script.write_text(
        f"#!{sys.executable} -S\nimport os, time\n"
        f"print(open('{data}').read()) if os.path.exists('{data}') else time.sleep(60)\n"
    )
    script.chmod(0o755)
    device = open_device(f"command:{shlex.quote(str(script))}?timeout_s=1")
    return Rig(device, partial(moved_away, script), partial(moved_away, data))


@pytest.fixture(params=driver_names())
def rig(request):
    rig = request.getfixturevalue(f"{request.param.replace('-', '_')}_rig")
    with rig.device:
        yield rig


def guided_scan(rig):
    for step in rig.device.references_due():
        rig.present(step.kind)
        rig.device.take_reference(step.kind)
    rig.present("sample")
    return rig.device.scan()


def test_following_the_guidance_gives_one_sound_spectrum(rig):
    spectra = guided_scan(rig)
    assert (len(spectra), codes(spectra), rig.device.references_due()) == (1, [], [])
    assert np.isfinite(spectra.values).all()
    assert spectra.signal in ("absorbance", "reflectance")
    assert ("reference_age_s" in spectra.meta) == bool(rig.device.reference_steps)


@pytest.mark.parametrize(("state", "code"), [("unplugged", "unplugged"), ("silent", "timeout")])
def test_an_error_has_its_code_and_the_next_scan_works(rig, state, code):
    guided_scan(rig)
    with getattr(rig, state)(), device_error(code):
        rig.device.scan()
    assert codes(guided_scan(rig)) == []


def test_a_closed_device_says_so(rig):
    rig.device.close()
    with device_error("closed"):
        rig.device.scan()


def test_an_unknown_reference_is_refused(rig):
    with pytest.raises(InputError, match="no 'grey' reference"):
        rig.device.take_reference("grey")


@pytest.mark.parametrize(
    ("uri", "advice"),
    [
        ("nirscam", "Choose from: command, neospectra, nirscan"),
        ("sim?loud=1", "Its options: noise_au, seed"),
        ("sim?seed=x", "whole number"),
        ("sim?noise_au=nan", "a number from 0"),
        ("sim?seed", "option=value"),
        ("nirscan?backend=x", "no option"),
        ("nirscan?reference=old", "fresh, factory"),
        ("opus", "opus://HOST"),
        ("neospectra://127.0.0.1:99999", "neospectra://HOST"),
        ("watch", "watch:FOLDER"),
        ("watch:.?pattern=**x", "pattern matches names"),
        ("watch:.?signal=light", "absorbance, reflectance"),
        ("command:", "command:PROGRAM"),
        ("command:'a", "quotes"),
    ],
)
def test_a_wrong_uri_is_explained(uri, advice):
    with pytest.raises(InputError, match=advice):
        open_device(uri)
