from datetime import UTC, date, datetime

import pytest

from edgenir_devices.dates import parse_date
from edgenir_devices.errors import InputError

SPELLINGS = (
    "2026-05-31|20260531|2026/5/31|2026.05.31|31.05.2026|31/5/26|5/31/2026|31-05-2026|31 May 2026|"
    "31-MAY-26|May 31st, 2026|Sunday, 31 May 2026|2026-May-31| 31.\xa0May 2026 "
)


@pytest.mark.parametrize("text", SPELLINGS.split("|"))
def test_a_day_in_each_spelling(text):
    assert parse_date(text) == (datetime(2026, 5, 31), True)
    assert parse_date(f"{text} 2:30 PM") == (datetime(2026, 5, 31, 14, 30), False)


def test_times_zones_and_today():
    assert parse_date("2026-05-31T00:00") == (datetime(2026, 5, 31), False)
    assert parse_date("31.5.2026 12:05 am UTC")[0] == datetime(2026, 5, 31, 0, 5, tzinfo=UTC)
    assert parse_date("4.4.2026")[0] == datetime(2026, 4, 4)
    assert parse_date("Today")[0].date() == date.today()


@pytest.mark.parametrize("text", ["03/04/2026", "4.3.26", "03-04-2026 10:00"])
def test_day_and_month_are_never_guessed(text):
    with pytest.raises(InputError, match=r"4 March or 3 April.*2026-03-04 or 2026-04-03"):
        parse_date(text)


@pytest.mark.parametrize(
    "text", ["", "soon", "31.2.2026", "May 2026", "26-05-31", "1 May 2026 25:00", "9" * 70 + ".1.1"]
)
def test_what_is_no_date_is_refused(text):
    with pytest.raises(InputError, match="is not a date"):
        parse_date(text)
