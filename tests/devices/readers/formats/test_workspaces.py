"""MATLAB and R files: which variable holds the spectra, and what belongs to it."""

import gzip
import io
import lzma
import os
import struct
import time

import h5py
import numpy as np
import pandas as pd
import pytest
import rdata
from scipy.io.matlab import MatlabObject

from edgenir_devices.errors import InputError
from edgenir_devices.readers import read, read_bytes
from edgenir_devices.readers.formats import isolation, matlab, r_data
from tests.devices.readers.formats.made_files import AXIS, VALUES, mat

FAT = np.array([11.41, np.nan, 7])
CELLS = ["11.41", "", "7"]
NAMES = ["a", "bb", "c"]


@pytest.fixture
def in_process(monkeypatch):
    """Spares each case the start of a process."""
    for module in (matlab, r_data):
        monkeypatch.setattr(module, "parse_isolated", lambda _, parser, content: parser(content))


def check(content, columns, samples=None, **options):
    (spectra,) = read_bytes(content, "f", **options)
    np.testing.assert_allclose(spectra.axis, AXIS)
    np.testing.assert_array_equal(spectra.values, VALUES)
    assert dict(spectra.columns) == columns
    assert list(spectra.samples) == (samples or ["f:1", "f:2", "f:3"])


def cells(*rows):
    array = np.empty((len(rows), len(rows[0])), object)
    for position, _ in np.ndenumerate(array):
        array[position] = rows[position[0]][position[1]]
    return array


def dataset(data, rows="", columns="", axis=(), include=()):
    fields = {
        "data": data,
        "label": cells([np.array(rows), ""], [np.array(columns), ""]),
        "axisscale": cells([[], ""], [axis, "Wavelength (nm)"]),
        "include": cells([include, []], [[], []]),
        "datasetversion": "4.0",
    }
    record = np.empty((1, 1), [(name, object) for name in fields])
    record[0, 0] = tuple(fields.values())
    return MatlabObject(record, "dataset")


@pytest.mark.parametrize(
    ("variables", "columns", "samples"),
    [
        ({"X": VALUES, "wl": AXIS, "y": FAT}, {"y": CELLS}, None),
        ({"X": VALUES.T, "lambda": AXIS[:, None], "y": FAT[:, None]}, {"y": CELLS}, None),
        ({"X": VALUES, "v": AXIS, "y": FAT.astype("f4")}, {"y": CELLS}, None),
        ({"X": VALUES, "nm": AXIS, "wn": 1e7 / AXIS, "ids": cells(NAMES)}, {}, NAMES),
        ({"X": VALUES, "wl": AXIS, "Y": np.c_[FAT, FAT]}, {"Y1": CELLS, "Y2": CELLS}, None),
        ({"X": VALUES, "VarLabels0": AXIS.astype(str), "ObjLabels": NAMES}, {}, NAMES),
        (
            {"cal": {"X": VALUES, "y": FAT}, "test": {"X": VALUES + 1, "y": FAT + 1}, "wl": AXIS},
            {"y": CELLS},
            None,
        ),
        (
            {"x": dataset(VALUES, NAMES, axis=AXIS), "y": dataset(FAT[:, None], columns="Fat")},
            {"Fat": CELLS},
            NAMES,
        ),
    ],
)
def test_matlab_layouts(in_process, variables, columns, samples):
    check(mat(**variables), columns, samples)


def test_options_choose_the_matrix_and_give_its_axis(in_process):
    content = mat(raw=VALUES + 1, d={"X": VALUES}, y=FAT, wl=AXIS)
    check(content, {"y": CELLS}, sheet="d.x")
    check(mat(X=VALUES, y=FAT), {"y": CELLS}, axis="1100:1178")
    check(mat(X=VALUES.T, y=FAT), {"y": CELLS}, axis=AXIS, layout="columns")
    with pytest.raises(InputError, match=r"no matrix 'Z'.*raw \(3 x 40\)"):
        read_bytes(content, "f", sheet="Z")


def test_rows_that_a_dataset_excludes_are_left_out(in_process):
    (spectra,) = read_bytes(mat(x=dataset(VALUES, axis=AXIS, include=[1, 3]), y=FAT), "f")
    np.testing.assert_array_equal(spectra.values, VALUES[[0, 2]])
    assert spectra.columns["y"] == ["11.41", "7"]


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"X": VALUES}, r"X \(3 x 40\).*--axis"),
        ({"X": VALUES, "wl": np.arange(1, 41)}, "--axis"),
        ({"X": VALUES.T, "lot": np.arange(1001, 1081, 2)}, "--axis"),
        ({"X": VALUES, "wl1": AXIS, "wl2": AXIS + 400}, "Both wl1 and wl2"),
        ({"X": np.eye(40), "wl": AXIS}, "square"),
        ({"dark": VALUES[0], "white": VALUES[1], "wl": AXIS}, "Choose one"),
        ({"wl": np.tile(AXIS, 3), "absorbance": VALUES.ravel()}, "--axis"),
        ({"answer": 42}, "no matrix"),
    ],
)
def test_a_doubt_is_named(in_process, variables, cause):
    with pytest.raises(InputError, match=cause):
        read_bytes(mat(**variables), "f")


def test_version_7_3_is_read_without_following_links(in_process, tmp_path):
    with h5py.File(tmp_path / "other.h5", "w") as other:
        other["secret"] = FAT
    with h5py.File(buffer := io.BytesIO(), "w", userblock_size=512) as file:
        file["d/X"], file["d/wl"], file["d/y"] = VALUES.T, AXIS[:, None], FAT[None]
        file["d/link"] = h5py.ExternalLink(tmp_path / "other.h5", "secret")
        for name in NAMES:
            file[f"#refs#/{name}"] = np.array([[ord(letter)] for letter in name], "u2")
            file[f"#refs#/{name}"].attrs["MATLAB_class"] = np.bytes_("char")
        references = [[file[f"#refs#/{name}"].ref for name in NAMES]]
        file.create_dataset("d/names", data=references, dtype=h5py.ref_dtype)
    check(b"MATLAB 7.3 MAT-file".ljust(512) + buffer.getvalue()[512:], {"y": CELLS}, NAMES)


def r_file(tmp_path, value, write=rdata.write_rds):
    write(tmp_path / "r", value, compression=None)
    return (tmp_path / "r").read_bytes()


@pytest.mark.parametrize("header", ["X{:g}", "{:g} nm", "nm_{:.1f}"])
def test_a_wide_data_frame(in_process, tmp_path, header):
    frame = pd.DataFrame(VALUES, pd.Index(NAMES, object), [header.format(point) for point in AXIS])
    frame = frame.assign(C18=FAT, kind=pd.Categorical(["oat", None, "rye"]))
    content = r_file(tmp_path, {"grain": frame}, rdata.write_rda)
    check(gzip.compress(content), {"C18": CELLS, "kind": ["oat", "", "rye"]}, NAMES)


@pytest.mark.parametrize("first", [1, 101])
def test_a_data_frame_of_numbered_channels_needs_an_axis(in_process, tmp_path, first):
    names = [f"V{first + channel}" for channel in range(40)]
    content = r_file(tmp_path, pd.DataFrame(VALUES, columns=names).assign(fat=FAT))
    with pytest.raises(InputError, match="--axis"):
        read_bytes(content, "f")
    check(content, {"fat": CELLS}, axis="1100:1178")


def test_an_r_list_in_its_own_process(tmp_path):
    content = r_file(tmp_path, {"spc": VALUES, "wavelength": AXIS, "fat": FAT})
    check(lzma.compress(content), {"fat": CELLS})


def test_a_cut_file_is_refused():
    with pytest.raises(InputError, match="cut or damaged"):
        read_bytes(mat(X=VALUES, wl=AXIS)[:-30], "f")


def test_a_file_that_states_gigabytes_is_refused():
    header = b"X\n" + struct.pack(">3i", 2, 0x40202, 0x20300)
    with pytest.raises(InputError, match="damaged"):
        read_bytes(header + struct.pack(">2i", 19, 2**31 - 1), "f")


@pytest.mark.parametrize(
    ("parser", "argument", "cause"),
    [(os._exit, 11, "crashed"), (bytearray, 2**40, "over 3 GB"), (time.sleep, 60, "seconds")],
)
def test_a_parser_is_held_to_its_limits(monkeypatch, parser, argument, cause):
    if parser is time.sleep:
        monkeypatch.setattr(isolation, "MAX_SECONDS", 0.2)
    with pytest.raises(InputError, match=cause):
        isolation.parse_isolated("file", parser, argument)


def test_a_pls_toolbox_file_gives_its_reference_values(shared, in_process, caplog):
    corn = read(shared / "formats/matlab/eigenvector_corn.mat")
    assert {name: cells[0] for name, cells in corn.columns.items()} == {
        "Moisture": "10.448",
        "Oil": "3.687",
        "Protein": "8.746",
        "Starch": "64.838",
    }
    assert "mp6spec" in caplog.text
