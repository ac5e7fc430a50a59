import time

import pytest

from edgenir_devices.drivers import DARK, WHITE, open_device, references
from edgenir_devices.drivers.references import Reference, ReferenceBook
from edgenir_devices.storage import home_folder
from tests.devices.drivers.checks import codes


def book_of(instrument="unit 1", configuration=6):
    book = ReferenceBook()
    book.open(instrument, configuration)
    return book


@pytest.mark.parametrize(
    ("age_s", "temperature_c", "boot", "why"),
    [
        (3500, 34.9, None, None),
        (3700, 30, None, "62 minutes old"),
        (-100, 30, None, "clock"),
        (0, 35.1, None, "35.1 °C"),
        (0, 24.9, None, "24.9 °C"),
        (0, 30, "another", "restarted"),
    ],
)
def test_a_reference_goes_stale(monkeypatch, age_s, temperature_c, boot, why):
    book_of().keep("white", Reference([1.0], temperature_c=30, taken_at=time.time() - age_s))
    if boot:
        monkeypatch.setattr(references, "_this_boot", lambda: boot)
    book = book_of()
    book.temperature_c = temperature_c
    assert book.is_due("white") == bool(why)
    assert [why in caution.text for caution in book.cautions(["white"])] == ([True] if why else [])


def test_a_damaged_reference_is_asked_for_again():
    book_of().keep("white", Reference([1.0, 2.0]))
    (path,) = (home_folder() / "references").iterdir()
    path.write_bytes(path.read_bytes()[:20])
    assert book_of().is_due("white")


def test_a_stale_reference_withholds_the_verdict_until_it_is_taken_again():
    with open_device("sim?reference_minutes=5") as device:
        dark = device.references.require("dark")
        device.references.keep("dark", Reference(dark.counts, taken_at=time.time() - 400))
        assert codes(device.scan()) == ["stale-reference"]
        assert device.references_due() == [DARK, WHITE]
        for step in device.references_due():
            device.take_reference(step.kind)
        assert codes(device.scan()) == []
