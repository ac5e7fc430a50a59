"""A cut file is refused, and no damage ends in anything but a message."""

import gzip
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgenir_devices.errors import InputError
from edgenir_devices.readers import read_bytes, read_columns, streams
from edgenir_devices.readers.tables.lines import LineReader

# These formats state their own length.
COUNTED = [
    "opus/PACIFIC_COD_LPW202001202_100_OA1.0",
    "micronir/JDSU_Phar_Rotate_S06_1_20171009_1540.spc",
    "thermo_spa/sample1.spa",
    "jcamp/dupinc2.jdx",
    "jcamp/PE1800.DX",
    "neospectra/127.xlsx",
    "nirscan_csv/acetaminophen_01.csv",
    "nirscan_csv/1_TF_COR_111_FOL-1_AB_herbario_20231110_141715_r.csv",
    "ocean/OO_comma.txt",
]
PLAIN = [
    "nirscan_csv/CoconutOil.csv",
    "nirscan_csv/20230827093819.csv",
    "scio/scan.csv",
    "foss/foss_xds_wheat2_sensAIfood.csv",
]
TABLE = "id," + ",".join(map(str, range(900, 1000, 2))) + "\n"
TABLE += "".join(f"s{row}," + ",".join([f"0.{row}234"] * 50) + "\n" for row in range(1, 6))


@pytest.mark.parametrize("name", COUNTED)
@given(share=st.floats(0, 1))
def test_a_cut_file_is_refused(shared, name, share):
    content = (shared / "formats" / name).read_bytes()
    with pytest.raises(InputError):
        read_bytes(content[: int(share * (len(content) - 45))], "cut")


def test_a_half_copied_opus_file_does_not_give_its_raw_block(shared):
    with pytest.raises(InputError, match="cut or damaged"):
        read_bytes((shared / "formats" / COUNTED[0]).read_bytes()[:117_000], "cod.0")


@given(end=st.integers(len(TABLE.splitlines()[0]), len(TABLE)))
def test_a_cut_table_gives_only_whole_rows(end):
    whole = read_bytes(TABLE.encode(), "t.csv")[0].values
    with suppress(InputError):
        (cut,) = read_bytes(TABLE[:end].encode(), "t.csv")
        for row, values in enumerate(cut.values):
            assert row in cut.faults or np.isnan(values).any() or (values == whole[row]).all()


def test_two_columns_cut_in_the_last_number_are_refused():
    text = "".join(f"{900 + 2 * point},0.{5000 + point}\n" for point in range(40))
    assert read_bytes(text[:-1].encode(), "t.dpt")[0].values[0, -1] == 0.5039
    with pytest.raises(InputError, match="cut"):
        read_bytes(text[:-2].encode(), "t.dpt")


@pytest.mark.parametrize(
    ("cells", "lost"),
    [
        ([str(41_000 + 37 * point) for point in range(40)], 1),
        ([repr(1e-5 + point * 1.37e-7) for point in range(40)], 1),
        ([f"{0.5 + point / 200:.3f}" for point in range(12)], 1),
        ([f"{-0.5 - point / 200:.3f}" for point in range(40)], 5),
    ],
    ids=["counts", "exponents", "few points", "only a sign"],
)
def test_any_kind_of_number_that_is_cut_is_noticed(cells, lost):
    text = ",".join(str(900 + 2 * point) for point in range(len(cells))) + "\n" + ",".join(cells)
    assert not read_bytes(text.encode(), "t.csv")[0].faults
    assert "cut" in read_bytes(text[:-lost].encode(), "t.csv")[0].faults[0].text


def test_a_cut_reference_value_after_the_spectrum_is_noticed():
    text = "900,910,920,fat" + "".join(f"\n0.1,0.2,0.4,{10 + row / 2:.1f}" for row in range(12))
    assert not read_bytes(text.encode(), "t.csv")[0].faults
    assert list(read_bytes(text[:-3].encode(), "t.csv")[0].faults) == [11]


@pytest.mark.parametrize("lost", [3, 5])
def test_a_cut_table_of_features_is_refused(tmp_path, lost):
    text = "id,defect_cm2" + "".join(f"\nA{row},{10 + row / 2:.1f}" for row in range(12))
    (path := tmp_path / "fruit.csv").write_text(text)
    assert read_columns(path)["defect_cm2"][-1] == "15.5"
    path.write_text(text[:-lost])
    with pytest.raises(InputError, match="cut"):
        read_columns(path)


@pytest.mark.parametrize(
    "name", ["asd/3L9257.000", "opus/MMP_2107_Test1.001", *COUNTED[:3], "opus_dpt/RS-1.dpt"]
)
@pytest.mark.parametrize("share", [0.55, 0.7, 0.9])
def test_a_file_whose_end_was_never_written_gives_no_wrong_value(shared, name, share):
    content = (shared / "formats" / name).read_bytes()
    with suppress(InputError):
        cut = read_bytes(content[: int(share * len(content))].ljust(len(content), b"\0"), "cut")
        np.testing.assert_array_equal(cut[0].values, read_bytes(content, "whole")[0].values)


@pytest.mark.parametrize("piece", [1, 7, 10**6])
def test_rows_do_not_depend_on_where_the_text_is_divided(piece):
    text = 'a,b\r\n\r\n"two\r\nlines",5 mm\r\n,,\r\n"x\n\ny",2\rlast,3'
    reader = LineReader(text[at : at + piece] for at in range(0, len(text), piece))
    rows = [row for rows in reader for row in zip(*rows, strict=True)]
    assert rows == [(1, "a,b"), (3, '"two\nlines",5 mm'), (6, '"x\n\ny",2'), (9, "last,3")]
    assert reader.unterminated_line == 9


@pytest.mark.parametrize("name", COUNTED + PLAIN)
@given(
    place=st.floats(0, 1),
    removed=st.integers(0, 30),
    added=st.binary(max_size=8) | st.text('",;\t\n.-09e#= ', max_size=6).map(str.encode),
)
def test_damage_gives_spectra_or_a_message(shared, name, place, removed, added):
    content = (shared / "formats" / name).read_bytes()
    at = int(place**3 * len(content))  # mostly in the header
    try:
        blocks = read_bytes(content[:at] + added + content[at + removed :], "scan")
    except InputError as error:
        assert str(error).startswith("scan")
    else:
        assert blocks and all(len(block.samples) == len(block) for block in blocks)


def test_gzip_is_read_whole_or_not_at_all(monkeypatch):
    packed = gzip.compress(TABLE.encode())
    assert read_bytes(packed, "t.csv.gz")[0].values.shape == (5, 50)
    with pytest.raises(InputError, match="cut or damaged"):
        read_bytes(packed[:-6], "t.csv.gz")
    monkeypatch.setattr(streams, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(InputError, match="unpacks to over"):
        read_bytes(packed, "t.csv.gz")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (TABLE.encode("utf-16-le"), "another encoding"),
        (TABLE.encode("utf-32"), "another encoding"),
        (b"1" * 5_000_000, "limit"),
        (TABLE.replace("s2", '"s2').encode(), "quote opens on line 3"),
    ],
    ids=["empty", "unmarked utf-16", "utf-32", "long", "quote"],
)
def test_the_cause_is_named(content, cause):
    with pytest.raises(InputError, match=cause):
        read_bytes(content, "t.csv")
