from types import SimpleNamespace

import cv2
import gpiozero
import pytest
from gpiozero.pins.mock import MockFactory

from tests.fruit import render, save


@pytest.fixture
def mango(tmp_path):
    """At 0.4 mm a pixel it is 144 by 92 mm, with 1.96 cm² of defect: a first-grade Cat Chu."""
    return save(tmp_path / "mango.png", render(360, 230, 25, spots=[(0.2, 10, 20)])[0])


@pytest.fixture
def pulses(monkeypatch):
    """Gives the number of pulses that each of some mock pins has had, once it is low again."""
    factory = MockFactory()
    monkeypatch.setattr(gpiozero.Device, "pin_factory", factory)

    def count(*numbers):
        states = [[change.state for change in factory.pin(number).states] for number in numbers]
        assert not any(each[-1] for each in states)
        return [sum(each) for each in states]

    return count


@pytest.fixture
def camera(monkeypatch):
    """Gives a stand-in camera its frames. After the last, it is unplugged."""

    def plug_in(frames):
        frames = iter(frames)
        capture = SimpleNamespace(
            set=lambda *_: True,
            grab=lambda: True,
            read=lambda: (True, next(frames, None)),
            release=lambda: None,
        )
        monkeypatch.setattr(cv2, "VideoCapture", lambda number: capture)

    return plug_in
