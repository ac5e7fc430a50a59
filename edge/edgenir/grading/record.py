"""What a record says of a graded fruit. Every view and export reads it from here."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

from edgenir.grading import REJECT
from edgenir.inference.decision import Verdict
from edgenir.records import Record, Records, Selection
from edgenir.records.export import Columns
from edgenir_devices.spectra import Reason

GATE_MISSED = Reason(
    "gate-missed",
    "The fruit had passed its gate before it was graded, and was not diverted. Move it by hand. "
    "If it repeats, slow the belt or move the gate, and lengthen the delay.",
)

_CSV_FIELDS = ("lane", "grade", "grader", "gate_missed", "video")
# The first release did not mark a fruit from a video, but stored its file's name.
_VIDEOS = (".avi", ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".mjpeg", ".h264", ".mpg", ".wmv")


class FruitDetails(NamedTuple):
    """A graded fruit."""

    #: The NIR model's name or, where the camera alone grades, the grader's.
    product: str
    grader: str
    #: None unless the fruit's outside earned one, or earned `reject`.
    grade: str | None
    #: Where it was to go. With `gate_missed`, it did not get there.
    lane: str
    gate_missed: bool
    #: Whether it was seen in a video file, and not by a camera.
    video: bool
    file: str
    features: Mapping[str, float | None]

    @classmethod
    def of(cls, record: Record) -> "FruitDetails | None":
        """Return None for a record that is not of a fruit."""
        details = record.details
        if "lane" not in details:
            return None
        outside = record.results[0]
        prediction = next(iter(outside["predictions"].values()))
        earned = prediction["verdict"] != Verdict.INCONCLUSIVE or prediction["value"] == REJECT
        return cls(
            record.model,
            outside["model"],
            prediction["value"] if earned else None,
            details["lane"],
            any(incident.code == GATE_MISSED.code for incident in record.incidents),
            details.get("video", PurePath(details["file"]).suffix.lower() in _VIDEOS),
            details["file"],
            details["features"],
        )


def record_dict(record: Record, spectra: bool = False) -> dict[str, Any]:
    """Return `Record.to_dict`, with a fruit's details added."""
    fruit = FruitDetails.of(record)
    return record.to_dict(spectra) | (fruit._asdict() if fruit else {})


def fruit_columns(records: Records, selection: Selection) -> Columns:
    """Return the CSV columns for the graded fruit among the records, if there are any."""
    where, parameters = selection.where()
    query = (
        f"SELECT DISTINCT feature.key FROM (SELECT details FROM records WHERE {where} "
        "AND instr(details, '\"features\"')), json_each(details, '$.features') AS feature"
    )
    features = [name for (name,) in records.database.rows(query, *parameters)]
    if not features:
        return Columns()

    def cells(record: Record) -> list[object]:
        if not (fruit := FruitDetails.of(record)):
            return [None] * (len(features) + len(_CSV_FIELDS))
        marks = ["yes" if mark else "no" for mark in (fruit.gate_missed, fruit.video)]
        return [*map(fruit.features.get, features), fruit.lane, fruit.grade, fruit.grader, *marks]

    return Columns([f"fruit_{name}" for name in (*features, *_CSV_FIELDS)], cells)
