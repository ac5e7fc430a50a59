"""People's own tables: every way of saving one gives the same spectra."""

import csv
import io

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgenir_devices.errors import InputError
from edgenir_devices.features import read_features
from edgenir_devices.readers import iter_spectra, read, read_bytes, read_columns, to_floats
from edgenir_devices.readers.tables import numbers

AXIS = np.round(908.1 + 6.2 * np.arange(30), 1)
VALUES = np.round(np.random.default_rng(0).uniform(-0.1, 2, (12, 30)), 5)
NAMES = [f"apple {101 + row}" for row in range(12)]
FAT = 10.125 + np.arange(12)


def in_rows(label="{}"):
    header = ["Sample ID", "fat", *map(label.format, AXIS), "Temperature"]
    return [header, *([NAMES[row], FAT[row], *VALUES[row], 25.5] for row in range(12))]


def in_columns(corner="Wavelength (nm)", names=NAMES):
    return [[corner, *names], *([point, *VALUES[:, at]] for at, point in enumerate(AXIS))]


def text_of(rows, separator=",", mark=".", **options):
    stream = io.StringIO()
    cells = [[str(cell).replace(".", mark) for cell in row] for row in rows]
    csv.writer(stream, delimiter=separator, **options).writerows(cells)
    return stream.getvalue()


def parse(text, **options):
    (spectra,) = read_bytes(text.encode(), "t.csv", **options)
    return spectra


def assert_right(spectra, names=NAMES):
    np.testing.assert_array_equal(spectra.axis, AXIS)
    np.testing.assert_array_equal(spectra.values, VALUES)
    assert (spectra.samples, spectra.axis_unit, spectra.faults) == (names, "nm", {})


@pytest.mark.parametrize("table", [in_rows, in_columns])
@given(
    separator=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    title=st.sampled_from([[], [["Orchard trial, 2024"], []], [["Operator:", "A. N."]]]),
    before=st.integers(0, 1),
    after=st.integers(0, 2),
    start=st.sampled_from(["", "\ufeff"]),
)
def test_however_it_is_saved(table, separator, mark, quoting, ending, title, before, after, start):
    rows = [[""] * before + row + [""] * after for row in table()]
    text = text_of(title + rows, separator, mark, quoting=quoting, lineterminator=ending)
    spectra = parse(start + text)
    assert_right(spectra)
    if table is in_rows:
        np.testing.assert_array_equal(to_floats(spectra.columns["fat"]), FAT)


@pytest.mark.parametrize("label", ["X{}", "{} nm", "{}nm", "band_{}", "nir.{}", " {} "])
def test_headers_with_words(label):
    assert_right(parse(text_of(in_rows(label))))


@pytest.mark.parametrize(
    ("label", "signal"),
    [("{}", "unknown"), ("Abs_{}", "absorbance"), ("%R {} nm", "reflectance-percent")],
)
def test_the_signal_is_only_what_is_stated(label, signal):
    assert parse(text_of(in_rows(label))).signal == signal
    assert parse(text_of(in_rows(label)), signal="counts").signal == "counts"


def test_thousands_in_the_axis():
    spectra = parse('id,998,"1,000","1,002","1,004.5"\na,1,2,3,4\n')
    assert spectra.axis.tolist() == [998, 1000, 1002, 1004.5]


@pytest.mark.parametrize("name", ["0", "25", "2023"])
def test_a_column_with_a_number_for_a_name_stays_out(name):
    rows = in_rows()
    rows[0][1] = rows[0][-1] = name
    assert_right(parse(text_of(rows)))


@pytest.mark.parametrize("cell", ["9O8.1", "", "#REF!", "90811", "98.1", "908.1x", "908..1", "NaN"])
@pytest.mark.parametrize("label", ["{}", "abs_{} nm"])
@pytest.mark.parametrize("column", [2, 15, 31])
def test_a_damaged_point_in_the_header_is_not_dropped(cell, label, column):
    rows = in_rows(label)
    rows[0][column] = cell if cell in ("", "#REF!", "NaN") else label.format(cell)
    with pytest.raises(InputError, match=f"Column {column + 1} goes on with the spectra"):
        parse(text_of(rows))


@pytest.mark.parametrize("cell", ["1O87.9", "l087.9", "", "#REF!", "n/a", "about 908.1"])
@pytest.mark.parametrize("line", [2, 31])
def test_a_damaged_end_point_down_a_column_is_not_dropped(cell, line):
    rows = in_columns()
    rows[line - 1][0] = cell
    with pytest.raises(InputError, match=f"Line {line} has"):
        parse(text_of(rows))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_excels_unicode_text(encoding):
    text = "\ufeff" + text_of(in_rows(), "\t").replace("apple", "táo")
    (spectra,) = read_bytes(text.encode(encoding), "t.txt")
    assert_right(spectra, [name.replace("apple", "táo") for name in NAMES])


def test_micronir_export():
    header = ["", *AXIS, "Instrument Serial Number", "Temperature", "Notes", "Timestamp"]
    names = [f"pear-{row}.sam" for row in range(12)]
    rows = [[names[row], *VALUES[row], "S1-0042", 31.2, "", "1/2/2024"] for row in range(12)]
    spectra = parse(text_of([header, *rows]))
    assert_right(spectra, names)
    assert spectra.instruments == ["S1-0042"] * 12


@pytest.mark.parametrize("corner", ["", "Wavelength"])
def test_numbered_samples_either_way(corner):
    names = [str(1001 + row) for row in range(12)]
    columns = in_columns(corner, names)
    assert_right(parse(text_of(columns)), names)
    assert_right(parse(text_of(zip(*columns, strict=True))), names)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (in_columns("波长"), "looks like an axis"),
        (in_columns("波长", range(1001, 1013)), "across line 1 or down column 1"),
        (in_columns("", range(1000, 1120, 10)), "across line 1 or down column 1"),
        ([[1001 + row, *VALUES[row]] for row in range(12)], "No spectra"),
        ([["sample_id", "fat"], *([1001 + row, FAT[row]] for row in range(12))], "No spectra"),
        ([["id", *AXIS, *AXIS], ["a", *VALUES[0], *VALUES[1]]], "more than once"),
        ([*in_rows(), ["Sample ID", "fat", *AXIS + 1, "Temperature"]], "another table"),
        ([AXIS, VALUES[0], AXIS + 1, VALUES[1]], "another table"),
        ([[*AXIS, ""], [1, *VALUES[0]], [2, *VALUES[1]]], "one cell to the left"),
        ([[900 + 2 * at, 5, 0, 3100 + at] for at in range(30)], "both cells and decimals"),
        ([[f"X{at}" for at in range(101, 401)], [0.5] * 300], "no axis"),
        (in_rows()[:1], "no spectra below"),
        ([*in_columns()[:20], ["gap", 1], *in_columns()[20:]], "go on at line 22"),
    ],
)
def test_what_is_doubtful_is_refused(rows, cause):
    with pytest.raises(InputError, match=cause):
        parse(text_of(rows))


def test_reference_values_above_spectra_in_columns():
    header, *rows = in_columns()
    spectra = parse(text_of([header, ["fat", *FAT], *rows], ";", ","))
    assert_right(spectra)
    np.testing.assert_array_equal(to_floats(spectra.columns["fat"]), FAT)


def test_a_name_with_digits_is_no_point():
    header, *rows = in_columns()
    columns = [header, ["K232", *FAT], *rows]
    assert_right(parse(text_of(columns)))
    assert_right(parse(text_of(zip(*columns, strict=True))))


def test_a_long_table():
    rows = [
        [NAMES[row], point, VALUES[row, at], FAT[row]]
        for row in range(12)
        for at, point in enumerate(AXIS)
    ]
    spectra = parse(text_of([["sample", "wavelength", "absorbance", "fat"], *rows]))
    assert_right(spectra)
    np.testing.assert_array_equal(to_floats(spectra.columns["fat"]), FAT)


def test_repeated_headers_remarks_and_totals_are_no_scans(caplog):
    header, *rows = in_rows()
    total = ["Total", 1, *VALUES.sum(axis=0), 1]
    assert_right(parse(text_of([header, *rows[:5], header, ["# lunch"], *rows[5:], total])))
    assert "line 16" in caplog.text


@pytest.mark.parametrize("cell", ["oops", "true", "1_0", "[1]", "1e20", '"1,234"', "1,2", "1],[2"])
def test_a_bad_row_spoils_only_itself(cell):
    spectra = parse(text_of(in_rows()).replace(str(VALUES[3, 7]), cell))
    assert list(spectra.faults) == [3]
    np.testing.assert_array_equal(np.delete(spectra.values, 3, 0), np.delete(VALUES, 3, 0))


def test_a_lost_cell_does_not_pull_the_temperature_into_the_spectrum():
    spectra = parse(text_of(in_rows()).replace(f",{VALUES[3, 7]}", ""))
    assert "Line 5 has 32 cells" in spectra.faults[3].text
    assert np.isnan(spectra.values[3]).all()


@pytest.mark.parametrize("cell", ["", "NaN", "NA"])
def test_a_missing_value_is_nan(cell):
    spectra = parse(text_of(in_rows()).replace(str(VALUES[3, 7]), cell))
    assert np.argwhere(np.isnan(spectra.values)).tolist() == [[3, 7]]
    assert not spectra.faults


@given(
    st.lists(st.floats(-1e9, 1e9), min_size=30, max_size=30), st.sampled_from(["{!r}", "{:+.17e}"])
)
def test_numbers_are_read_exactly(values, form):
    text = text_of([["id", *AXIS], ["a", *VALUES[0]], ["b", *map(form.format, values)]])
    assert parse(text).values[1].tolist() == values


def test_quoted_names_keep_their_text():
    rows = in_rows()
    names = ['a, "b"', "two\nlines", '5" dish', *NAMES[3:]]
    for row, name in zip(rows[1:], names, strict=True):
        row[0] = name
    assert_right(parse(text_of(rows)), names)


def test_a_big_table_comes_in_blocks(tmp_path):
    path = tmp_path / "big.csv"
    path.write_text(text_of([AXIS]) + text_of(VALUES) * 800 + "0.5,0.5\n")
    assert max(map(len, iter_spectra(path))) < 5000
    spectra = read(path)
    assert (spectra.samples[-1], list(spectra.faults)) == ("big.csv:9601", [9600])
    np.testing.assert_array_equal(spectra.values[-13:-1], VALUES)


@pytest.mark.parametrize("table", [in_rows, in_columns])
def test_a_workbook(tmp_path, table):
    book = openpyxl.Workbook()
    book.active.append(["Notes only"])
    sheet = book.create_sheet("scans")
    for row in [["Orchard trial"], [], *table()]:
        sheet.append([None, *row])
    book.save(tmp_path / "t.xlsx")
    assert_right(read(tmp_path / "t.xlsx"))
    sheet["XFD1048576"] = 1
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="stray cell"):
        read(tmp_path / "t.xlsx")


def test_a_plain_table(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("Lab results\n\nid;fat;mass\n1,5;10,448;1.234,5\nb;NA;2,5\nc;3;1.234\n")
    columns = read_columns(path)
    assert columns["id"] == ["1,5", "b", "c"]
    np.testing.assert_array_equal(to_floats(columns["fat"]), [10.448, np.nan, 3])
    assert to_floats(columns["mass"][:2]).tolist() == [1234.5, 2.5]
    with pytest.raises(InputError, match=r"Row 3 of mass holds '1\.234'"):
        to_floats(columns["mass"], "mass")


@pytest.mark.parametrize("cell", ["<0.5", "inf", "1,234", "1_0"])
def test_a_cell_that_is_no_number_is_named(cell):
    with pytest.raises(InputError, match=f"Row 2 .*{cell}"):
        to_floats(["1", cell])


@pytest.mark.parametrize("cell", ["true", "null", "[1]", '"0.5 "', "1],[2", "{}"])
def test_what_only_json_would_take_is_not_read_down_a_column(cell):
    text = text_of(in_columns(), "\t").replace(str(VALUES[3, 7]), cell)
    value = parse(text).values[3, 7]
    assert value == 0.5 if "0.5" in cell else np.isnan(value)


def as_r_writes(rows, separator):
    """write.table: quoted names, and no header over the names of the rows."""
    header, *body = rows
    lines = [[f'"{cell}"' for cell in header[1:]], *([f'"{row[0]}"', *row[1:]] for row in body)]
    return "".join(separator.join(map(str, cells)) + "\n" for cells in lines)


@pytest.mark.parametrize("separator", " \t,")
def test_a_table_from_r(separator):
    spectra = parse(as_r_writes(in_rows("X{}"), separator))
    assert_right(spectra)
    np.testing.assert_array_equal(to_floats(spectra.columns["fat"]), FAT)
    assert_right(parse(as_r_writes(in_columns(), separator)))
    assert_right(parse(as_r_writes([[at, *row] for at, row in enumerate(in_columns())], separator)))


def test_an_unheaded_last_column_does_not_shift_the_spectrum():
    rows = [["id", *map(str, AXIS)], *([NAMES[at], *VALUES[at].tolist(), 25.5] for at in range(12))]
    quoted_header = text_of(rows[:1], quoting=csv.QUOTE_ALL) + text_of(rows[1:])
    for text in (text_of(rows), quoted_header, as_r_writes([["", *rows[0]], *rows[1:]], ",")):
        with pytest.raises(InputError, match="one cell more than the header"):
            parse(text)


def without_index_label(rows):
    """As pandas' to_csv(index_label=False) writes a table whose first column is the index."""
    return text_of([rows[0][1:], *rows[1:]])


def numbered(rows):
    return [[at, *row] for at, row in enumerate(rows, -1)]


def test_an_index_with_no_label_is_read_where_the_axis_shows_it():
    assert_right(parse(without_index_label([[row[0], *row[2:]] for row in in_rows()])))
    assert_right(parse(without_index_label(in_columns())))
    assert_right(parse(without_index_label(numbered(in_columns()))))
    spectra = parse(without_index_label(numbered([AXIS, *VALUES])))
    assert_right(spectra, list(map(str, range(12))))


@pytest.mark.parametrize("last", [25.5, ""])
@pytest.mark.parametrize("index", [numbered, list])
def test_an_index_with_no_label_is_named_where_it_is_doubtful(index, last):
    header, *rows = in_rows()
    with pytest.raises(InputError, match="index_label=False"):
        parse(without_index_label(index([header, *([*row[:-1], last] for row in rows)])))


def test_a_spare_separator_after_each_row_is_no_shift():
    header, *rows = in_rows()
    assert_right(parse(text_of([header]) + text_of([*row, ""] for row in rows)))


@pytest.mark.parametrize("rows", [[row[:-1] for row in in_rows()], in_columns()])
@pytest.mark.parametrize(("separator", "padding"), [",;", (",", ";;"), (";", ",,"), "\t;"])
def test_padding_with_another_separator(rows, separator, padding):
    assert_right(parse(text_of(rows, separator, lineterminator=padding + "\r\n")))


def test_a_comma_file_that_excel_saved_again_with_semicolons():
    rows = [row[:-1] for row in in_rows()]
    rows[1][0], rows[2][0] = names = ["a;b", "c, d"]
    cells = [[*line.split(";"), ""][:2] for line in text_of(rows).splitlines()]
    assert_right(parse(text_of(cells, ";")), [*names, *NAMES[2:]])
    with pytest.raises(InputError, match="Both commas and semicolons"):
        parse(text_of(rows, lineterminator=";checked\n"))


@pytest.mark.parametrize("separator", " ,")
def test_a_table_from_numpy(separator):
    names = [f"A{row}" for row in range(12)]
    assert_right(parse("# " + text_of(in_columns("nm", names), separator)), names)
    rows = "# " + text_of([AXIS, *VALUES], separator)
    assert_right(parse(rows), [f"t.csv:{row + 1}" for row in range(12)])


@pytest.mark.parametrize("corner", ["Unnamed: 0", "...1", "Sample #", "Sample number"])
def test_other_headers_over_the_names(corner):
    assert_right(parse(text_of(in_rows()).replace("Sample ID", corner)))


def test_an_underscore_for_the_decimal_mark_loses_no_point():
    header, *rows = in_rows()
    header[2:-1] = [f"x{point:g}".replace(".", "_") for point in AXIS]
    assert_right(parse(text_of([header, *rows])))
    header[2:-1] = [f"{point:.0f}p5" if at % 5 else point for at, point in enumerate(AXIS)]
    with pytest.raises(InputError, match="Column 4 goes on"):
        parse(text_of([header, *rows]))


@pytest.mark.parametrize(
    "header",
    [
        [["Sample ID", "fat", "Wavelength (nm)"], ["", "", *AXIS]],
        [["Sample ID", "fat", *AXIS], ["", "g/100 g"]],
        [["", "lab", *["nir"] * 30], ["", "fat", *AXIS], ["sample_id"]],
    ],
)
def test_a_header_of_several_rows(header):
    spectra = parse(text_of([*header, *(row[:-1] for row in in_rows()[1:])]))
    assert_right(spectra)
    np.testing.assert_array_equal(to_floats(spectra.columns["fat"]), FAT)


def test_an_indented_title_names_no_instrument():
    spectra = parse(text_of([["", "Absorbance of apples"], *in_rows()]))
    assert (spectra.instruments, spectra.meta["format"]) == (None, "table")


def test_a_header_saved_in_another_way_is_no_scan():
    header, *rows = in_rows()
    first, second = text_of([header, *rows[:5]]), [["sample_id", "Fat", *header[2:]], *rows[5:]]
    assert_right(parse(first + text_of(second)))
    assert_right(parse(first + "\ufeff" + text_of(second, quoting=csv.QUOTE_ALL)))
    with pytest.raises(InputError, match="Line 7 starts another table"):
        parse(first + text_of([row[1], row[0], *row[2:]] for row in second))


def test_a_spreadsheets_last_rows_are_no_scans():
    remark = ["Measured by AB on Monday", *[""] * 32]
    assert_right(parse(text_of([*in_rows(), ["Grand Total:", 1, *VALUES.sum(axis=0), 1], remark])))


def test_ditto_marks_do_not_join_rows():
    with pytest.raises(InputError, match="quote opens on line 2"):
        parse(text_of(in_rows()).replace(",25.5\r", ',"\r'))


@pytest.mark.parametrize(
    "names",
    [
        ["Abs", "Abs.1"],
        ["Absorbance (A1)", "Absorbance (A2)"],
        ["raw", "cooked"],
        ["Time", "Sage"],
        ["raw", "Index"],
    ],
)
def test_no_column_is_lost_for_its_name(names):
    spectra = parse(text_of(row[:3] for row in in_columns(names=names)))
    assert spectra.samples == names
    np.testing.assert_array_equal(spectra.values, VALUES[:2])


@pytest.mark.parametrize(("name", "cells"), [("Time", np.arange(30) / 10), ("Temp", [25.5] * 30)])
def test_a_reading_beside_the_samples_is_left_out_with_a_note(name, cells, caplog):
    rows = [[*row, cell] for row, cell in zip(in_columns(), [name, *cells], strict=True)]
    assert_right(parse(text_of(rows)))
    assert f"left out '{name}'" in caplog.text


def test_what_stands_beside_an_absorbance_is_left_out_with_a_note(caplog):
    spectra = parse(text_of(row[:3] for row in in_columns(names=["Absorbance", "smoothed"])))
    np.testing.assert_array_equal(spectra.values, VALUES[:1])
    assert "left out 'smoothed'" in caplog.text


def test_a_column_that_starts_with_missing_values_is_kept():
    rows = in_columns()
    for row in rows[1:-1]:
        row[1] = "NA"
    spectra = parse(text_of(rows))
    assert (spectra.samples, spectra.values[0, -1]) == (NAMES, VALUES[0, -1])


def melted(count):
    rows = [[row, AXIS[at], VALUES[row, at]] for at in range(30) for row in range(count)]
    return [["sample", "wavelength", "value"], *rows]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (melted(2), "Sort by sample"),
        (melted(12), "Sort by sample"),
        (zip(*in_rows("X{}"), strict=True), "as in 'X908.1'"),
        (zip(*in_rows("{} nm"), strict=True), "as in '908.1 nm'"),
        ([[line] for line in text_of(in_rows()).splitlines()], "all in one cell"),
    ],
)
def test_an_axis_in_the_wrong_form_is_named(rows, cause):
    with pytest.raises(InputError, match=cause):
        parse(text_of(rows))


def test_a_long_row_does_not_make_up_for_a_short_one():
    rows = in_columns()
    rows[21].insert(0, rows[20].pop())
    with pytest.raises(InputError, match="Line 21 has 12 cells"):
        parse(text_of(rows))


def test_a_header_sorted_as_text_loses_no_point():
    spectra = parse("id,X10000,X4000,X5500,X7000,X8500\na,5,1,2,3,4\n")
    assert spectra.axis.tolist() == [4000, 5500, 7000, 8500, 10000]
    assert spectra.values.tolist() == [[1, 2, 3, 4, 5]]


def test_detectors_may_overlap_in_either_layout():
    axis = [*range(900, 1001, 5), *range(972, 1700, 30)]
    rows = [["Wavelength", *axis], ["flour", *np.linspace(0.4, 0.5, len(axis))]]
    for table in (rows, zip(*rows, strict=True)):
        assert parse(text_of(table)).axis.tolist() == axis


def test_two_spectra_on_different_axes_are_no_overlap():
    rows = [["Wavelength", *AXIS, *AXIS + 1], ["flour", *VALUES[0], *VALUES[1]]]
    for table in (rows, zip(*rows, strict=True)):
        with pytest.raises(InputError, match="turns back"):
            parse(text_of(table))


def beside_axis(header, *columns, axis=AXIS):
    return text_of([*header, *zip(axis, *columns, strict=True)], ";")


LIGHT = np.round(2000 + 500 * VALUES[1:4])


@pytest.mark.parametrize(
    ("text", "signal"),
    [
        (beside_axis([["nm", "A"]], VALUES[0]), "absorbance"),
        (beside_axis([["nm", "", "Abs"]], 1e7 / AXIS, VALUES[0]), "absorbance"),
        (beside_axis([], 1e7 / AXIS, VALUES[0]), "unknown"),
        (beside_axis([], VALUES[0], range(30)), "unknown"),
        (
            beside_axis([["Wvl", "DN (Ref.)", "DN (Target)", "Reflect. %"]], *LIGHT[:2], VALUES[0]),
            "reflectance-percent",
        ),
        (
            "Name: 01U1\0\0\0\n"
            + beside_axis([["Wave", "Dark", "Ref", "Sample", "Absorbance"]], *LIGHT, VALUES[0]),
            "absorbance",
        ),
        (
            "X Units: Wavelength (micrometers)\nY Units:Absorbance\n"
            + beside_axis([], VALUES[0], axis=AXIS / 1000),
            "absorbance",
        ),
    ],
    ids=["symbol", "wavenumbers", "unheaded", "pixels", "raw", "padded", "micrometres"],
)
def test_one_scan_is_one_spectrum(text, signal):
    spectra = parse(text)
    np.testing.assert_allclose(spectra.axis, AXIS)
    assert (spectra.values.tolist(), spectra.signal) == ([VALUES[0].tolist()], signal)


@pytest.mark.parametrize("names", [["D", "R", "S"], ["dark", "white", "milk"]])
def test_raw_channels_are_not_taken_for_samples(names):
    text = beside_axis([["nm", *names]], *LIGHT)
    with pytest.raises(InputError, match=r"raw channels.*--layout columns"):
        parse(text)
    assert parse(text, layout="columns").samples == names


def test_a_second_axis_is_not_taken_for_a_spectrum():
    with pytest.raises(InputError, match="Column 3 is another axis"):
        parse(beside_axis([], VALUES[0], AXIS + 2, VALUES[1]))
    header, *rows = in_rows()
    for again in (1e7 / AXIS, AXIS / 1000, range(1, 31)):
        assert_right(parse(text_of([header, ["", "", *again, ""], *rows])))


def test_a_row_of_counts_is_not_taken_for_the_axis():
    rows = [[200 + row, 1169 + row, 1165 + row, 1152, 79.8] for row in range(30)]
    with pytest.raises(InputError):
        parse(text_of([list("WDRSP"), *rows], "\t"))


@pytest.mark.parametrize("label", ["wl{}", "X{}", "{}"])
def test_numbered_channels_need_an_axis(label, tmp_path):
    rows = in_rows()
    rows[0][2:-1] = map(label.format, range(1, 31))
    with pytest.raises(InputError, match=r"30 channels.*--axis") as caught:
        parse(text_of(rows))
    assert caught.type is InputError
    (tmp_path / "axis.txt").write_text("nm\n" + "\n".join(map(str, AXIS)).replace(".", ","))
    for axis in (AXIS, tmp_path / "axis.txt", ",".join(map(str, AXIS))):
        assert_right(parse(text_of(rows), axis=axis))
    for axis in ("908.1:1087.9", "908.1:1087.9:6.2"):
        np.testing.assert_allclose(parse(text_of(rows), axis=axis).axis, AXIS)
    with pytest.raises(InputError, match="gives 29 points, and the spectra have 30"):
        parse(text_of(rows), axis=AXIS[1:])


def test_an_axis_for_bare_numbers_and_for_channels_down_a_column():
    np.testing.assert_array_equal(parse(text_of(VALUES), axis=AXIS).values, VALUES)
    with pytest.raises(InputError, match="No header says which columns"):
        parse(text_of(VALUES), axis="900:1000")
    text = beside_axis([["Pixel", *NAMES]], *VALUES, axis=range(30))
    with pytest.raises(InputError, match="--axis"):
        parse(text)
    assert_right(parse(text, axis=AXIS))


def test_the_options_say_what_the_file_does_not():
    text = text_of(in_columns("Длина волны", [f"Яблоко {row}" for row in range(12)]), "!")
    options = {"layout": "columns", "delimiter": "!", "encoding": "cp1251"}
    (spectra,) = read_bytes(text.encode("cp1251"), "t.csv", **options)
    assert_right(spectra, [f"Яблоко {row}" for row in range(12)])


@pytest.mark.parametrize(
    "options",
    [
        *({name: "sideways"} for name in ("layout", "delimiter", "decimal", "encoding", "axis")),
        {"encoding": "hex"},
        {"axis": "900:1000:7"},
        {"axis": "900:1000:0"},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(InputError, match=next(iter(options.values()))):
        parse(text_of(in_rows()), **options)


def test_a_named_decimal_mark_settles_thousands(tmp_path):
    (path := tmp_path / "t.csv").write_text("id;length_cm;weight_g\na;14,5;1.250\nb;12,5;470,5\n")
    with pytest.raises(InputError, match=r"'1\.250'.*--decimal"):
        read_features(path).get("weight_g")
    assert read_features(path, decimal=",").get("weight_g").tolist() == [1250, 470.5]


def test_units_in_a_row_or_in_the_cells(tmp_path):
    (path := tmp_path / "t.csv").write_text(
        "id,length,weight,fat\n,[cm],,\na,14,0.4 kg,2 %\nb,9,1kg,3 g/kg\n"
    )
    table = read_features(path)
    assert table.matrix(["length_mm", "weight_g"]).tolist() == [[140, 400], [90, 1000]]
    with pytest.raises(InputError, match="one unit"):
        table.get("fat")


def test_a_workbooks_cells_and_sheets(tmp_path):
    book = openpyxl.Workbook()
    for sheet, share in ((book.active, 0.225), (book.create_sheet("Second"), 0.07)):
        sheet.append(["id", "shown", "quoted", 900, 950, 1000])
        sheet.append(["a", share, 1.5, 0.397, 0.4, 0.41])
        for cell, code in zip("BCD", ["0.0%", '0.0"%"', "0%"], strict=True):
            sheet[f"{cell}2"].number_format = code
    book.save(path := tmp_path / "t.xlsx")
    assert read(path).columns == {"id": ["a"], "shown": ["22.5"], "quoted": ["1.5"]}
    assert read(path).values[0, 0] == 39.7
    assert (
        read(path, sheet="second").columns["shown"] == read_columns(path, sheet=2)["shown"] == ["7"]
    )
    with pytest.raises(InputError, match="It has: Sheet, Second"):
        read(path, sheet="third")


@pytest.mark.parametrize("has_simdjson", [True, False])
def test_a_big_table_with_odd_rows_and_a_late_accent(has_simdjson, monkeypatch):
    if not has_simdjson:
        monkeypatch.setattr(numbers, "find_spec", lambda _: None)
    header, *rows = in_rows()
    rows = [list(row) for row in rows * 100]
    rows[-1][0], rows[100][5], rows[500][5], rows[900][5] = "Müller", "[1]", "true", "9" * 25
    (spectra,) = read_bytes(text_of([header, *rows]).encode("cp1252"), "t.csv")
    assert (spectra.samples[-1], sorted(spectra.faults)) == ("Müller", [100, 500, 900])
    np.testing.assert_array_equal(spectra.values[-240:], np.tile(VALUES, (20, 1)))


def test_evenly_numbered_samples_are_no_axis():
    with pytest.raises(InputError, match="--layout columns"):
        parse(beside_axis([["sample_id", "fat"]], VALUES[0], axis=range(400, 700, 10)))


def test_a_column_sorted_as_text_is_put_in_order():
    header, *rows = in_columns()
    assert_right(parse(text_of([header, *sorted(rows, key=lambda row: str(row[0]))])))


@pytest.mark.parametrize("rows", [1, 2])
@pytest.mark.parametrize("mark", [",", ", ", "; ", "\t "])
def test_spaces_in_long_headers_are_not_the_delimiter(rows, mark):
    header = mark.join(["time", *(f"absorbance {850 + 2 * point} nm" for point in range(100))])
    row = mark.join(["2024-01-04 19:02:00", *(repr(2.5 + point / 7) for point in range(100))])
    (spectra,) = read_bytes((header + f"\n{row}" * rows + "\n").encode(), "t.csv")
    assert spectra.values[:, 0].tolist() == [2.5] * rows


@pytest.mark.parametrize("place", [1, 2])
def test_spectra_to_the_left_of_their_axis_are_read(place):
    rows = [["A1", "A2"], *([f"0.{311 + at**2}", f"0.{523 - at**2}"] for at in range(12))]
    for row, point in zip(rows, ["wavelength", *map(str, range(900, 960, 5))], strict=True):
        row.insert(place, point)
    (spectra,) = read_bytes("".join(",".join(r) + "\n" for r in rows).encode(), "t.csv")
    assert spectra.samples == ["A1", "A2"]
    assert spectra.values[:, 0].tolist() == [0.311, 0.523]


@pytest.mark.parametrize("corner", ["Wavelength", "Sample"])
@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_steps_of_one_nanometre_beside_lot_numbers_are_never_transposed(layout, corner):
    axis, lots = 900 + np.arange(120), 24001 + 7 * np.arange(9)
    values = np.round(VALUES[:9, :1] + np.sin(axis / 40) + 2, 5)
    rows = [[corner, *axis], *([lot, *row] for lot, row in zip(lots, values, strict=True))]
    text = text_of(rows if layout == "rows" else zip(*rows, strict=True))
    if (layout, corner) != ("rows", "Sample"):
        with pytest.raises(InputError, match="--layout"):
            parse(text)
    spectra = parse(text, layout=layout)
    assert (spectra.axis.tolist(), spectra.samples) == (axis.tolist(), list(map(str, lots)))
    np.testing.assert_array_equal(spectra.values, values)


def test_one_clear_number_settles_the_decimal_mark():
    values = np.round(np.linspace(0.997, 1.4, 100), 3)
    rows = [["nm", "A7"], *([900 + 2 * at, f"{value:.3f}"] for at, value in enumerate(values))]
    np.testing.assert_array_equal(parse(text_of(rows, "\t", ",")).values, [values])
    del rows[1]
    assert "--decimal" in parse(text_of(rows, "\t", ",")).faults[0].text
