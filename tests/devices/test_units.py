import random

import pytest

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import is_missing_label, is_missing_number
from edgenir_devices.readers.text import decode
from edgenir_devices.units import parse_units, split_unit


@pytest.mark.parametrize(
    ("header", "name", "unit"),
    [
        ("fat (g/kg)", "fat", "g/kg"),
        ("fat g/kg", "fat", "g/kg"),
        ("fat_%", "fat", "%"),
        ("Fat%", "Fat", "%"),
        ("Length [cm]", "Length", "cm"),
        ("defect area_cm²", "defect area", "cm²"),
        ("weight/g", "weight", "g"),
        ("Fat (NMR) (%)", "Fat (NMR)", "%"),
        ("dry_matter", "dry_matter", None),
        ("protein", "protein", None),
        ("%", "%", None),
        ("(a)", "(a)", None),
    ],
)
def test_a_header_splits_into_name_and_unit(header, name, unit):
    assert split_unit(header) == (name, unit)


def test_a_named_unit_wins_over_a_bare_one():
    assert parse_units(["ash = g/kg", "%"], ["fat", "ash"]) == {"fat": "%", "ash": "g/kg"}
    with pytest.raises(InputError, match="length=cm"):
        parse_units(["cm"])


def test_none_is_a_class_and_no_number():
    assert is_missing_number("None") and not is_missing_label("None")
    assert is_missing_number(" N/A") and is_missing_label(" N/A")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["Müller 1", "é", "±°", "defect (cm²);€5\n", "1\xa0000,5"])
def test_text_is_decoded_as_it_was_saved(text, encoding):
    assert decode(text.encode(encoding)) == text


def test_short_utf8_is_never_taken_for_windows_1252():
    rng = random.Random(1)
    for _ in range(300):
        text = "".join(rng.choices("aeM 1,;\n" * 3 + "üéß°±²µ€\xa0≤苹ầ", k=rng.randint(2, 30)))
        assert decode(text.encode()) == text
