"""The three ways in which a fruit gets its weight."""

from collections.abc import Callable
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from edgenir.grading.fruit import WEIGHT, Fruit
from edgenir_devices.errors import DeviceError, InputError
from edgenir_devices.features import read_features
from edgenir_devices.readers.references import NameIndex
from edgenir_devices.spectra import Reason

if TYPE_CHECKING:
    from edgenir_devices.scale import Scale

# Gives the fruit with its weight, or refused.
Weigher: TypeAlias = Callable[[Fruit], Fruit]

UNSETTLED = Reason("unsettled", "The weight did not settle. Keep the scale still, and try again.")
_LIGHTEST_G = 3


def typed(grams: float) -> Weigher:
    return lambda fruit: fruit.weighing(grams)


def from_scale(scale: "Scale") -> Weigher:
    scale.require_calibration()

    def weigh(fruit: Fruit) -> Fruit:
        try:
            grams, settled = scale.weigh()
        except DeviceError as error:
            if error.code not in ("overload", "unsettled"):
                raise
            return fruit.refused(Reason(error.code, str(error)))
        if not settled:
            return fruit.refused(UNSETTLED)
        if grams < _LIGHTEST_G:
            text = f"The scale reads {grams:.0f} g. Put the fruit on it, or tare it again."
            return fruit.refused(Reason("no-weight", text))
        return fruit.weighing(round(grams, 1))

    return weigh


def from_table(path: Path, units: tuple[str, ...] = ()) -> Weigher:
    """Take weights from a table whose sample or file column names the fruit or its file."""
    table = read_features(path, units)
    if table.samples is None:
        raise InputError(f"{path} needs a column named sample_id or file, beside {WEIGHT}.")
    weights = table.matrix([WEIGHT])[:, 0].tolist()
    named = ["" if isnan(g) else name for name, g in zip(table.samples, weights, strict=True)]
    index = NameIndex(named)

    def weight_of(name: str) -> float | None:
        found = {weights[row] for row in index.rows([name])}
        if len(found) > 1:
            raise InputError(f"{path} gives two weights for {name!r}. Keep one.")
        return found.pop() if found else None

    for name in named:  # so that a bad table is refused before any fruit is graded
        weight_of(name)

    def weigh(fruit: Fruit) -> Fruit:
        file = Path(fruit.file)
        names = [fruit.sample]
        # A video's name stands only for the first fruit in it.
        for stem in (fruit.sample, fruit.sample.removesuffix("-1")):
            if stem.rpartition("/")[2] == file.stem:
                names += [fruit.file, stem + file.suffix, stem]
        for name in names:
            if (grams := weight_of(name)) is not None:
                return fruit.weighing(grams)
        text = f"{path.name} has no weight for {fruit.sample}. Add it, or check the name."
        return fruit.refused(Reason("no-weight", text))

    return weigh
