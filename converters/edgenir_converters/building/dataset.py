"""Spectra with their reference values and the physical samples that they belong to."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from edgenir.modelfile.manifest import Target
from edgenir_converters.building.samples import Indices, count_samples
from edgenir_devices.axes import convert_axis
from edgenir_devices.errors import InputError
from edgenir_devices.readers import find_column, to_floats
from edgenir_devices.readers.cells import distinct_labels, label_key
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra

Notify: TypeAlias = Callable[[str], None]

MAX_CLASSES = 100
_NAME_AND_UNIT = re.compile(r"(.+?)\s*[(\[]([^()\[\]]+)[)\]]")
_PARTS_PER_MILLION = {
    **dict.fromkeys(("%", "g/100g", "g/100ml"), 10_000),
    **dict.fromkeys(("g/kg", "mg/g", "g/l", "mg/ml"), 1000),
    "mg/100g": 10,
    **dict.fromkeys(("ppm", "mg/kg", "mg/l"), 1),
    **dict.fromkeys(("ppb", "ug/kg", "\u03bcg/kg"), 0.001),
}
_NO_LABEL = ("", "-", "na", "n/a", "nan", "#n/a", "null")


@dataclass(frozen=True)
class Dataset:
    """`references` has a column for each target; a class is the position of its label."""

    spectra: Spectra
    targets: tuple[Target, ...]
    references: Floats
    groups: Indices

    def __len__(self) -> int:
        return len(self.groups)

    def __getitem__(self, rows: Indices) -> "Dataset":
        return Dataset(self.spectra[rows], self.targets, self.references[rows], self.groups[rows])

    @property
    def samples(self) -> int:
        return count_samples(self.groups)


def label(
    spectra: Spectra,
    targets: Sequence[str],
    *,
    group: str | None = None,
    units: Mapping[str, str] = {},
    classes: bool = False,
    keep_faulty: bool = False,
    notify: Notify = lambda _: None,
) -> Dataset:
    """Rows that cannot be used are left out and counted. `classes` reads numbers as labels.

    `keep_faulty` leaves it to a model's own checks to refuse a scan.
    """
    read = [_read_target(spectra, name, classes) for name in targets]
    if len({target.name for target, _ in read}) != len(targets) or not targets:
        raise InputError("Name at least one target, and each only once.")
    references = np.column_stack([values for _, values in read])
    unlabelled = ~np.isfinite(references).all(axis=1)
    with np.errstate(all="ignore"):
        spread = spectra.values.std(axis=1)
    usual = np.median(spread[np.isfinite(spread)]) if np.isfinite(spread).any() else np.nan
    unsound = ~((spread > usual / 1000) & (spread < usual * 1000))
    unsound[list(spectra.faults)] = True
    unsound &= not keep_faulty
    for rows, cause in [
        (unlabelled, "have no reference value"),
        (unsound & ~unlabelled, "are faulty, flat, far out of scale or miss a number"),
    ]:
        if rows.any():
            first = name_row(spectra, int(rows.argmax()))
            notify(f"Left out {rows.sum()} of {len(spectra)} scans that {cause} (first: {first}).")
    kept = np.flatnonzero(~(unlabelled | unsound))
    if not len(kept):
        raise InputError(
            "No row has both a sound spectrum and every reference value. "
            "If some wavelengths are empty throughout, cut them off with --steps crop:low=:high=."
        )
    found = tuple(target for target, _ in read)
    for name, unit in units.items():
        known = find_column([target.name for target in found], _split_unit(name)[0])
        if known is None:
            raise InputError(f"A unit is given for {name!r}, which is not a target.")
        found = tuple(_in_unit(each, unit) if each.name == known else each for each in found)
    twins = _first_twins(spectra)
    _report_conflicts(spectra, references[kept], twins[kept], kept, notify)
    groups = _physical_samples(spectra, group, twins)
    data = Dataset(spectra, found, references, groups)[kept]
    _report_shared_names(data, twins[kept], notify)
    return data


def units_of(*targets: Target) -> dict[str, str]:
    """For `label`, so that a table for an existing model is held to that model's units."""
    return {target.name: target.unit for target in targets if target.unit}


def rising_wavelengths(data: Dataset) -> Dataset:
    """The same data whichever way its file ran, so that derivatives keep their sign."""
    spectra = data.spectra
    _, order = np.unique(convert_axis(spectra.axis, spectra.axis_unit, "nm"), return_index=True)
    values = np.ascontiguousarray(spectra.values[:, order])
    return replace(data, spectra=spectra.replace(axis=spectra.axis[order], values=values))


def name_row(spectra: Spectra, row: int) -> str:
    return f"row {row + 1}" if spectra.samples is None else spectra.samples[row]


def column_header(spectra: Spectra, name: str) -> str:
    """The header that `name` means, in any letter case and with or without its unit."""
    if header := find_column(spectra.columns, name):
        return header
    matches = [text for text in spectra.columns if find_column([_split_unit(text)[0]], name)]
    if len(matches) != 1:
        problem = "More than one column is" if matches else "No column is"
        known = ", ".join(list(spectra.columns)[:30]) or "none"
        raise InputError(f"{problem} named {name!r}. Besides the spectrum, there are: {known}.")
    return matches[0]


def _split_unit(header: str) -> tuple[str, str | None]:
    match = _NAME_AND_UNIT.fullmatch(header.strip())
    return (match[1], match[2]) if match else (header.strip(), None)


def _in_unit(target: Target, unit: str) -> Target:
    """Brackets in a header may hold a remark, so only two known units can disagree."""
    written = ("".join(text.casefold().split()) for text in (target.unit or "", unit))
    if len({_PARTS_PER_MILLION[text] for text in written if text in _PARTS_PER_MILLION}) > 1:
        raise InputError(
            f"The table has {target.name} in {target.unit}, where {unit} is wanted. "
            "Convert the column, or correct its header."
        )
    return target._replace(unit=unit)


def _read_target(spectra: Spectra, name: str, classes: bool) -> tuple[Target, Floats]:
    header = column_header(spectra, name)
    cells = [str(cell).strip() for cell in spectra.columns[header]]
    name, unit = _split_unit(name)[0], _split_unit(header)[1]
    given = [cell for cell in cells if cell.casefold() not in _NO_LABEL]
    # One typing slip in a column of numbers must be an error, never a set of classes.
    numbers = sum(bool(re.fullmatch(r"[-+<>\s]*[\d.,][\d.,eE+\-\s%]*", cell)) for cell in given)
    if not classes and 2 * numbers >= len(given):
        return Target(name, unit), to_floats(spectra.columns[header], header)
    spellings = distinct_labels(given)
    if len(spellings) > MAX_CLASSES:
        raise InputError(f"{header} has {len(spellings)} classes, and the limit is {MAX_CLASSES}.")
    positions = {key: position for position, key in enumerate(spellings)}
    values = np.array([positions.get(label_key(cell), np.nan) for cell in cells], dtype=float)
    return Target(name, classes=tuple(spellings.values())), values


def sample_names(spectra: Spectra, group: str | None) -> Sequence[str]:
    """Each scan's physical sample, or nothing if the scans have no names."""
    group = group or find_column(spectra.columns, "sample_id")
    return spectra.columns[column_header(spectra, group)] if group else spectra.samples or ()


def _first_twins(spectra: Spectra) -> Indices:
    """For each scan, the first row that has the very same spectrum."""
    first: dict[bytes, int] = {}
    return np.array(
        [first.setdefault(scan.tobytes(), at) for at, scan in enumerate(spectra.values)]
    )


def _report_conflicts(
    spectra: Spectra, references: Floats, twins: Indices, rows: Indices, notify: Notify
) -> None:
    _, first, spectrum = np.unique(twins, return_index=True, return_inverse=True)
    differs = (references != references[first[spectrum]]).any(axis=1)
    if differs.any():
        one, other = rows[[first[spectrum[differs.argmax()]], differs.argmax()]] + 1
        notify(
            f"{np.isin(spectrum, spectrum[differs]).sum()} of {len(spectra)} scans have the very "
            f"same spectrum as another, yet a different reference value (first: rows {one} and "
            f"{other}). Each set of twins counts as one sample. Check how the table was made."
        )


def _report_shared_names(data: Dataset, twins: Indices, notify: Notify) -> None:
    _, first, sample = np.unique(data.groups, return_index=True, return_inverse=True)
    lead = first[sample]
    differs = (data.references != data.references[lead]).any(axis=1) & (twins != twins[lead])
    if differs.any():
        notify(
            f"{count_samples(data.groups[differs])} samples have more than one reference value "
            f"(first: {name_row(data.spectra, int(differs.argmax()))}). Each counts as one sample. "
            "If a name was used twice, rename it, or give --group."
        )


def _physical_samples(spectra: Spectra, group: str | None, twins: Indices) -> Indices:
    """Scans are of one sample if they share a name, or the very same spectrum."""
    first_with: dict[str, int] = {}
    links = list(enumerate(twins.tolist()))
    for row, name in enumerate(sample_names(spectra, group)):
        if key := str(name).strip().casefold():
            links.append((row, first_with.setdefault(key, row)))
    graph = coo_array((np.ones(len(links)), tuple(np.transpose(links))), shape=(len(spectra),) * 2)
    groups: Indices = connected_components(graph, directed=False)[1].astype(np.intp)
    return groups
