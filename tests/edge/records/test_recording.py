import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgenir.model import Model
from edgenir.modelfile.manifest import Detection
from edgenir.records import Record, Records, Selection, chain
from edgenir.records.export import csv_lines
from edgenir.station import Label, Station
from edgenir_devices.drivers.sim import Simulator, unseen_tecator
from tests.helpers import edgenir_cli, json_lines, mixtures, write_table


def exported(*options):
    return json_lines(edgenir_cli("records", "export", "--format", "json", *options))


def exported_rows(*options):
    run = edgenir_cli("records", "export", *options)
    return list(csv.DictReader(io.StringIO(run.stdout, newline="")))


def test_a_record_holds_the_result_that_was_shown_and_all_around_it():
    options = ["--sample", "A12", "--operator", "Night shift", "--note", "lot 7"]
    (shown,) = json_lines(edgenir_cli("scan", "demo", *options, "--format", "json"))
    (record,) = exported()
    assert shown.items() <= record.items()
    assert (record["operator"], record["note"], record["simulated"]) == ("Night shift", "lot 7", 1)
    assert record["time"].endswith("Z")
    assert record["reference_age_s"] >= 0
    assert record["shown"]["fat"]["limit"]["high"] == 20
    assert record["spectrum"]["values"] == Simulator().scan().values.tolist()


def test_a_refused_scan_is_kept_and_stays_refused_when_it_is_run_again(records):
    edgenir_cli("scan", "--device", "sim?fault=no-light")
    assert records.get(1).outcome == "bad-scan"
    (again,) = json_lines(edgenir_cli("records", "rerun", "demo", "--format", "json"))
    assert again == records.get(1).results[0]


def test_a_scan_prints_csv():
    assert edgenir_cli("scan", "--format", "csv").stdout.splitlines()[1].startswith("159,ok,fail")


def test_the_demo_writes_no_record():
    edgenir_cli("demo")
    assert exported() == []


def test_repeats_make_one_record_with_every_scan(fat_model_file, tmp_path, records):
    table = write_table(tmp_path / "three.csv", mixtures(1, seed=3, scans=3))
    device = f"sim:{table}?signal=absorbance&fault=no-light&fault_every=4"
    run = edgenir_cli("scan", fat_model_file, "--device", device, "--repeat", 4, "--format", "json")
    singles = json_lines(edgenir_cli("predict", fat_model_file, table, "--format", "json"))
    values = [single["predictions"]["fat"]["value"] for single in singles]
    (result,) = json_lines(run)
    assert (result["repeats"]["scans"], result["repeats"]["used"]) == (4, 3)
    assert result["predictions"]["fat"]["value"] == pytest.approx(np.mean(values), abs=0.01)
    assert (len(records.get(1).scans), list(records.get(1).scans.faults)) == (4, [3])
    assert (len(exported_rows()), len(exported_rows("--no-spectra"))) == (4, 1)


def test_a_repeat_of_something_else_is_named_and_withholds_the_verdict(tmp_path):
    device = f"sim:{write_table(tmp_path / 'two.csv', unseen_tecator()[:2])}?signal=absorbance"
    run = edgenir_cli("scan", "demo", "--device", device, "--repeat", 2, "--format", "json")
    (result,) = json_lines(run)
    assert (result["verdict"], result["repeats"]["disagreeing"]) == ("inconclusive", [1, 2])


def test_the_bundled_simulator_keeps_a_sample_for_its_repeats():
    run = edgenir_cli("scan", "--repeat", 3, "--count", 2, "--format", "json")
    values = [each["predictions"]["fat"]["value"] for each in json_lines(run)]
    assert [each["verdict"] for each in json_lines(run)] == ["fail", "fail"]
    assert values == pytest.approx(np.float64(unseen_tecator().columns["fat"][:2]), abs=1.2)


def test_an_unnamed_sample_takes_its_record_number(fat_model, records):
    scan = mixtures(1).replace(samples=None)
    names = [Station(records).answer(fat_model, [scan], Label()).record.sample for _ in range(2)]
    assert names == ["1", "2"]


def test_a_record_may_have_two_results_and_no_spectrum(records):
    results = ({"predictions": {"brix": {"value": 14}}}, {"predictions": {"mass": {"value": 310}}})
    records.add(Record(sample="mango", results=results))
    (row,) = exported_rows()
    assert (row["predicted_brix"], row["predicted_mass"]) == ("14", "310")
    assert exported()[0]["other_results"] == [results[1]]
    assert "mango" in edgenir_cli("records", "list").stdout


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        (["--sample", "a_1"], ["A_1"]),
        (["--search", "_"], ["A_1"]),
        (["--search", "%"], ["50%"]),
        (["--search", "1", "--outcome", "fail"], ["AB1"]),
        (["--sample", "x' OR '1'='1"], []),
        (["--since", "2020-01-01", "--until", "2999-01-01"], ["A_1", "AB1", "50%"]),
        (["--until", "2020-01-01"], []),
        (["--real"], ["A_1", "AB1"]),
    ],
)
def test_filters(records, options, wanted):
    records.add(Record(sample="A_1", outcome="pass"))
    records.add(Record(sample="AB1", outcome="fail"))
    records.add(Record(sample="50%", outcome="pass", simulated=True))
    assert [record["sample"] for record in exported(*options)] == wanted
    listed = json_lines(edgenir_cli("records", "list", "--format", "json", *options))
    assert [record["sample"] for record in listed] == wanted


def test_until_a_date_includes_that_day(records):
    today = f"{records.add(Record()).local_time:%Y-%m-%d}"
    assert len(exported("--since", today, "--until", today)) == 1
    assert "2026-05-31" in edgenir_cli("records", "list", "--since", "31/5").stderr


def test_long_histories_come_whole_and_in_order(records):
    with records.database.transaction():
        for _ in range(450):
            records.add(Record())
    assert [record.number for record in records.select()] == list(range(1, 451))
    backwards = records.select(Selection(since="2020-01-01"), newest_first=True)
    assert [record.number for record in backwards] == list(range(450, 0, -1))


def test_cells_never_become_formulas_and_names_never_move_the_cursor():
    edgenir_cli("scan", "--sample", "=1+1", "--operator", "@x", "--note", "-2+3\x1b[2J")
    (row,) = exported_rows()
    assert (row["sample_id"], row["operator"], row["note"][:2]) == ("'=1+1", "'@x", "'-")
    assert "\x1b" not in edgenir_cli("records", "list", color=False).stdout
    assert exported()[0]["sample"] == "=1+1"


def test_an_overlong_name_is_refused_before_the_scan():
    run = edgenir_cli("scan", "--sample", "x" * 201)
    assert (run.exit_code, run.stdout, exported()) == (1, "", [])


@given(st.text(st.characters(), max_size=30))
def test_any_text_is_stored_exported_and_verified(tmp_path_factory, fat_model, text):
    with Records(tmp_path_factory.mktemp("any") / "records.sqlite") as records:
        added = Station(records).answer(fat_model, [mixtures(1)], Label(text, text, text)).record
        assert records.get(1).note == added.note
        assert not chain.verify(records).problems
        header, row = csv.reader(io.StringIO("".join(csv_lines(records, Selection())), newline=""))
        assert len(header) == len(row)


def test_scans_on_another_axis_are_exported_without_spectra_and_it_is_said(scan_mixtures, caplog):
    edgenir_cli("scan", "demo")
    scan_mixtures(2)
    assert [row["absorbance 900 nm"] != "" for row in exported_rows()] == [False, True, True]
    assert "another" in caplog.text


def test_rerun_gives_what_the_new_model_gives_for_the_same_spectra(fat_model, fat_model_file):
    spectra = mixtures(3, seed=9)
    with Records() as records:
        for row in range(3):
            records.add(Record(sample=spectra.samples[row], scans=spectra[row]))
    again = json_lines(edgenir_cli("records", "rerun", fat_model_file, "--format", "json"))
    values = [result["predictions"]["fat"]["raw"] for result in again]
    assert values == pytest.approx(fat_model.predict(spectra).raw[:, 0])
    assert len(exported()) == 3


@pytest.mark.parametrize("option", ["--sample=öl 1", "--search=öL", "--operator=đức"])
def test_letter_case_is_ignored_in_any_alphabet(records, option):
    records.add(Record(sample="Öl 1", operator="Đức"))
    records.add(Record(sample="Ol 1", operator="Duc"))
    assert [record["record"] for record in exported(option)] == [1]


def test_not_detected_keeps_its_detection_limit(fat_model, records):
    target = fat_model.targets[0]._replace(adulterant=True, detection=Detection(40, 45.5, 10))
    model = Model.of(fat_model.manifest._replace(targets=(target,)))
    Station(records).answer(model, [mixtures(1)], Label())
    (row,) = exported_rows()
    assert (row["predicted_fat"], row["predicted_fat_detection_limit"]) == ("not detected", "45.5")
    assert "not detected (detection limit 45.50 %)" in edgenir_cli("records", "list").stdout


def test_records_that_are_not_there_are_neither_sound_nor_backed_up(tmp_path):
    assert "There are no records" in edgenir_cli("records", "verify").stdout
    run = edgenir_cli("records", "backup", tmp_path / "copy.sqlite")
    assert (run.exit_code, (tmp_path / "copy.sqlite").exists()) == (1, False)


def test_rerun_keeps_its_columns_whether_or_not_a_record_has_repeats(fat_model_file, records):
    for scans in (1, 3, 1):
        records.add(Record(sample="A", scans=mixtures(1, seed=9, scans=scans)))
    run = edgenir_cli("records", "rerun", fat_model_file, "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(run.stdout)))
    assert [(row["scans"], row["reasons"]) for row in rows] == [("1", ""), ("3", ""), ("1", "")]
