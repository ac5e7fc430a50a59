"""Finds records by the words that a list of them shows."""

from collections.abc import Mapping

from edgenir.records.record import Record
from edgenir.records.selection import Selection
from edgenir.records.store import EVERYTHING, Records


def search(
    records: Records,
    text: str,
    selection: Selection = EVERYTHING,
    count: int = 30,
    offset: int = 0,
    labels: Mapping[str, str] = {},
) -> list[Record]:
    """Return a page of the records that show every word of `text`.

    Samples with exactly that name come first, then the others, each newest first. `labels` gives
    the text that a screen shows for a stored word, such as `{"outlier": "Unusual"}`.
    """
    name = text.strip()
    if not name:
        return records.latest(selection, count, offset)
    exact = selection._replace(sample=name)
    found = records.latest(exact, count, offset)
    if len(found) < count:
        others = selection._replace(words=name, labels=labels, other_than=name)
        found += records.latest(others, count - len(found), max(offset - records.count(exact), 0))
    return found
