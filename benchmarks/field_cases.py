"""The public sets as they would be met in the field, and simulated instrument faults.

The faults are written apart from the disturbances that training uses, and in other forms.
"""

from functools import cache
from typing import NamedTuple

from benchmarks import common  # isort: skip

import numpy as np
from scipy.interpolate import CubicSpline

import edgenir
from edgenir_converters.building.grouping import first_duplicates, physical_samples
from edgenir_converters.building.samples import group_kfold
from edgenir_devices.axes import convert_axis
from edgenir_devices.readers import to_floats


class Case(NamedTuple):
    name: str
    target: str
    train: edgenir.Spectra
    test: edgenir.Spectra

    @property
    def references(self):
        return to_floats(self.test.columns[self.target])


@cache
def table(name):
    (path,) = (common.SHARED_DATA / name).glob("data.csv*")
    return edgenir.read(path)


def rows_with(spectra, column, *values):
    return np.isin(spectra.columns[column], values)


def only(spectra, target):
    """Without the instrument's name or any batch column, which would give the change away."""
    columns = {name: spectra.columns[name] for name in ("sample_id", target)}
    kept = np.isfinite(to_floats(columns[target]))
    return spectra.replace(columns=columns, instruments=None)[kept]


def later(name, target, column, *first):
    """Trained where `column` is one of `first`, and asked about all the rest."""
    spectra = table(name)
    early = rows_with(spectra, column, *first)
    return Case(name, target, only(spectra[early], target), only(spectra[~early], target))


def field_cases():
    """The mixtures, the wheat and the corn have the same samples on both sides, by design."""
    return [
        later("milk-weeks", "lactose", "week", "1"),
        later("milk-weeks", "fat", "week", "1"),
        later("grain-micronir", "protein", "season", "2022"),
        later("grain-flamenir", "protein", "season", "2022"),
        later("mixtures-temperature", "ethanol", "temperature", "30"),
        later("wheat-idrc2016", "protein", "instrument", "A1"),
        later("corn", "protein", "instrument", "m5"),
        later("corn", "oil", "instrument", "mp5"),
        later("cassava-portable", "dry_matter", "trial", "calibration"),
    ]


def ordinary_cases(folds=1):
    """A quarter of the physical samples is held out at random, `folds` times."""
    for name, target, *where in [
        ("tecator", "fat"),
        ("corn", "protein", "instrument", "m5"),
        ("sugarcane-micronir", "crude_protein"),
        ("grain-micronir", "protein", "season", "2022"),
        ("wheat-idrc2016", "protein", "instrument", "A1"),
        ("milk-coconut-powder", "milk_powder_pct"),
        ("sugarcane-nirscan-nano", "total_sugar"),
    ]:
        spectra = table(name)
        spectra = only(spectra[rows_with(spectra, *where)] if where else spectra, target)
        groups = physical_samples(spectra.columns["sample_id"], first_duplicates(spectra.values))
        for fit, held_out in group_kfold(groups, 4, seed=7)[:folds]:
            yield Case(name, target, spectra[fit], spectra[held_out])


def faults(spectra, seed=0):
    """Yield each fault's kind, and the absorbance spectra with it."""
    values, random = spectra.values, np.random.default_rng(seed)
    nm = convert_axis(spectra.axis, spectra.axis_unit, "nm")
    order, along = np.argsort(nm), (nm - nm.min()) / np.ptp(nm)
    light, spread = 10.0**-values, values.std(axis=1).mean()

    def made(kind, spoilt):
        return kind, spectra.replace(values=spoilt)

    curve = CubicSpline(nm[order], values[:, order], axis=1)
    for shift in (0.3, -0.5, 1, -2, 5):
        yield made("shift", curve(np.clip(nm + shift, nm.min(), nm.max())))
    for gain in (0.9, 0.95, 1.05, 1.1):
        yield made("gain", gain * values)
    for share in (0.01, 0.05):
        yield made("stray light", -np.log10(light + share * light.mean()))
    film = 0.5 + 0.5 * along + np.exp(-(((along - 0.68) / 0.07) ** 2))
    for depth in (0.003, 0.02):
        yield made("dirty reference", values - depth * film)
    for share in (0.03, 0.15):
        background = light.mean() * (0.3 + 0.1 * along)
        yield made("covered window", -np.log10((1 - share) * light + share * background))
    for level in (0.001, 0.01):
        yield made("noise", values + random.normal(0, level * spread, values.shape))
    for loss in (0.003, 0.02):
        weak = np.eye(len(nm))[random.integers(len(nm), size=len(values))]
        yield made("weak pixel", values - np.log10(1 - loss * weak))
