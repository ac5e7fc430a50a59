"""The three ways in which a fruit gets its weight."""

from collections.abc import Callable
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from edgenir.grading.fruit import WEIGHT, Fruit
from edgenir_devices.errors import DeviceError, InputError
from edgenir_devices.features import read_features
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
    """Rows are matched by their sample or file column to the fruit's name or file's name."""
    table = read_features(path, units)
    if table.samples is None:
        raise InputError(f"{path} needs a column named sample_id or file, beside {WEIGHT}.")
    weights: dict[str, float] = {}
    for name, grams in zip(table.samples, table.matrix([WEIGHT])[:, 0].tolist(), strict=True):
        if not isnan(grams) and weights.setdefault(_key(name), grams) != grams:
            raise InputError(f"{path} gives two weights for {name!r}. Keep one.")

    def weigh(fruit: Fruit) -> Fruit:
        file = Path(fruit.file)
        names = [fruit.sample]
        # A video's name stands only for the first fruit in it.
        if fruit.sample in (file.stem, f"{file.stem}-1"):
            names += [fruit.file, file.name, file.stem]
        for name in names:
            if _key(name) in weights:
                return fruit.weighing(weights[_key(name)])
        text = f"{path.name} has no weight for {fruit.sample}. Add it, or check the name."
        return fruit.refused(Reason("no-weight", text))

    return weigh


def _key(name: str) -> str:
    return name.strip().casefold().replace("\\", "/")
