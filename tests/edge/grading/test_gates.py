from threading import Barrier
from types import SimpleNamespace

import pytest

from edgenir import EdgenirError
from edgenir.grading import gates
from edgenir.grading.gates import Gates, parse_gates

LANES = parse_gates(["a=17", "Reject=27@2"], ["A", "B"], delay_s=1)


@pytest.fixture
def clock(monkeypatch):
    """It stands at 100 s, and notes each wait."""
    waits = []
    stopped = SimpleNamespace(monotonic=lambda: 100.0, sleep=waits.append, waits=waits)
    monkeypatch.setattr(gates, "time", stopped)
    return stopped


def test_a_gate_opens_when_its_delay_from_the_camera_is_over(pulses, clock):
    with Gates(LANES, pulse_s=0.25) as belt:
        assert belt.send("reject", seen_at=99.5)
        assert belt.send("B")
    assert clock.waits == [1.5, 0.25]
    assert pulses(17, 27) == [0, 1]


def test_a_fruit_that_is_past_its_gate_gets_no_pulse(pulses, clock):
    with Gates(LANES) as belt:
        assert not belt.send("A", seen_at=98)
    assert pulses(17, 27) == [0, 0]


def test_overlapping_pulses_hold_the_gate_open(pulses, clock):
    together = Barrier(2, timeout=30)
    clock.sleep = lambda _: together.wait()
    with Gates(LANES) as belt:
        belt.send("A")
        belt.send("A")
    assert pulses(17) == [1]


@pytest.mark.parametrize(
    ("texts", "words"),
    [
        (["C=17"], "The lanes are A, B, reject"),
        (["reject=17", "reject=18"], "once for each"),
        (["reject=17@601"], "600 s"),
        (["A=17"], "Refused fruit would run"),
        (["reject=99"], "Cannot use the gates' pins"),
    ],
)
def test_faulty_gates_are_named(pulses, texts, words):
    with pytest.raises(EdgenirError, match=words):
        Gates(parse_gates(texts, ["A", "B"]))
