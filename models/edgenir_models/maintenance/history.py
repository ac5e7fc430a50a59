"""The laboratory's samples that an updated model keeps, and how new ones join them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import pairwise_distances_argmin_min

from edgenir.inference.decision import BAD_SCAN
from edgenir.inference.runtime import listed_as
from edgenir.model import Model
from edgenir.modelfile.manifest import History, Target
from edgenir_converters.arguments import require_spectra
from edgenir_converters.building.columns import (
    cells_of,
    read_target,
    row_name,
    sample_names,
    target_name,
    with_unit,
)
from edgenir_converters.building.dataset import Dataset, with_repeats
from edgenir_converters.building.grouping import first_duplicates, physical_samples
from edgenir_converters.building.leakage import known_scans
from edgenir_converters.building.samples import Indices
from edgenir_converters.notices import log
from edgenir_devices.dates import parse_date
from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import find_column
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra
from edgenir_devices.units import split_unit
from edgenir_models.maintenance.rescans import (
    NO_CODE,
    latest_by_name,
    latest_by_spectrum,
    name_code,
)

MAX_SAMPLES = 300  # the latest, and beyond them each instrument's latest few
MAX_INSTRUMENTS = 100
_MIN_PER_INSTRUMENT = 5
_MAX_REPEATS = 5
_DAY = 86400
_SAME_SCAN = 3e-6  # of its length: rounding, and far less than any instrument's noise


def chosen_targets(model: Model, names: Sequence[str]) -> list[Target]:
    """Return the measured numbers that `names` mean, or all of them if it is empty."""
    numbers = {
        target.name: target for target in model.targets if target.width == 1 and not target.formula
    }
    if not numbers:
        raise InputError(
            f"Only numbers can be corrected, and {model.targets[0].name} is a class or a screen. "
            "Train the model again, with the new scans among its data."
        )
    found = [find_column(numbers, target_name(name)) for name in names]
    if None in found:
        raise InputError(
            f"The model measures no number named {names[found.index(None)]!r}. "
            f"It has: {', '.join(numbers)}."
        )
    return [numbers[name] for name in found or numbers if name]


def read_history(
    model: Model,
    spectra: Spectra,
    names: Sequence[str],
    group: str | None,
    may_all_be_known: bool = False,
) -> History:
    """Return the new samples that have a sound scan and a laboratory value, in the table's order.

    With `may_all_be_known`, a table of nothing but training samples is taken as it is.
    """
    require_spectra(spectra, "A correction")
    references = _references(model, spectra, names)
    valued = np.flatnonzero(np.isfinite(references).any(axis=1))
    if not len(valued):
        raise InputError("No scan has a laboratory value. `edgenir records attach` adds them.")
    labels = list(sample_names(spectra, group)) or [""] * len(spectra)
    if find_column(spectra.columns, "record"):
        records = zip(labels, cells_of(spectra, "record"), strict=True)
        labels = [label or (record and f"record {record}") for label, record in records]
    results = model.predict(spectra[valued])
    sound = (results.table()[1] != BAD_SCAN) & np.isfinite(results.raw).all(axis=1)
    if not sound.all():
        first = int(sound.argmin())
        why = "".join(reason.text for reason in results[first].reasons[:1])
        text = f"(first: {row_name(spectra, valued[first])}). {why}"
        if not sound.any():
            raise InputError(f"No scan with a laboratory value can be used {text}")
        log.warning(f"Left out {np.sum(~sound)} of {len(sound)} scans that are bad {text}")
    rows = valued[sound]
    spectra, references = spectra[rows], references[rows]
    scans, times = model.aligner_for(spectra)(spectra.values), _times(spectra)
    instruments = [name.strip() for name in spectra.instruments or [""] * len(spectra)]

    duplicates = first_duplicates(scans)
    for row, column in np.argwhere(np.isfinite(references)):
        references[duplicates[row], column] = references[row, column]  # the last one counts
    # Repeats share their instrument and values, as stations use a name again, and their day.
    days = np.nan_to_num(times) // _DAY
    unique = np.flatnonzero(duplicates == np.arange(len(scans)))
    members: dict[object, list[int]] = {}
    groups = physical_samples([labels[row] for row in rows], duplicates)
    if not group:
        groups = _with_unnamed_repeats(model, spectra, references, groups)
    for row in unique.tolist():
        key = groups[row], instruments[row], days[row], references[row].tobytes()
        members.setdefault(key, []).append(row)
    samples, known = list(members.values()), known_scans(model, spectra)
    if not (may_all_be_known and all(known[each].any() for each in samples)):
        samples = _not_trained_on(samples, known)
    repeats = [each[:_MAX_REPEATS] for each in samples]
    firsts = [each[0] for each in repeats]
    called = [labels[row] or f"row {row + 1}" for row in rows]
    leaders = np.unique(groups, return_index=True)[1]
    return History(
        model.manifest._replace(history=None, variants=()),
        scans[np.concatenate(repeats)].astype(np.float32),
        np.repeat(np.arange(len(repeats)), list(map(len, repeats))),
        references[firsts],
        times[firsts],
        tuple(called[row] for row in firsts),
        tuple(instruments[row] for row in firsts),
        tuple(name_code(called[leaders[groups[row]]]) for row in firsts),
    )


def _with_unnamed_repeats(
    model: Model, spectra: Spectra, references: Floats, groups: Indices
) -> Indices:
    """Join the repeats that share no name, or they would predict each other's errors."""
    valued = np.flatnonzero(np.isfinite(references).any(axis=0))
    targets = tuple(model.targets[at] for at in valued)
    data = Dataset(spectra, targets, references[:, valued], groups, np.arange(len(groups)))
    return with_repeats(data).groups


def _not_trained_on(samples: list[list[int]], known: NDArray[np.bool_]) -> list[list[int]]:
    """Leave out the training samples, which would hide a bias and narrow the interval."""
    new = [rows for rows in samples if not known[rows].any()]
    if not new:
        raise InputError(
            "The model was trained on all of these scans, so they cannot show how it does now. "
            "Give later scans. If only their laboratory values have changed, train again or use "
            "`edgenir adjust`."
        )
    if left_out := len(samples) - len(new):
        log.warning(f"Left out {left_out} of {len(samples)} samples that the model was trained on.")
    return new


def merged(old: History | None, new: History) -> History:
    """Return both, oldest first. A sample counts once, with its latest values and scans."""
    if old:
        before, after = old.scans.astype(float), new.scans.astype(float)
        nearest, distances = pairwise_distances_argmin_min(after, before)
        again = distances <= _SAME_SCAN * np.linalg.norm(after, axis=1)
        was, now = old.samples[nearest[again]], new.samples[again]
        references = new.references.copy()
        references[now] = np.where(np.isnan(references[now]), old.references[was], references[now])
        places = np.arange(len(old.names) + len(new.names))
        places[was], places[len(old.names) + now] = len(old.names) + now, -1
        both = History(
            old.frozen,
            np.vstack([old.scans, new.scans]),
            np.append(old.samples, len(old.names) + new.samples),
            np.vstack([old.references, references]),
            np.append(old.times, new.times),
            (*(name or f"earlier sample {n}" for n, name in enumerate(old.names, 1)), *new.names),
            old.instruments + new.instruments,
            (old.name_codes or (NO_CODE,) * len(old.names)) + new.name_codes,
        )
        new = taken(both, np.array(list(dict.fromkeys(places[places >= 0]))))
    # A sample without a time stays behind the one before it.
    latest = np.fmax.accumulate(np.nan_to_num(new.times, nan=-np.inf))
    order = np.argsort(np.where(np.isnan(new.times), latest, new.times), kind="stable")
    new = taken(_with_one_spelling(new), order)
    new = _latest(taken(new, latest_by_name(new)))
    return taken(new, latest_by_spectrum(new))


def taken(history: History, samples: Indices) -> History:
    """Return these samples alone, in this order."""
    places = np.full(len(history.names), -1)
    places[samples] = np.arange(len(samples))
    kept = places[history.samples] >= 0
    return history._replace(
        scans=history.scans[kept],
        samples=places[history.samples[kept]],
        references=history.references[samples],
        times=history.times[samples],
        names=tuple(history.names[at] for at in samples),
        instruments=tuple(history.instruments[at] for at in samples),
        name_codes=tuple(history.name_codes[at] for at in samples),
    )


def _with_one_spelling(history: History) -> History:
    spellings: dict[str, str] = {}
    for name in sorted(set(history.instruments), key=lambda name: (-len(name), name)):
        spellings[name] = listed_as(name, spellings.values()) or name
        if len(set(spellings.values())) > MAX_INSTRUMENTS:
            raise InputError(f"The scans name over {MAX_INSTRUMENTS} instruments, the limit.")
    return history._replace(instruments=tuple(spellings[name] for name in history.instruments))


def _latest(history: History) -> History:
    instruments = np.array(history.instruments)
    kept = np.arange(len(instruments)) >= len(instruments) - MAX_SAMPLES
    for name in set(history.instruments):
        kept[np.flatnonzero(instruments == name)[-_MIN_PER_INSTRUMENT:]] = True
    return taken(history, np.flatnonzero(kept))


def _references(model: Model, spectra: Spectra, names: Sequence[str]) -> Floats:
    """Return a column for each of the model's targets, with NaN where there is no value."""
    wanted = chosen_targets(model, names)
    headers = [*spectra.columns, *(split_unit(header)[0] for header in spectra.columns)]
    given = [target for target in wanted if names or find_column(headers, target.name)]
    references = np.full((len(spectra), len(model.targets)), np.nan)
    for target in given or wanted:
        found, values = read_target(spectra, target.name, classes=False)
        if found.classes:
            raise InputError(f"{target.name} holds {found.classes[0]!r}, and not numbers.")
        if target.unit:
            with_unit(found, target.unit)
        references[:, [each.name for each in model.targets].index(target.name)] = values
    return references


def _times(spectra: Spectra) -> Floats:
    header = find_column(spectra.columns, "time", "timestamp", "date")
    cells = cells_of(spectra, header) if header else [""] * len(spectra)
    try:
        return np.array([parse_date(cell)[0].timestamp() if cell else np.nan for cell in cells])
    except InputError as error:
        if all(cell.replace(".", "", 1).isdecimal() for cell in cells):  # days or weeks, counted
            return np.array(cells, float)
        raise InputError(f"In the column {header}: {error}") from error
