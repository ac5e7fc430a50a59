import struct
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgenir_devices.errors import InputError
from edgenir_devices.nirscan_scan import decode_dat, is_dat
from edgenir_devices.nirscan_scan.blob import BLOB_BYTES, decode_blob
from edgenir_devices.nirscan_scan.scan import matched_reference, to_spectra

TI, USB, REPAIRED = "01_ti_gui_column", "02_usb_column", "04_column_repaired"
INNOSPECTRA = ["09_innospectra_gui_white", "10_innospectra_gui_leaf_a", "11_innospectra_gui_leaf_b"]
READABLE = [TI, USB, REPAIRED, *INNOSPECTRA]


def columns_of(content):
    lines = content.decode("utf-8-sig").splitlines()
    header = next(i for i, line in enumerate(lines) if line.lower().startswith("wavelength"))
    return np.loadtxt(lines[header + 1 :], delimiter=",", unpack=True)


def pair(content):
    return decode_blob(content[:BLOB_BYTES]), decode_blob(content[BLOB_BYTES:])


def with_sections(blob, sections, counts):
    """A many-section blob with other settings, and a dark level of zero."""
    samples = list(counts)
    for dark_at in range(24, len(counts) * 25 // 24, 25):
        samples.insert(dark_at, 0)
    changed = bytearray(blob)
    changed[241] = len(sections)
    for number, section in enumerate(sections):
        struct.pack_into("<BBHHH", changed, 265 + 10 * number, 0, *section)
    struct.pack_into("<H", changed, 56 + 99, len(samples))
    struct.pack_into(f"<{len(samples)}i", changed, 330, *samples)
    return bytes(changed)


@pytest.mark.parametrize("name", [TI, *INNOSPECTRA])
def test_a_dat_file_gives_what_the_makers_program_exported(golden, name):
    wavelengths, absorbance, _, _ = columns_of(golden(f"{name}.csv"))
    spectra = decode_dat(golden(f"{name}.dat"), f"scans/{name}.dat")
    np.testing.assert_allclose(spectra.axis, wavelengths, atol=1e-6, rtol=0)
    np.testing.assert_allclose(spectra.values[0], absorbance, atol=1e-6, rtol=0)
    assert (spectra.signal, spectra.samples, spectra.faults) == ("absorbance", [name], {})


def test_counts_and_readings_equal_those_of_tis_program(golden):
    _, _, white, sample = columns_of(golden(f"{TI}.csv"))
    scan, reference = pair(golden(f"{TI}.dat"))
    np.testing.assert_array_equal(scan.intensities, sample)
    np.testing.assert_array_equal(matched_reference(scan, reference), white)
    spectra = to_spectra(scan, reference)
    assert spectra.instruments == ["NIRscan 5510004"]
    assert (spectra.meta["temperature_c"], spectra.meta["detector_temperature_c"]) == (37.31, 39.38)


def test_counts_equal_those_of_tis_library(golden):
    wavelengths, sample, white = columns_of(golden(f"{REPAIRED}.expected.csv"))
    scan, reference = pair(golden(f"{REPAIRED}.dat"))
    np.testing.assert_allclose(scan.wavelengths, wavelengths, atol=1e-6, rtol=0)
    np.testing.assert_array_equal(scan.intensities, sample)
    np.testing.assert_array_equal(matched_reference(scan, reference), white)


def test_a_scan_without_a_reference_is_counts(golden):
    wavelengths, counts = columns_of(golden(f"{USB}.expected.csv"))
    spectra = decode_dat(golden(f"{USB}.dat"), "scan.dat")
    np.testing.assert_allclose(spectra.axis, wavelengths, atol=1e-6, rtol=0)
    np.testing.assert_array_equal(spectra.values[0], counts)
    assert (spectra.signal, spectra.faults) == ("counts", {})


def test_the_reference_is_scaled_for_gain_and_real_darkness_is_no_light(golden):
    wavelengths, noise, white = columns_of(golden("03_hadamard_no_light.expected.csv"))
    reference = decode_blob(golden("03_hadamard_no_light.dat")[BLOB_BYTES:])
    scan = replace(reference, wavelengths=wavelengths, intensities=noise, gain=64)
    assert reference.gain == 8
    np.testing.assert_array_equal(matched_reference(scan, reference), white)
    assert to_spectra(scan, reference).faults[0].code == "no-light"


def test_an_unfit_reference_spoils_a_good_scan(golden):
    scan, reference = pair(golden(f"{TI}.dat"))
    unlit = replace(reference, intensities=reference.intensities * 0)
    assert "white reference" in to_spectra(scan, unlit).faults[0].text


def test_a_hadamard_scan_is_refused_with_advice(golden):
    with pytest.raises(InputError, match=r"Hadamard.*CSV"):
        decode_dat(golden("03_hadamard_no_light.dat"), "scan.dat")


def test_sections_take_their_samples_in_order_and_the_reference_follows_by_wavelength(golden):
    blob = golden(f"{USB}.dat")
    counts = np.arange(1000, 1070)
    scan = decode_blob(with_sections(blob, [(6, 950, 1100, 30), (6, 1300, 1650, 40)], counts))
    reference = decode_blob(blob)
    np.testing.assert_array_equal(scan.intensities, counts)
    np.testing.assert_allclose(scan.wavelengths[[0, 29, 30, 69]], [950, 1100, 1300, 1650], atol=2)
    straight = np.interp(scan.wavelengths, reference.wavelengths, reference.intensities)
    np.testing.assert_allclose(matched_reference(scan, reference), straight, atol=1, rtol=0)


def test_a_reference_of_another_width_is_not_guessed_at(golden):
    blob = golden(f"{USB}.dat")
    wider = with_sections(blob, [(9, 950, 1100, 30)], range(1000, 1030))
    with pytest.raises(InputError, match="width is 9"):
        decode_dat(wider + blob, "scan.dat")


def test_an_innospectra_reference_of_another_gain_is_not_guessed_at(golden):
    content = bytearray(golden(f"{INNOSPECTRA[1]}.dat"))
    content[108] = 32
    with pytest.raises(InputError, match="another gain"):
        decode_dat(bytes(content), "scan.dat")


def test_only_dat_files_are_recognised(golden):
    assert all(is_dat(golden(f"{name}.dat")) for name in READABLE)
    assert not any(map(is_dat, [b"", b"tpl,1,2\n", b"\1" + bytes(21283), golden(f"{TI}.csv")]))


@given(name=st.sampled_from(READABLE), share=st.floats(0, 1, exclude_max=True))
def test_a_cut_file_is_refused(golden, name, share):
    content = golden(f"{name}.dat")
    length = int(share * len(content))
    # Cut exactly between the scan and its reference, it is a whole file of counts.
    with pytest.raises(InputError):
        decode_dat(content[: length - (length == BLOB_BYTES)], "scan.dat")


@settings(max_examples=400)
@given(
    name=st.sampled_from(READABLE),
    start=st.sampled_from([0, BLOB_BYTES, 10_592]),
    damage=st.dictionaries(st.integers(0, 400), st.integers(0, 255), min_size=1, max_size=4),
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_damaged_header_is_refused_or_still_gives_a_possible_spectrum(
    golden, name, start, damage
):
    content = bytearray(golden(f"{name}.dat"))
    for offset, byte in damage.items():
        content[(start + offset) % len(content)] = byte
    try:
        spectra = decode_dat(bytes(content), "scan.dat")
    except InputError:
        return
    assert 700 < spectra.axis.min() < spectra.axis.max() < 1900
    assert spectra.faults or np.isfinite(spectra.values).all()
