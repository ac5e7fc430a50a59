"""The acceptance test, and the replay of its transcripts.

Any file of `edgenir doctor --device URI --transcript FILE` that is put in `transcripts/`, beside
this module, is replayed as it is.
"""

import json
import time
from collections import deque
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from edgenir import acceptance, diagnosis
from edgenir_devices.drivers import load_driver, open_device
from edgenir_devices.drivers.nirscan import bluetooth
from edgenir_devices.drivers.transcript import Traffic
from edgenir_devices.errors import DeviceError
from tests.devices.drivers.checks import device_error
from tests.devices.drivers.fake_bluetooth import Air
from tests.devices.drivers.fake_usb import FakeBus, FakeNirQuest, relit
from tests.helpers import edgenir_cli, json_lines

OWNERS_FILES = sorted(Path(__file__).with_name("transcripts").glob("*.jsonl"))
FAKES = ["nirscan", "nirscan-ble", "opus", "neospectra", "ocean"]


class Replay(Traffic):
    """A transport that wants exactly the recorded calls, and gives their recorded answers."""

    def __init__(self, calls):
        self.calls = deque(calls)

    def find(self, search):
        return [None]

    def open(self, connect):
        return self

    def __getattr__(self, method):
        return partial(self.answer, method)

    def answer(self, method, *arguments):
        sent = [a.hex() if type(a) is bytes else a for a in arguments if type(a) in (bytes, str)]
        if method == "close" and not self.calls:
            return None
        if method != "close" and self.calls[0]["call"] == "close":
            raise DeviceError("timeout", "The recording gave up waiting here.")
        call = self.calls.popleft()
        assert (method, sent) == (call["call"], call["sent"])
        if call["error"] is not None:
            raise (DeviceError if isinstance(call["error"], str) else OSError)(call["error"], "")
        return None if call["received"] is None else bytes.fromhex(call["received"])


def replay(path):
    header, *lines = map(json.loads, path.read_text().splitlines())
    assert header["transcript"] == 1
    device = load_driver(header["driver"])(**header["device"])
    device.traffic = Replay(line for line in lines if "call" in line)
    steps = [line for line in lines if "step" in line]
    actions = {"connect": device.connect, "scan": device.scan}
    for step in steps:
        with device_error(step["error"]) if "error" in step else nullcontext():
            scan = actions.get(step["step"], partial(device.take_reference, step["step"]))()
        if "values" in step:
            np.testing.assert_allclose(scan.axis, step["axis"], rtol=1e-9)
            np.testing.assert_allclose(scan.values[0], step["values"], rtol=1e-9, atol=1e-12)
            faults = [fault.code for fault in scan.faults.values()]
            assert (scan.signal, faults) == (step["signal"], step["faults"])
    device.close()
    assert not device.traffic.calls
    return steps


class Bench:
    """A fake instrument with a little noise, and an operator who presents what is asked for."""

    def __init__(self, driver, fixture):
        self.uri, self.options, self.light, self.flicker = driver, {}, 1.0, 1e-4
        self._random = np.random.default_rng(0)
        if driver == "ocean":
            self.fake = unit = FakeNirQuest()
            self.options = {"backend": FakeBus(unit), "repeats": 2}
            self._before("receive", lambda: setattr(unit, "light", self._light()))
        elif driver == "opus":
            self.fake = opus = fixture("opus")
            self.uri = opus.uri
            flat = np.ones_like(opus.values)
            self._before("answer", lambda: setattr(opus, "values", -np.log10(self._noisy(flat))))
        elif driver == "neospectra":
            self.fake = kit = fixture("kit")
            self.uri = kit.uri
            self._before("exchange", lambda: setattr(kit, "light", self._noisy(np.ones(4096))))
        else:
            wired = driver == "nirscan"
            self.fake = unit = fixture("nano" if wired else "handheld")
            self.options = {"backend": FakeBus(unit) if wired else Air(unit).backend}
            self.options |= {} if wired else {"search_s": 0}
            blob = unit.sample
            if wired:
                unit.start_scan()  # of a sample that is no one else's business
            unit.on_start = lambda: setattr(unit, "sample", relit(blob, self._noisy(np.ones(237))))

    def _before(self, method, action):
        original = getattr(self.fake, method)
        setattr(self.fake, method, lambda *arguments: (action(), original(*arguments))[1])

    def _light(self):
        return self._noisy(np.ones(512))

    def _noisy(self, ones):
        return self.light * self._random.normal(ones, self.flicker)

    def ask(self, instruction):
        self.light = 0 if "Block" in instruction else 0.3 if "any solid" in instruction else 1

    def run(self, transcript=None):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(acceptance, "open_device", partial(open_device, **self.options))
            found = acceptance.try_instrument(self.uri, self.ask, transcript)
            return {finding.name: finding for finding in found}


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: None)
    monkeypatch.setattr(bluetooth, "_SETTLE_S", 0)


@pytest.fixture
def bench(request):
    return lambda driver: Bench(driver, request.getfixturevalue)


@pytest.mark.parametrize("source", FAKES + OWNERS_FILES, ids=lambda each: Path(each).name)
def test_a_transcript_replays(source, bench, tmp_path):
    if source in FAKES:
        found = bench(source).run(source := tmp_path / "fake.jsonl")
        assert {finding.state for finding in found.values()} == {"ok"}, found
        assert list(found)[-4:] == ["white reference", "noise", "repeat scan", "transcript"]
    assert replay(source)


@pytest.mark.parametrize("driver", FAKES)
def test_a_transcript_holds_nothing_private(driver, bench, tmp_path):
    rig = bench(driver)
    secrets = [b"5510004", b"olumn", b"C0:FF", b"127.0.0", b"milk", b"XPM\\", b"Data", b"NQ51"]
    secrets += [b"20117\0", b"\n1234\n", str(tmp_path).encode()]
    if driver == "nirscan":
        assert b"5510004" in rig.fake.sample and b"olumn" in rig.fake.sample
        secrets.append(rig.fake.files[0][330:346])  # the counts of the scan before
    rig.run(path := tmp_path / "t.jsonl")
    calls = [line for line in map(json.loads, path.read_text().splitlines()) if "call" in line]
    skipped = 17 if driver == "nirscan-ble" else 0  # the UUID and counter of each packet
    received = b"".join(
        bytes.fromhex(call["received"] or "")[skipped if call["call"] == "listen" else 0 :]
        for call in calls
    )
    assert [each for each in secrets if each in received + path.read_bytes()] == []


def test_a_replay_notices_a_changed_request_or_result(bench, tmp_path):
    bench("nirscan").run(path := tmp_path / "t.jsonl")
    text = path.read_text()
    for old, new in [("02001602", "02001702"), ('"values": [', '"values": [1, ')]:
        assert old in text
        path.write_text(text.replace(old, new))
        with pytest.raises(AssertionError):
            replay(path)


def test_a_failed_test_is_saved_and_replays_too(bench, tmp_path):
    rig = bench("nirscan")
    rig.fake.next_failure = 0x002
    found = rig.run(path := tmp_path / "t.jsonl")
    assert (found["white reference"].state, found["transcript"].state) == ("problem", "ok")
    assert replay(path)[-1] == {"step": "white", "error": "scan-failed"}


def test_a_scan_that_never_ends_or_is_interrupted_replays(bench, tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    rig = bench("nirscan")
    rig.options["timeout_s"] = 0.2
    rig.fake.on_start = lambda: setattr(rig.fake, "polls_left", 10**9)
    rig.run(path := tmp_path / "t.jsonl")
    assert replay(path)[-1] == {"step": "white", "error": "timeout"}
    rig.fake.polls_left, rig.fake.on_start = 0, interrupt
    assert rig.run(path)["white reference"].state == "note"
    assert replay(path) == [{"step": "connect"}]


@pytest.mark.parametrize(
    ("flicker", "step", "words"),
    [(0.03, "noise", "5000 is allowed"), (0, "noise", "identical"), (1e-4, "repeat scan", "put a")],
)
def test_an_unsound_instrument_does_not_pass(bench, flicker, step, words):
    rig = bench("nirscan")
    rig.flicker, rig.ask = flicker, str  # the white standard is never taken away
    found = rig.run()
    assert (list(found)[-1], found[step].state) == (step, "problem")
    assert words in found[step].fix


def test_the_noise_is_that_of_the_instrument(bench):
    rig = bench("nirscan")
    rig.flicker = 1e-3
    measured = float(rig.run()["noise"].detail.split()[0])
    assert measured == pytest.approx(1e6 * 1e-3 / np.log(10), rel=0.1)


def test_the_command_asks_the_operator_only_when_there_is_one(opus, tmp_path, monkeypatch):
    monkeypatch.setattr(diagnosis, "_engines", list)
    monkeypatch.setattr(diagnosis, "driver_names", list)

    def doctor(uri, *options, **keywords):
        run = edgenir_cli("doctor", "--device", uri, "--format", "json", *options, **keywords)
        found = [each for each in json_lines(run) if each["area"] == "instruments"]
        return run.exit_code, [each["state"] for each in found]

    assert doctor("sim") == (0, ["ok"] * 5)
    assert doctor(opus.uri) == (0, ["note"])
    assert not any(b"TAKE_REFERENCE" in request for request in opus.requests)
    path = tmp_path / "t.jsonl"
    assert doctor(opus.uri, "--transcript", path, input="\nq\n") == (0, ["ok", "ok", "note", "ok"])
    assert [step["step"] for step in replay(path)] == ["connect", "white"]
    assert doctor(opus.uri, "--transcript", path)[0] == 2
    assert doctor("sim", "--transcript", tmp_path / "sim.jsonl")[0] == 1
