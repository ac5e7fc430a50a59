from itertools import permutations

import numpy as np
import openpyxl
import pytest

import edgenir
from edgenir.records import Record, chain, laboratory
from tests.helpers import column, edgenir_cli, json_lines


def attach(tmp_path, text, *options):
    (tmp_path / "lab.csv").write_text(text)
    return edgenir_cli("records", "attach", tmp_path / "lab.csv", *options)


def test_the_export_feeds_train(scan_mixtures, tmp_path, records):
    spectra = scan_mixtures(40, "--note", "1200", "--operator", "7")
    edgenir_cli("check", "demo")
    rows = zip(spectra.samples, spectra.columns["fat"], strict=True)
    lines = [f"{name.lower()};{fat.replace('.', ',')}0\n" for name, fat in rows]
    assert (
        attach(tmp_path, "Results of week 3\n\nSample ID;Fat (%)\n" + "".join(lines)).exit_code == 0
    )
    export, model = tmp_path / "export.csv", tmp_path / "new.enir"
    export.write_text(edgenir_cli("records", "export").stdout)

    table = edgenir.read(export)[:40]
    assert (table.signal, table.samples) == ("absorbance", spectra.samples)
    assert np.array_equal(table.values[7], records.get(8).scans.values[0])
    assert np.array_equal(column(table, "Fat (%)"), column(spectra, "fat"))
    run = edgenir_cli("train", export, "--target", "fat", "--method", "pls", "-o", model)
    assert run.exit_code == 0, run.output
    assert edgenir.load(model).targets[0].metrics["rmse"] < 1
    assert not chain.verify(records).problems


def test_a_correction_is_a_new_entry_and_wins(records):
    records.add(Record(sample="A"))
    for value in ("fat=1", "water=70", "FAT=2,5", "fat=2.5"):
        edgenir_cli("records", "attach", "--sample", "A", "--value", value)
    assert records.get(1).laboratory == {"fat": "2.5", "water": "70"}
    entries = edgenir_cli("records", "export", "--kind", "laboratory", "--format", "json")
    assert [entry["about"] for entry in json_lines(entries)] == [1, 1, 1]


def test_a_name_that_comes_back_on_another_day_is_not_guessed_at(records, tmp_path):
    records.add(Record(sample="farm 7"))
    records.add(Record(sample="farm 7"))
    records.database.rows("UPDATE records SET time = '2020-03-01T12:00:00.000Z' WHERE number = 1")
    assert "more than one sample" in attach(tmp_path, "sample,fat\nfarm 7,4\n").stderr
    attach(tmp_path, "sample,fat\nfarm 7,4\n", "--until", "2020-12-31")
    assert (records.get(1).laboratory, records.get(2).laboratory) == ({"fat": "4"}, {})


def test_an_export_can_be_filled_in_and_attached(scan_mixtures, tmp_path, records):
    scan_mixtures(2)
    lines = edgenir_cli("records", "export").stdout.splitlines()
    filled = zip(lines, ["origin", "", "north"], strict=True)
    attach(tmp_path, "".join(f"{line},{cell}\n" for line, cell in filled))
    assert (records.get(1).laboratory, records.get(2).laboratory) == ({}, {"origin": "north"})


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("sample,fat\nA,1\nB,2\nC,3..1\n", "3..1"),
        ("sample,fat\nA,1\na,2\n", "different values"),
        ("sample,fat\nZ,1\n", "No scan was found"),
        ("bottle,fat\nA,1\n", "sample_id or record"),
        ("sample,note\nA,x\n", "0 columns"),
    ],
)
def test_a_doubtful_table_attaches_nothing(records, tmp_path, table, message):
    for name in "ABC":
        records.add(Record(sample=name))
    run = attach(tmp_path, table)
    assert (run.exit_code, message in run.stderr, records.last_number()) == (1, True, 3)


def test_rows_without_a_scan_are_named(records, tmp_path):
    records.add(Record(sample="A"))
    assert "1 of the rows: Z" in attach(tmp_path, "sample,fat\nA,1\nZ,2\n").stderr


def test_a_word_is_not_attached_for_a_number():
    assert "simulated" in edgenir_cli("scan", "demo", "--sample", "A12").stderr
    run = edgenir_cli("records", "attach", "--sample", "A12", "--value", "fat=abc")
    assert (run.exit_code, "'abc' is not" in run.stderr) == (1, True)


def predicting(sample, **prediction):
    return Record(sample=sample, results=({"predictions": {"fat": prediction}},))


@pytest.mark.parametrize("prediction", [{"unit": "%", "raw": 61.0}, {"detected": False}])
def test_nor_for_a_number_that_was_refused_or_not_detected(records, tmp_path, prediction):
    records.add(predicting("A", low=None, **prediction))
    assert "'ND' is not" in attach(tmp_path, "sample,Fat (%)\nA,ND\n").stderr


@pytest.mark.parametrize("names", list(permutations(["fat", "Fat (%)", "Fat %", "FAT_%"], 2)))
def test_a_correction_wins_with_or_without_the_models_unit(records, tmp_path, names):
    records.add(predicting("A", unit="%"))
    for name, value in zip(names, "12", strict=True):
        attach(tmp_path, f"sample,{name}\nA,{value}\n")
    assert "kept apart" in attach(tmp_path, "sample,fat (g/kg)\nA,20\n").stderr
    assert records.get(1).laboratory == {names[0]: "2", "fat (g/kg)": "20"}


def test_record_numbers_from_elsewhere_are_refused(records, tmp_path):
    for name in ("A", "007", "=B"):
        records.add(Record(sample=name))
    assert "Record 1 is of 'A'" in attach(tmp_path, "record,sample_id,fat\n1,007,4\n").stderr
    attach(tmp_path, "record,sample_id,fat\n1,a,1\n2,7,2\n3,'=B,3\n")
    assert [record.laboratory["fat"] for record in records.select()] == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("table", "chosen"),
    [("sample,fat\nA,1\nB,2\n", "--sample=b"), ("record,fat\n1,1\n2,2\n", "--record=2")],
)
def test_a_filter_chooses_among_the_rows(records, tmp_path, table, chosen):
    for name in "AB":
        records.add(Record(sample=name))
    attach(tmp_path, table, chosen)
    assert [record.laboratory for record in records.select()] == [{}, {"fat": "2"}]


def test_an_analysis_may_end_in_a_number(scan_mixtures, tmp_path):
    (name,) = scan_mixtures(1).samples
    attach(tmp_path, f"sample,fat,omega 3\n{name},4,0.5\n")
    (tmp_path / "export.csv").write_text(edgenir_cli("records", "export").stdout)
    table = edgenir.read(tmp_path / "export.csv")
    assert (list(column(table, "omega 3")), len(table.axis)) == ([0.5], 101)


NAMES = ("Müller 1", "Côte 2", "007")


def workbook(path, rows, number_format="General"):
    book = openpyxl.Workbook()
    for row in (["Laboratory", "Town"], ["Order", 1234], ["Pages", 2]):
        book.active.append(row)
    sheet = book.create_sheet("Results")
    for row in rows:
        sheet.append(row)
        sheet.cell(sheet.max_row, 2).number_format = number_format
    book.save(path)


@pytest.mark.parametrize(
    "text",
    [
        "sample_id;fat\r\nMüller 1;22,5\r\nCôte 2;8,4\r\n7;5,9\r\n",
        "sample_id,fat\nMüller\xa01,22.5\ncôte  2\xa0,8.4\xa0\n007,5.9\n",
        "sample_id;fat\nMüller 1;22,5 %\nCôte 2;8,4\xa0%\n007;5,9%\n",
        "sample_id,fat\n,%\nMüller 1,22.5\nCôte 2,8.4\n007,5.9\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_a_cell_means_what_its_user_sees(records, tmp_path, text, encoding):
    for name in NAMES:
        records.add(Record(sample=name))
    (tmp_path / "lab.csv").write_bytes(text.encode(encoding))
    edgenir_cli("records", "attach", tmp_path / "lab.csv")
    name = "fat (%)" if "%" in text else "fat"
    assert [record.laboratory[name] for record in records.select()] == ["22.5", "8.4", "5.9"]


def test_percentages_on_a_later_sheet(records, tmp_path):
    records.add(Record(sample="A"))
    workbook(tmp_path / "lab.xlsx", [["sample_id", "fat"], ["A", 0.225]], "0.0%")
    laboratory.attach(records, laboratory.read_table(tmp_path / "lab.xlsx"))
    assert records.get(1).laboratory == {"fat": "22.5"}


def test_a_limit_is_named_and_the_other_values_are_attached(records, tmp_path, caplog):
    for name in "ABC":
        records.add(Record(sample=name))
    laboratory.attach(records, {"sample": list("ABC"), "fat": ["<0.5", "2.5", "n.d."]})
    assert [record.laboratory for record in records.select()] == [{}, {"fat": "2.5"}, {}]
    assert "'<0.5' in row 1" in caplog.text


@pytest.mark.parametrize(("second", "is_repeat"), [(8.9, True), (22.0, False)])
def test_scans_of_one_name_share_a_value_only_if_they_agree(records, second, is_repeat):
    for value in (8.2, second):
        records.add(predicting("17", value=value, low=value - 2, high=value + 2))
    run = edgenir_cli("records", "attach", "--sample", "17", "--value", "fat=8.4")
    assert [bool(record.laboratory) for record in records.select()] == [is_repeat] * 2
    assert is_repeat or ("record 1 of" in run.stderr and "record 2 of" in run.stderr)


@pytest.mark.parametrize("second", ["fat=2", "Fat=2"])
def test_two_typed_values_of_one_analysis_are_refused(records, second):
    records.add(Record(sample="A"))
    run = edgenir_cli("records", "attach", "--sample", "A", "--value", "fat=1", "--value", second)
    assert run.exit_code == 2 and "more than once" in run.stderr
    assert not records.get(1).laboratory
