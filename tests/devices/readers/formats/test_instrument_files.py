"""Foss, ASD, old SPC, Spectral Evolution, SVC and Jaz files, and formats that are only named."""

import random
import subprocess
import sys

import numpy as np
import pytest

from edgenir_devices.errors import InputError
from edgenir_devices.readers import read, read_bytes
from edgenir_devices.readers.formats import FORMATS
from tests.devices.readers.formats import made_files as made
from tests.devices.readers.formats.made_files import AXIS, VALUES

CONCENTRATIONS = "##FIRSTY= 0.5\n##CONCENTRATIONS= (NCU)\n(Fat,1.5,%)"
TEXT = {
    "sed": (made.sed(), "reflectance"),
    "sig": (made.sig(), "reflectance-percent"),
    "jaz": (made.jaz(), "unknown"),
    "jcamp": (made.jcamp(labels=CONCENTRATIONS), "absorbance"),
}
FILES = {
    **TEXT,
    "foss": (made.foss(), "absorbance"),
    "asd": (made.asd(), "reflectance"),
    "asd 1": (made.asd(b"ASD"), "reflectance"),
    "old spc": (made.old_spc(), "absorbance"),
}


@pytest.mark.parametrize("kind", FILES)
def test_the_content_gives_the_spectrum_and_no_raw_channel(kind):
    content, signal = FILES[kind]
    (spectra,) = read_bytes(content, "scan")
    assert (spectra.axis_unit, spectra.signal) == ("nm", signal)
    np.testing.assert_allclose(spectra.axis, AXIS)
    np.testing.assert_allclose(spectra.values, VALUES[: 3 if kind == "foss" else 1], atol=1e-6)


@pytest.mark.parametrize("kind", TEXT)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r", "\n\n"])
def test_text_is_read_as_any_computer_saves_it(kind, encoding, line_end):
    text = TEXT[kind][0].decode().replace("oats", "Müsli").replace("\n", line_end)
    (spectra,) = read_bytes(text.encode(encoding), "scan")
    np.testing.assert_array_equal(spectra.values, VALUES[:1])


@pytest.mark.parametrize("kind", ["sed", "sig", "jaz"])
def test_no_break_spaces_are_spaces(kind):
    (spectra,) = read_bytes(TEXT[kind][0].replace(b" ", "\xa0".encode()), "scan")
    np.testing.assert_array_equal(spectra.values, VALUES[:1])


def test_decimal_commas():
    header, mark, data = made.sig().partition(b"\ndata=")
    (spectra,) = read_bytes(header + mark + data.replace(b".", b","), "a.sig")
    np.testing.assert_array_equal(spectra.values, VALUES[:1])


def test_foss_gives_constituents_and_skips_deleted_records(caplog):
    (spectra,) = read_bytes(made.foss(deleted=[1]), "wheat.cal")
    assert list(spectra.samples) == ["W0", "W2"]
    assert spectra.columns == {"Protein": ["11.41", "13.41"], "Stärke": ["", "120.4"]}
    assert spectra.instruments[0] == "NIRS 6500 4711"
    np.testing.assert_allclose(spectra.values, VALUES[[0, 2]], atol=1e-6)
    assert "0 are read as missing" in caplog.text


def test_foss_segments_are_joined():
    (spectra,) = read_bytes(made.foss(segments=[(400, 0.5, 409.5), (1100, 2, 1138)]), "a.nir")
    assert spectra.axis[[0, 19, 20, 39]].tolist() == [400, 409.5, 1100, 1138]


def test_without_a_reference_the_signal_is_counts():
    for content in (made.asd(white=False), made.sed(heading="Other")):
        (spectra,) = read_bytes(content, "scan")
        assert spectra.signal == "counts"
        np.testing.assert_allclose(spectra.values[0], VALUES[0] * AXIS)


@pytest.mark.parametrize("kind", sorted(FILES.keys() - {"sig"}))
def test_a_cut_file_is_refused(kind):
    content = FILES[kind][0]
    for end in range(len(content) // 2, len(content) - 50, 7):
        with pytest.raises(InputError):
            read_bytes(content[:end], "scan")


def test_an_svc_file_that_is_cut_within_a_line_is_refused():
    for missing in range(2, 30):
        with pytest.raises(InputError, match="cut"):
            read_bytes(made.sig()[:-missing], "a.sig")


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        at = int(rng.random() ** 2 * len(content))
        new = rng.choice([rng.randbytes(2), b"\xff\xff\xff\x7f", b"\0\0", b"9e999", b"\n", b"-"])
        content[at : at + rng.choice([len(new), len(new), 0, 30])] = new
    return bytes(content)


@pytest.mark.parametrize("kind", FILES)
def test_damage_gives_spectra_or_a_message(kind):
    rng = random.Random(kind)
    for _ in range(300):
        try:
            blocks = read_bytes(damaged(FILES[kind][0], rng), "scan")
        except InputError as error:
            assert str(error).startswith("scan")
        else:
            assert blocks and all(len(block.samples) == len(block) for block in blocks)


@pytest.mark.parametrize(
    ("name", "start", "format_name"),
    [
        ("leaves.nir", b"NIRCAL Project File\n", "Büchi"),
        ("renamed.csv", b"PEPE2D constant interval", "PerkinElmer"),
        ("a.SP", b"", "PerkinElmer"),
        ("a.sam", b"\x04MNIR", "MicroNIR"),
        ("a.jws", b"\xd0\xcf\x11\xe0", "JASCO"),
        ("a.ProcSpec", b"PK\x03\x04", "Ocean"),
        ("a.Raw8", b"AVS84", "Avantes"),
    ],
)
def test_an_unread_format_is_named(name, start, format_name):
    with pytest.raises(InputError, match=f"{format_name}.*Export it"):
        read_bytes(start + bytes(600), name)


def test_a_damaged_file_in_a_folder_is_an_error(tmp_path):
    (tmp_path / "a.sed").write_bytes(made.sed())
    (tmp_path / "b.asd").write_bytes(bytes(600))
    with pytest.raises(InputError, match=r"b\.asd"):
        read(tmp_path)


def test_only_the_needed_format_is_imported(tmp_path):
    (tmp_path / "a.asd").write_bytes(made.asd())
    code = (
        "import sys; from edgenir_devices.readers import read; read('a.asd'); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    modules = {f"edgenir_devices.readers.{known.module}" for known in FORMATS}
    assert modules & set(loaded) == {"edgenir_devices.readers.formats.asd"}
