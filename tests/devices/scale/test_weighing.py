from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgenir import EdgenirError
from edgenir_devices.scale import Scale, hx711, open_scale
from edgenir_devices.scale.sensor import Sensor
from edgenir_devices.scale.serial_scale import parse_weight
from tests.helpers import edgenir_cli, json_lines
from tests.scales import LoadCell, serial_scale


@pytest.fixture
def cell(tmp_path, monkeypatch):
    monkeypatch.setattr(hx711, "IIO_DEVICES", tmp_path)
    monkeypatch.setattr(hx711, "_FASTEST_S", 0)
    return LoadCell(tmp_path / "iio:device0")


def weigh(uri, *options):
    return edgenir_cli("weigh", "--scale", uri, "--format", "json", *options)


def grams(uri):
    return json_lines(weigh(uri))[0]["weight_g"]


def test_a_load_cell_is_tared_calibrated_and_read(cell):
    assert "not calibrated" in weigh("hx711").stderr
    assert "--tare" in weigh("hx711", "--calibrate", 500).stderr
    assert weigh("hx711", "--tare").exit_code == 0
    assert "hardly moved" in weigh("hx711", "--calibrate", 500).stderr
    cell.load(500)
    assert weigh("hx711", "--calibrate", 500).exit_code == 0
    cell.load(352.4)
    assert edgenir_cli("weigh").stdout == "352.4 g\n"
    weigh("hx711", "--tare")
    cell.load(452.4)
    assert grams("hx711") == 100


def test_faults_of_a_load_cell_are_named(cell, tmp_path):
    cell.show(2**24 - 1)
    assert "beyond the scale's range" in weigh(cell.uri, "--tare").stderr
    cell.show("")
    assert "gave no reading" in weigh(f"{cell.uri}?timeout=0.05", "--tare").stderr
    assert "Cannot read" in weigh(f"hx711:{tmp_path}/none", "--tare").stderr
    LoadCell(tmp_path / "iio:device1")
    assert "several load cells" in weigh("hx711").stderr


class NoisyCell(Sensor):
    """Wired backwards, with a noise of 0.3 g."""

    reads_grams, name, grams, shaking = False, "noisy", 0, 0

    def __init__(self):
        super().__init__(0.5, timeout=5)
        self._random = np.random.default_rng(0)

    def read(self):
        return 8e6 - 400 * (self.grams + self._random.normal(0, 0.3 + self.shaking))


def test_a_noisy_cell_weighs_truly_and_a_shaken_one_keeps_its_tare():
    scale = Scale(sensor := NoisyCell())
    scale.tare()
    sensor.grams = 500
    scale.calibrate(500)
    sensor.shaking, sensor.timeout = 20, 0.05
    with pytest.raises(EdgenirError, match="did not settle"):
        scale.tare()
    sensor.grams, sensor.shaking, sensor.timeout = 352, 0, 5
    assert scale.weigh() == (pytest.approx(352, abs=0.4), True)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("ST,GS,+  0.352 kg", 352),
        ("ST,+00352.0  g", 352),
        ("ST,GS,352g", 352),
        ("S S      352.0 g", 352),
        ("N     +  0,352 kg", 352),
        ("-   12.5 g", -12.5),
        ("352 g -", -352),
        ("352g-", -352),
        ("0.352- kg", -352),
        ("- NET 352 g", -352),
        ("ST,GS,-,352 g", -352),
        ("NET-WT 352 g", 352),
        ("352 g - net", None),
        ("+352 g -", None),
        ("  1.000 lb", 453.59237),
        ("US,GS,+  0.352 kg", None),
        ("S D      352.0 g", None),
        ("352.0 g ?", None),
        ("T   20.0 g", None),
        ("352", None),
        ("12 pcs", None),
        ("+0352.10 G S", 352.1),  # Kern EW and Shinko
        ("+0352.10 G U", None),
        ("+0352.10 G E", None),
        ("S    352.10 g", 352.1),  # A&D's MT format
        ("SD   352.10 g", None),
        ("ST,+000.1278,  g", 0.1278),  # A&D's CSV format
        ("SI       18.5 kg ", 18500),  # Radwag, Kern KET
        ("SI ?     18.5 kg ", None),
        ("SI ^      999.99 g", None),
        ("v -  999.99 g", None),
        ("UL,GS,  -0.352,kg", None),
        ("ST,TR,+012.3456  kg", None),
        ("12.00 g     N", 12),  # Ohaus
        ("12.00 g     T", None),
        ("12.00 g    PT", None),
        ("0.35 lb G MO", None),
        ("\x02ST,GS,+  0.352kg\x03", 352),
        ("1 lb 4 oz", None),
        ("2027-01-04 12:00", None),
    ],
)
def test_only_a_steady_weight_with_its_unit_is_read(line, expected):
    assert parse_weight(line) == pytest.approx(expected)


@given(st.text("ABCDEFHIJKLMPQRUXYZ?^*~<>!#/", min_size=1, max_size=3), st.booleans())
def test_a_line_with_an_unknown_mark_is_no_weight(mark, leads):
    assert parse_weight(f"{mark} 352.1 g" if leads else f"352.1 g {mark}") is None


@pytest.mark.parametrize("line", ["+   352.10", "+   352.10    ", "N        352.10    "])
def test_a_blank_where_the_unit_belongs_means_moving(line):
    assert parse_weight(line, "g") is None
    assert parse_weight("+00352.10", "g") == 352.1


def test_bare_numbers_do_not_count_from_a_scale_that_prints_units():
    with serial_scale(b"100.0 g\r\n", b"100.0 g\r\n", *[b"352.0\r\n"] * 40) as uri:
        scale = open_scale(f"{uri}?unit=g&timeout=0.3")
        while not scale._sensor._prints_unit:
            scale._sensor.read()
        seen = []
        with scale, suppress(EdgenirError):
            scale.weigh(seen.append)
    assert all(weight == (100, False) for weight in seen)


@pytest.mark.parametrize(
    ("lines", "asked", "options"),
    [
        ([b"ST,GS,+  0.352 kg\r\n"], None, ""),
        ([b"3", b"52 g\r"], None, ""),
        ([b"352\n"], None, "?unit=g"),
        ([b"S S  352.0 g\r\n"], b"SI\r\n", "?request=SI"),
        ([b"US,GS,+  0.500 kg\r\n"] * 30 + [b"ST,GS,+  0.352 kg\r\n"] * 30, None, ""),
    ],
    ids=["continuous", "in pieces", "bare", "on request", "moving at first"],
)
def test_a_serial_scale_is_read(lines, asked, options):
    with serial_scale(*lines, request=asked) as uri:
        assert grams(uri + options) == 352


def test_a_serial_scale_is_tared_and_is_not_corrected_far():
    with serial_scale(b"20.0 g\r\n") as uri:
        assert "too far" in weigh(uri, "--calibrate", 500).stderr
        weigh(uri, "--tare")
        assert grams(uri) == 0


def test_a_weight_that_does_not_settle_is_not_given():
    with serial_scale(b"340 g\r\n", b"360 g\r\n") as uri:
        run = weigh(f"{uri}?timeout=0.5")
    assert (run.exit_code, json_lines(run)[0]["weight_g"]) == (3, None)


@pytest.mark.parametrize(
    ("line", "words"),
    [(b"OL,GS,+9999999 kg\r\n", "range"), (b"352\r\n", "unit=g"), (b"", "sends nothing")],
)
def test_faults_of_a_serial_scale_are_named(line, words):
    with serial_scale(line) as uri:
        run = weigh(f"{uri}?timeout=0.5")
    assert run.exit_code == 1
    assert words in run.stderr


def test_a_wrong_address_is_named(tmp_path):
    for uri, words in [("spring", "hx711"), ("serial", "port"), (f"serial:{tmp_path}/x", "cable")]:
        with pytest.raises(EdgenirError, match=words):
            open_scale(uri)


def test_a_serial_scale_works_again_once_it_is_plugged_back_in(tmp_path):
    port = tmp_path / "ttyUSB0"
    with serial_scale(b"100 g\r\n") as uri:
        port.symlink_to(uri.removeprefix("serial:"))
        scale = open_scale(f"serial:{port}")
        assert scale.weigh().grams == pytest.approx(100)
    port.unlink()
    with pytest.raises(EdgenirError, match="Check its cable"):
        scale.weigh()
    with serial_scale(b"250 g\r\n") as uri, scale:
        port.symlink_to(uri.removeprefix("serial:"))
        assert scale.weigh().grams == pytest.approx(250)
