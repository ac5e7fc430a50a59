import pickle

import numpy as np
import pytest

import edgenir
from edgenir import Features, Spectra
from edgenir_devices.spectra import Reason

SCANS = Spectra(
    [900, 950.5, 1000],
    [[0.1, 1 / 3, np.nan], [0.4, 0.5, 0.6], [7, 8, 9]],
    signal="absorbance",
    samples=["Müller, 1", "007", "C"],
    columns={"fat": ["22.5", "", "NA"], "note": ["=1+1", "", "x"]},
    faults={2: Reason("saturated", "Too bright.")},
)


def test_a_csv_file_reads_back_the_same(tmp_path):
    SCANS.to_csv(tmp_path / "t.csv")
    back = edgenir.read(tmp_path / "t.csv")
    assert (back.samples, back.signal) == (SCANS.samples, "absorbance")
    assert back.columns["note"][0] == "'=1+1"
    np.testing.assert_array_equal(back.axis, SCANS.axis)
    np.testing.assert_array_equal(back.values, [*SCANS.values[:2], [np.nan] * 3])


def test_a_frame_has_numbers_where_the_table_does():
    frame = SCANS.to_frame()
    assert list(frame.columns) == ["sample_id", "fat", "note", 900, 950.5, 1000]
    assert frame["sample_id"].tolist() == SCANS.samples
    np.testing.assert_array_equal(frame[["fat", 900]], [[22.5, 0.1], [np.nan, 0.4], [np.nan] * 2])
    assert SCANS.values[2, 0] == 7


@pytest.mark.parametrize("data", [SCANS, Features({"a_g": [1, 2, 3]}, SCANS.samples)])
def test_rows_are_chosen_as_scikit_learn_chooses_them(data):
    chosen = pickle.loads(pickle.dumps(data))[np.array([2, 1]), ...]
    assert (chosen.samples, chosen.shape) == (["C", "007"], (2, data.shape[1]))
    with pytest.raises(IndexError):
        data[:, 1:]
