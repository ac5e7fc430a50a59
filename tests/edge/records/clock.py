from datetime import datetime, timedelta

from edgenir.records import store


def set_clock(monkeypatch, **offset):
    """Moves the clock that stamps new records."""

    class Moved(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(**offset)

    monkeypatch.setattr(store, "datetime", Moved)
