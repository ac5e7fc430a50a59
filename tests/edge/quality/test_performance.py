"""A station notices when the laboratory disagrees with a model, or its scans have moved."""

import json

import numpy as np
import pytest

from edgenir.diagnosis import _models
from edgenir.model import Model
from edgenir.quality import performance
from edgenir.quality.history import InstrumentId
from edgenir.quality.performance import Comparison
from edgenir.records import Record, Records, laboratory
from edgenir.station import Label, Station
from tests.helpers import AXIS, codes, column, edgenir_cli, mixtures

SCANS = mixtures(120, seed=7)
FAT = column(SCANS, "fat")
LEAN = np.flatnonzero(FAT < 17).tolist()
UNIT = InstrumentId("unit 1")


class Counter:
    def __init__(self, records, model):
        self.records, self.station, self.model = records, Station(records), model

    def scan(self, row, model=None, instrument="unit 1", added=0):
        scan = SCANS[row].replace(instruments=[instrument], values=SCANS[row].values + added)
        return self.station.answer(model or self.model, [scan], Label())

    def analyse(self, rows, offset=0, header="fat"):
        numbers = [self.scan(row).record.number for row in rows]
        self.attach(numbers, FAT[rows] + offset, header)
        return numbers

    def attach(self, numbers, values, header="fat"):
        table = {"record": list(map(str, numbers)), header: [f"{each:.3f}" for each in values]}
        laboratory.attach(self.records, table)

    def verdict(self, **how):
        return self.scan(LEAN[-1], **how).results[0].verdict

    def status(self):
        return self.station.model_status(UNIT, self.model)


@pytest.fixture
def counter(fat_model):
    with Records() as records:
        yield Counter(records, fat_model)


def test_a_bias_withholds_verdicts_for_that_model_and_instrument_alone(counter):
    counter.analyse(LEAN[:3], 3)
    assert counter.verdict() == "pass"
    counter.analyse(LEAN[3:4], 3, "Fat (%)")
    result = counter.scan(LEAN[-1]).results[0]
    assert result.verdict == "inconclusive" and codes(result) == ["laboratory-disagrees"]
    assert result.predictions["fat"].value == pytest.approx(FAT[LEAN[-1]], abs=1)
    assert counter.status().agreements[0].bias == pytest.approx(-3, abs=0.5)
    assert counter.verdict(instrument="unit 2") == "pass"
    updated = Model.of(counter.model.manifest._replace(adjustment="updated"))
    assert counter.verdict(model=updated) == "pass"
    assert all(answer.results.all_clear for answer in counter.station.rerun(updated))
    assert not all(answer.results.all_clear for answer in counter.station.rerun(counter.model))


def test_one_mistyped_value_stops_nothing_even_on_many_repeats(counter):
    counter.analyse(LEAN[1:8])
    counter.analyse(LEAN[:1] * 6, 100)
    (fat,) = counter.status().agreements
    assert fat.samples == 8 and abs(fat.bias) < 0.4 and counter.verdict() == "pass"


def test_corrected_values_clear_it_and_another_unit_is_not_compared(counter):
    numbers = counter.analyse(LEAN[:5], 3)
    assert counter.verdict() == "inconclusive"
    counter.attach(numbers, FAT[LEAN[:5]])
    counter.analyse(LEAN[5:12], 100, "fat (g/kg)")
    assert counter.verdict() == "pass" and counter.status().agreements[0].samples == 5


def test_values_attached_by_the_first_release_count(counter):
    for row in LEAN[:4]:
        about = counter.scan(row).record.number
        values = {"laboratory": {"fat": str(FAT[row] + 3)}}
        counter.records.add(Record("laboratory", about=about, details=values))
    assert counter.verdict() == "inconclusive"
    assert counter.verdict(instrument="unit 2") == "pass"


@pytest.mark.parametrize(
    ("prediction", "reference", "expected"),
    [
        ({"value": 5, "low": 4, "high": 6}, 6.5, (-1.5, True)),
        ({"value": 5, "low": 2, "high": 8}, 6.5, (-1.5, False)),
        ({"high": 9.1}, 3, (None, False)),
        ({"low": 9.1}, 3, (None, True)),
        ({"detected": False, "detection_limit": 2}, 3, (None, True)),
        ({"raw": 5}, 3, None),
    ],
)
def test_each_answer_is_held_to_its_own_claim(prediction, reference, expected):
    assert performance.compare(prediction, reference) == expected


def test_sound_intervals_seldom_raise_the_alarm_in_a_hundred_looks():
    def alarms(missed):
        history = [Comparison(None, each) for each in missed.tolist()]
        looks = (at for at in range(100) if missed[at])
        return any(performance.agreement("fat", history[at:]).alarm for at in looks)

    draws = np.random.default_rng(0).random((400, 100))
    assert np.mean([alarms(each < 0.05) for each in draws]) < 0.05
    assert np.mean([alarms(each < 0.3) for each in draws]) > 0.99


def test_moved_scans_are_told_of_and_withhold_nothing(counter):
    band = 0.01 * np.exp(-(((AXIS - 1330) / 20) ** 2))
    for row in range(30):
        counter.scan(row)
    for _ in range(20):
        counter.scan(0, added=band)  # one odd sample, scanned again and again
    assert not counter.status().notes
    for row in range(30, 45):
        counter.scan(row, added=band)
    assert [note.code for note in counter.status().notes] == ["scans-moved"]
    assert counter.verdict() == "pass"
    assert [each.state for each in _models()] == ["note"]
    assert "edgenir update" in edgenir_cli("records", "list").stderr


def test_records_and_doctor_name_the_cure_until_another_model_answers(counter):
    counter.analyse(LEAN[:5], 3)
    run = edgenir_cli("records", "status", "--format", "json")
    assert run.exit_code == 3
    assert json.loads(run.stdout)["models"][0]["laboratory"][0]["alarm"] == [5, 5]
    (finding,) = _models()
    assert finding.state == "problem" and "edgenir update" in finding.fix
    counter.verdict(model=Model.of(counter.model.manifest._replace(adjustment="updated")))
    assert edgenir_cli("records", "status").exit_code == 0


def test_the_work_for_a_status_does_not_grow_with_other_records(counter):
    def steps():
        counter.analyse(LEAN[:1])  # so that nothing is remembered
        counted = []
        with counter.records.database.connection() as connection:
            connection.set_progress_handler(lambda: counted.append(1), 10)
            counter.status()
            connection.set_progress_handler(None, 0)
        return len(counted)

    counter.analyse(LEAN[:30])
    before = steps()
    with counter.records.database.transaction():
        for _ in range(1000):
            other = counter.records.add(Record(model_checksum="other", instrument="unit 1"))
            counter.records.add(laboratory._entry(other, {"fat": "1"}, ""))
    assert steps() < 1.2 * before


def attach_beside_pending_rows(counter, tmp_path, cell, *rows):
    """Most cells are words, so the column as a whole is not read as numbers."""
    number = counter.scan(LEAN[0]).record.number
    lines = ["record;fat;ash", f"{number};{cell};", "98;pending;", "99;pending;", *rows]
    (tmp_path / "lab.csv").write_text("\n".join(lines) + "\n")
    return edgenir_cli("records", "attach", tmp_path / "lab.csv")


@pytest.mark.parametrize(("cell", "value"), [("1 234.5", 1234.5), ("\N{MINUS SIGN}2.5", -2.5)])
def test_a_number_among_words_is_compared_as_it_was_written(counter, tmp_path, cell, value):
    assert attach_beside_pending_rows(counter, tmp_path, cell).exit_code == 0
    assert counter.status().agreements[0].bias == pytest.approx(FAT[LEAN[0]] - value, abs=1)


@pytest.mark.parametrize(("cell", "ash"), [("1,234", "0.5"), ("1.234", "0,5")])
def test_a_number_among_words_whose_mark_could_group_thousands_is_refused(
    counter, tmp_path, cell, ash
):
    run = attach_beside_pending_rows(counter, tmp_path, cell, f"97;pending;{ash}")
    assert run.exit_code == 1 and f"{cell!r} is not a clear one" in run.stderr
    assert not counter.status().agreements
