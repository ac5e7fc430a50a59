"""One file to a scan: folders, duplicates, and reference values."""

import numpy as np
import pytest

from edgenir_devices.errors import InputError
from edgenir_devices.readers import iter_spectra, join_references, read, scan_key, to_floats

AXIS = np.arange(900.0, 1100, 4)


def curve(axis, level):
    return level + np.sin(axis / 60) / 4


def save(path, level=0.5, axis=AXIS, quantity="Absorbance"):
    values = curve(axis, level)
    values = values if quantity == "Absorbance" else 10**-values
    header = f"Wavelength (nm),{quantity}"
    np.savetxt(path, np.c_[axis, values], "%.7f", ",", header=header, comments="")


def test_other_axes_and_signals_are_put_on_the_first(tmp_path):
    save(tmp_path / "a.csv")
    save(tmp_path / "b.csv", 0.7, AXIS[::-1] + 1.5, "Reflectance")
    spectra = read(tmp_path)
    np.testing.assert_array_equal(spectra.axis, AXIS[1:])
    np.testing.assert_allclose(spectra.values[1], curve(AXIS[1:], 0.7), atol=1e-5)
    assert (spectra.samples, spectra.signal) == (["a", "b"], "absorbance")


def test_what_cannot_be_combined_is_refused(tmp_path):
    save(tmp_path / "a.csv")
    save(tmp_path / "b.csv", axis=AXIS + 500)
    with pytest.raises(InputError, match="shares no range"):
        read(tmp_path)
    save(tmp_path / "b.csv", quantity="Intensity")
    with pytest.raises(InputError, match=r"b\.csv is counts"):
        read(tmp_path)


def test_duplicates_count_once_and_lettered_samples_do_not(tmp_path):
    for ending, quantity in [("_i", "Intensity"), ("_r", "Reflectance"), ("_a", "Absorbance")]:
        save(tmp_path / f"leaf_20240101_120000{ending}.csv", quantity=quantity)
    save(tmp_path / "pear.csv")
    save(tmp_path / "pear_r.csv", quantity="Reflectance")
    save(tmp_path / "plum_a.csv", 0.6)
    save(tmp_path / "plum_r.csv", 0.7)
    assert read(tmp_path).samples == ["leaf_20240101_120000_a", "pear", "plum_a", "plum_r"]


def test_a_dat_file_is_the_duplicate_only_of_its_own_scan(tmp_path, shared):
    golden = shared / "instruments/golden/nirscan"
    (tmp_path / "leaf.csv").write_bytes((golden / "10_innospectra_gui_leaf_a.csv").read_bytes())
    for name, count in [("10_innospectra_gui_leaf_a", 1), ("11_innospectra_gui_leaf_b", 2)]:
        (tmp_path / "leaf.dat").write_bytes((golden / f"{name}.dat").read_bytes())
        assert len(read(tmp_path)) == count


def test_scan_keys():
    assert scan_key("x_20240101_120000_r.csv") == scan_key("in/X_20240101_120000.dat")
    assert scan_key("x.0") == scan_key("x.0.dpt") == scan_key("x.dpt")
    assert len(set(map(scan_key, ["x.0", "x.1", "x_a.csv", "x1.5.csv", "x1.6.csv"]))) == 5


def test_other_files_are_named_and_damage_is_an_error(tmp_path, caplog):
    (tmp_path / "photo.jpg").write_bytes(b"\xff\xd8\xff\xe0\0\x10JFIF\0")
    (tmp_path / "lab.csv").write_text("sample,fat\na,1\n")
    with pytest.raises(InputError, match="no spectra in the folder"):
        read(tmp_path)
    save(tmp_path / "a.csv")
    assert read(tmp_path).samples == ["a"]
    assert "photo.jpg" in caplog.text and "lab.csv" in caplog.text
    (tmp_path / "b.spc").write_bytes(b"\0" * 600)
    with pytest.raises(InputError, match=r"b\.spc"):
        read(tmp_path)


@pytest.fixture
def join(tmp_path):
    folder = tmp_path / "scans"
    folder.mkdir()
    for name in ("A1", "A10_20240101_120000", "B"):
        save(folder / f"{name}.csv")

    def join(table, **changes):
        (tmp_path / "lab.csv").write_text(table)
        return join_references(read(folder).replace(**changes), tmp_path / "lab.csv")

    return join


@pytest.mark.parametrize(
    "table",
    [
        "Sample;fat\na10;2,5\nA1;1,125\nA1;1,125\nZ;9\n",
        "fat,File name\n1.125,C:\\scans\\A1.csv\n2.5,A10_20240101_120000.csv\n",
    ],
)
def test_references_are_joined_by_name(join, table):
    np.testing.assert_array_equal(to_floats(join(table).columns["fat"]), [1.125, 2.5, np.nan])


def test_doubtful_references_are_refused(join):
    with pytest.raises(InputError, match="rows 1 and 2"):
        join("sample,fat\nA1,1\na1.csv,2\n")
    with pytest.raises(InputError, match="No scan is named"):
        join("sample,fat\nZ,1\n")
    with pytest.raises(InputError, match="'3' beside its spectrum"):
        join("sample,fat\nA1,1\n", columns={"Fat": ["3", "", ""]})


def test_the_files_after_a_damaged_one_are_still_given(tmp_path):
    save(tmp_path / "a.csv")
    (tmp_path / "b.0").write_bytes(b"\n\n\xfe\xfe cut")
    (tmp_path / "c.csv").write_bytes(b"")
    (tmp_path / "report.html").write_text('<img src="' + "x" * 200_000 + '">\n')
    save(tmp_path / "z.csv", 0.7)
    given = []
    with pytest.raises(InputError, match=r"2 files could not be read.\nb\.0: .*\nc\.csv: "):
        given.extend(block.samples[0] for block in iter_spectra(tmp_path))
    assert given == ["a", "z"]


def test_files_that_share_little_are_not_cut_down_to_it(tmp_path):
    save(tmp_path / "a.csv")
    save(tmp_path / "b.csv", axis=AXIS + 160)
    with pytest.raises(InputError, match="shares only 1060 to 1096 nm"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("samples", "table"),
    [
        (["009", "10", "x"], "sample,fat\n10,2.5\n9,1.5\n"),
        (["9", "10", "x"], "sample,fat\n10.0,2.5\n9.0,1.5\n"),
        (["9", "10", "09"], "sample,fat\n10,2.5\n9,1.5\n"),
        (["1", "2", "x"], "No,Sample number,fat\n1,2,2.5\n2,1,1.5\n"),
        (["p", "q", "x"], ",Probe,fat\n0,p,1.5\n1,q,2.5\n2,q,2.5\n"),
        (["p", "q", "x"], "ID,Name,fat\n1,p,1.5\n2,q,2.5\n"),
        (["p", "q", "x"], '"sample" "fat"\n"1" "p" 1.5\n"2" "q" 2.5\n'),
        (["p", "q", "x"], "sample,fat;;\np,1.5;;\nq,2.5;;\n"),
        (["p", "q", "x"], 'sample,lot,day,fat\np,1,5,"1,5"\nq,2,5,"2,5"\nx\n'),
        (["p", "q", "x"], "sample,lot,day,fat\np,1,5,1.5,\nq,2,5,2.5,\nx,3,5,,\n"),
        (["pe\u0302che", "q", "x"], "sample,fat\npêche,1.5\nq,2.5\n"),
    ],
)
def test_references_as_excel_pandas_and_r_save_them(join, samples, table):
    fat = join(table, samples=samples).columns["fat"]
    np.testing.assert_array_equal(to_floats(fat), [1.5, 2.5, np.nan])


def test_row_numbers_do_not_pass_for_sample_numbers(join):
    with pytest.raises(InputError, match="Either 'column 1' or 'Probe'"):
        join(",Probe,fat\n0,1,1.5\n1,2,2.5\n2,3,9.5\n", samples=["1", "2", "3"])
    with pytest.raises(InputError, match="No scan is named in the column 'sample'"):
        join("id,sample,fat\n1,p,1.5\n2,q,2.5\n", samples=["1", "2", "3"])


@pytest.mark.parametrize(
    "table",
    [
        "Probe,fat\nA1,1,5\nB,2,5\n",
        "Probe,fat\nZ,3\nA1,1,5\nB,2,5\n",
        '"sample","fat"\n"101",1,5\n"102",2,5\n',
        "sample,fat,protein\nA1,1,5,20,1\nB,2,5,21,3\n",
        "sample,fat,protein\nA1,1,5\nB,2\n",
        "sample,fat,note\nA1,1,5,\nB,2,5,\n",
        "sample,fat,note\nA1,1,5,\nB,2.5,\n",
        "sample,fat,,\nA1,1,5,\nB,2,,\n",
    ],
)
def test_unquoted_decimal_commas_between_commas_are_refused(join, table):
    with pytest.raises(InputError, match=r"decimal (comma|points)"):
        join(table)


def test_whole_numbers_side_by_side_are_no_decimal_commas(join):
    assert join("sample,fat,lot\nA1,1,5\nB,2,\n").columns["fat"] == ["1", "", "2"]


@pytest.mark.parametrize(
    "table", ["fat\nA1,1.5\nB,2.5\n", "sample,fat,note\n0,A1,1.5,\n1,B,2.5,\n"]
)
def test_references_with_an_unlabelled_index_are_refused(join, table):
    with pytest.raises(InputError, match="index_label=False"):
        join(table)


def test_any_key_that_both_tables_share_joins_them_and_names_the_samples(tmp_path):
    (tmp_path / "s.csv").write_text("Index,900,950,1000\n1,.1,.2,.3\n1,.1,.2,.4\n2,.5,.6,.7\n")
    (tmp_path / "lab.csv").write_text("Brix,index\n9.8,2\n11.4,1\n")
    joined = join_references(read(tmp_path / "s.csv"), tmp_path / "lab.csv")
    assert (joined.samples, joined.columns["Brix"]) == (["1", "1", "2"], ["11.4", "11.4", "9.8"])
