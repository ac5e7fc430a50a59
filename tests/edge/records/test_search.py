import csv
import time
from datetime import date, timedelta

import pytest

from edgenir.records import Record, Selection
from edgenir.records.search import search
from tests.edge.records.clock import set_clock
from tests.helpers import edgenir_cli, json_lines


@pytest.fixture
def find(records):
    shown = {"fat": {"text": "8.4 %", "decimals": 1, "limit": None}}
    records.add(Record(sample="Farm 7", model="milk", outcome="pass", details={"shown": shown}))
    records.add(Record(sample="Farm 70", model="milk", outcome="outlier"))
    records.add(Record(sample="SÜD_1%", model="wheat", outcome="fail", simulated=True))
    return lambda text, **options: [each.number for each in search(records, text, **options)]


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        (" farm 7 ", [1, 2]),
        ("farm", [2, 1]),
        ("pass MILK", [1]),
        ("fat 8,4", [1]),
        ("süd simulated", [3]),
        ("d_1%", [3]),
        ("f_rm", []),
        ("decimals", []),
        ("", [3, 2, 1]),
    ],
)
def test_every_shown_word_is_found_and_an_exact_name_comes_first(find, text, numbers):
    assert find(text) == numbers


def test_a_screens_own_words_are_found_and_pages_follow_on(find):
    assert find("unusual", labels={"outlier": "Unusual sample"}) == [2]
    assert [find("farm 7", count=1, offset=offset) for offset in range(3)] == [[1], [2], []]


@pytest.fixture
def far_east(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EAST-14")
        time.tzset()
        yield
    time.tzset()


def test_days_and_the_csv_are_in_local_time(records, monkeypatch, far_east):
    for days in (-3, -3, -1):
        set_clock(monkeypatch, days=days)
        last = records.add(Record())
    days = [str(date.today() - timedelta(back)) for back in (1, 3)]
    assert (records.days(), records.days(before=days[0])) == (days, days[1:])
    assert [records.count(Selection(since=day, until=day)) for day in days] == [1, 2]
    *_, row = csv.DictReader(edgenir_cli("records", "export").stdout.splitlines())
    assert row["local_time"] == f"{last.local_time:%Y-%m-%d %H:%M:%S}"


@pytest.mark.parametrize("output_format", ["table", "csv", "json"])
def test_no_control_character_or_direction_mark_reaches_a_terminal(output_format):
    name, style = "A\x1b[2J\x9b\u202eliaf\u2066", ("--format", output_format)
    commands = ["scan", "--sample", name], ["check", "--sample", name], ["records", "list"]
    for command in (*commands, ["grade", "--weight", 1, "--sample", name]):
        run = edgenir_cli(*command, *style, color=True)
        assert "liaf" in run.stdout
        assert not any(mark in run.output for mark in ("\x1b[2J", "\x9b", "\u202e", "\u2066"))
    assert json_lines(edgenir_cli("records", "list", "--format", "json"))[0]["sample"] == name
