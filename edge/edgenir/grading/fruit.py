"""One fruit's measurements, wherever they came from."""

from collections.abc import Iterator, Mapping, Sequence
from math import isnan
from typing import TYPE_CHECKING, Any, NamedTuple

from edgenir_devices.errors import InputError
from edgenir_devices.features import Features, find_feature, split_name
from edgenir_devices.spectra import Reason
from edgenir_devices.units import UNITS

if TYPE_CHECKING:
    from edgenir.grading.vision.tracking import FruitMeasurement

SCALED = ("length_mm", "width_mm", "defect_cm2")  # these take a pixel scale
SEEN = (*SCALED, "defect_share", "volume_ml")
WEIGHT = "weight_g"

_OTHER_SIZES = {"circumference", "girth", "perimeter", "height", "thickness", "depth"}


class Fruit(NamedTuple):
    """A feature's name ends in its unit, and its value is None if it was not measured."""

    sample: str
    features: Mapping[str, float | None]
    refusal: Reason | None = None
    file: str = ""
    sighting: "FruitMeasurement | None" = None
    #: When the camera had finished with it, on the monotonic clock.
    seen_at: float | None = None
    #: Why a feature that should have been measured was not.
    gaps: Mapping[str, Reason] = {}
    #: Whether a video file stood in for the camera.
    from_video: bool = False

    def get(self, name: str) -> float | None:
        """Return a feature in the unit that `name` states."""
        found = find_feature(tuple(self.features), name)
        if found is None or (value := self.features[found[0]]) is None:
            return None
        return round(value * found[1], 9)

    def refused(self, reason: Reason) -> "Fruit":
        return self._replace(refusal=self.refusal or reason)

    def weighing(self, grams: float) -> "Fruit":
        others = {
            name: value for name, value in self.features.items() if split_name(name)[0] != "weight"
        }
        return self._replace(features={**others, WEIGHT: grams})

    def to_dict(self) -> dict[str, Any]:
        """Return the form that `measure --format json` prints."""
        return {
            "file": self.file,
            "sample": self.sample,
            **self.features,
            "frames": self.sighting.frames if self.sighting else 0,
            "status": "bad-scan" if self.refusal else "ok",
            "reasons": [self.refusal._asdict()] if self.refusal else [],
        }


def not_measured(name: str) -> Reason:
    return Reason("not-measured", f"The {name} is missing. Measure it, or grade the fruit by hand.")


def table_fruit(table: Features, wanted: Sequence[str], file: str) -> Iterator[Fruit]:
    """Yield a fruit for each row, with those of the `wanted` features that the table has."""
    columns = {name: values.tolist() for name in wanted if (values := table.get(name)) is not None}
    for name in wanted:
        if name not in columns:
            _refuse_unread_column(table, name, wanted, file)
        elif len(headers := _headers_of(table, name)) > 1:
            raise InputError(f"{file} has {len(headers)} columns of {name}. Keep one.")
        elif split_name(name)[0] == "volume" and all(map(isnan, columns[name])):
            del columns[name]  # `measure` leaves it empty until a volume is fitted
    refusals = table.columns.get("status", ["ok"] * len(table))  # as `measure` writes them
    for row in range(len(table)):
        features = {
            name: None if isnan(cells[row]) else cells[row] for name, cells in columns.items()
        }
        gaps = {name: not_measured(name) for name, value in features.items() if value is None}
        sample = table.samples[row] if table.samples else f"{file}:{row + 1}"
        fruit = Fruit(sample, features, file=file, gaps=gaps)
        if refusals[row] == "bad-scan":
            fruit = fruit.refused(Reason("not-measured", "The table says that it was refused."))
        yield fruit


def _headers_of(table: Features, name: str) -> list[str]:
    """Return a feature's header and its repeats, to which the reader added a column's number."""
    found = find_feature(tuple(table.columns), name)
    return [each for each in table.columns if found and each.split(" (column ")[0] == found[0]]


def _refuse_unread_column(table: Features, name: str, wanted: Sequence[str], file: str) -> None:
    """Raise if a column seems to hold a missing feature, by its name or by the kind of its unit."""
    quantity, unit = split_name(name)
    understood = {split_name(each)[0] for each in (*wanted, *SEEN)} | _OTHER_SIZES
    for header in table.columns:
        other, other_unit = split_name(header)
        is_misnamed = other.startswith(quantity) and not (other == quantity and other_unit)
        has_like_unit = unit and other_unit and UNITS[unit][0] == UNITS[other_unit][0] != "share"
        if is_misnamed or (has_like_unit and other not in understood):
            raise InputError(
                f"The column {header!r} of {file} is not understood, and {name} is missing. "
                f"If it holds that, name it so{', or with another known unit' if unit else ''}. "
                "Otherwise remove it."
            )
