"""The data set: spectra or named features, with reference values and physical samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edgenir.inference.calculated import evaluate
from edgenir.modelfile.manifest import FeatureInput, Manifest, Target
from edgenir_converters.building.batches import (
    batch_columns,
    batch_folds,
    has_batches,
    marks_batches,
    obstacle,
)
from edgenir_converters.building.cleaning import faulty_rows, summary_rows, usable_rows
from edgenir_converters.building.columns import (
    Table,
    read_target,
    sample_names,
    target_name,
    with_unit,
)
from edgenir_converters.building.fingerprints import MIN_TO_IDENTIFY
from edgenir_converters.building.grouping import first_duplicates, joined, physical_samples
from edgenir_converters.building.repeats import find_repeats, find_subsamples
from edgenir_converters.building.samples import Indices, count_samples
from edgenir_converters.notices import log
from edgenir_devices.axes import convert_axis
from edgenir_devices.errors import InputError
from edgenir_devices.features import Features
from edgenir_devices.readers.cells import find_column, label_key
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra

MIN_SAMPLES = 6


@dataclass(frozen=True)
class Dataset:
    """Rows to fit or test a model on.

    Attributes
    ----------
    table
        The spectra, or the table that holds the `features`.
    references
        A column for each of `targets`. A class is the position of its label.
    groups
        Each row's physical sample, as a number.
    rows
        Each row's place in the table that was given.
    batches
        Each row's batch, day, season or instrument as a number, if a model can be validated
        across them. `batch_column` is their header.
    """

    table: Table
    targets: tuple[Target, ...]
    references: Floats
    groups: Indices
    rows: Indices
    features: tuple[str, ...] = ()
    batches: Indices | None = None
    batch_column: str = ""

    @classmethod
    def from_table(
        cls,
        table: Table,
        targets: Sequence[str],
        *,
        group: str | None = None,
        units: Mapping[str, str] = {},
        classes: bool = False,
        features: Sequence[str] = (),
        keep_faulty: bool = False,
        keep_partial: bool = False,
    ) -> "Dataset":
        """Take the reference values from the columns `targets`.

        Rows that cannot be used are left out and logged. `classes` reads numbers as labels.
        `keep_faulty` leaves it to a model's own checks to refuse a row. `keep_partial` keeps a
        row that has a value for some of the targets.
        """
        read = [read_target(table, name, classes) for name in targets]
        found = {target.name: target for target, _ in read}
        if len(found) != len(targets) or not targets:
            raise InputError("Name at least one target, and each only once.")
        for name, unit in units.items():
            if not (known := find_column(found, target_name(name))):
                raise InputError(f"A unit is given for {name!r}, which is not a target.")
            found[known] = with_unit(found[known], unit)
        references = np.column_stack([values for _, values in read])
        if keep_partial and (empty := np.isnan(references).all(axis=0)).any():
            raise InputError(f"No row has a value for {targets[int(empty.argmax())]}.")
        return cls.from_references(
            table, tuple(found.values()), references, group, features, keep_faulty, keep_partial
        )

    @classmethod
    def from_references(
        cls,
        table: Table,
        targets: tuple[Target, ...],
        references: Floats,
        group: str | None = None,
        features: Sequence[str] = (),
        keep_faulty: bool = False,
        keep_partial: bool = False,
    ) -> "Dataset":
        """Build a data set from an array of reference values, in which NaN is a missing one."""
        every = np.arange(len(table))
        data = cls(table, targets, references, every, every, tuple(features))
        names = sample_names(table, group)
        identifying = not features or (len(features) >= MIN_TO_IDENTIFY and not names)
        duplicates = first_duplicates(data.X) if identifying else every
        missing = np.sum(~np.isfinite(references), axis=1)
        kept = usable_rows(
            table,
            summary=summary_rows(data.X, names, _other_columns(data).values()),
            unlabelled=missing >= (len(targets) if keep_partial else 1),
            faulty=faulty_rows(table, data.X) & (not keep_faulty),
        )
        data = replace(data, groups=physical_samples(names, duplicates))[kept]
        _log_conflicts(data, duplicates[kept], len(table))
        return data if group else with_repeats(data)

    @classmethod
    def for_model(
        cls, manifest: Manifest, table: Table, target: Target, group: str | None = None
    ) -> "Dataset":
        """Read new data for one of a model's targets, in its unit and its numbering of classes.

        A calculated target's reference values are calculated from those of its inputs, unless the
        table has its own.
        """
        own_column = find_column(map(target_name, table.columns), target.name)
        if (formula := target.formula) and not own_column:
            inputs = [each for each in manifest.targets if each.name in formula.inputs]
            data = cls.from_table(
                table,
                formula.inputs,
                group=group,
                units=units_of(*inputs),
                features=manifest.input.names if isinstance(manifest.input, FeatureInput) else (),
                keep_faulty=True,
            )
            with np.errstate(all="ignore"):
                values = evaluate(formula, list(data.references.T))
            return replace(data, targets=(target,), references=values[:, None]).labelled()
        data = cls.from_table(
            table,
            [target.name],
            group=group,
            units=units_of(target),
            classes=bool(target.classes),
            features=manifest.input.names if isinstance(manifest.input, FeatureInput) else (),
            keep_faulty=True,
        )
        labels, known = data.targets[0].classes, list(map(label_key, target.classes))
        if strange := [name for name in labels if label_key(name) not in known]:
            expected = ", ".join(target.classes) or "numbers"
            raise InputError(
                f"{target.name} holds {strange[0]!r}, and the model knows: {expected}."
            )
        positions = np.array([known.index(label_key(name)) for name in labels], dtype=float)
        references = positions[data.references.astype(int)] if labels else data.references
        return replace(data, targets=(target,), references=references)

    def __len__(self) -> int:
        return len(self.groups)

    def __getitem__(self, rows: Indices) -> "Dataset":
        return replace(
            self,
            table=self.table[rows],
            references=self.references[rows],
            groups=self.groups[rows],
            rows=self.rows[rows],
            batches=None if self.batches is None else self.batches[rows],
        )

    @cached_property
    def X(self) -> Floats:
        """The model's inputs, with a row for each scan."""
        table = self.table
        return table.matrix(self.features) if isinstance(table, Features) else table.values

    @property
    def spectra(self) -> Spectra:
        """The table, for work that only spectra allow."""
        if not isinstance(self.table, Spectra):
            raise InputError("This takes spectra, and the table holds named features.")
        return self.table

    @property
    def samples(self) -> int:
        """The number of physical samples."""
        return count_samples(self.groups)

    @property
    def batch_protocol(self) -> str:
        """How samples are held out across `batches`, in the words of a model's card."""
        return f"validation across {self.batch_column}"

    def only(self, position: int) -> "Dataset":
        """Return the same rows with one target alone."""
        one = slice(position, position + 1)
        return replace(self, targets=self.targets[one], references=self.references[:, one])

    def labelled(self) -> "Dataset":
        """Return the rows that have a value for every target."""
        complete = np.isfinite(self.references).all(axis=1)
        return self if complete.all() else self[np.flatnonzero(complete)]

    def name_of(self, row: int) -> str:
        """Return a row's sample name, or else its place in the table that was given."""
        samples = self.table.samples
        return f"row {self.rows[row] + 1}" if samples is None else samples[row]

    def with_batches(self, min_folds: int = 1) -> "Dataset":
        """Return the same rows with `batches`, if a column marks them. Log what was found."""
        for header, batches in batch_columns(self.table, _model_columns(self)):
            if not has_batches(self.groups, batches):
                continue
            why = obstacle(header, self.groups, batches, self.targets, self.references)
            if not why and len(batch_folds(self.groups, batches)) < min_folds:
                why = f"it gives fewer than {min_folds} folds"
            if not why:
                log.warning(
                    f"Validating across {header}, so that the figures hold for a new one. "
                    "--split kfold mixes them instead."
                )
                return replace(self, batches=batches, batch_column=header)
            log.warning(
                f"Not validating across {header}: {why}. The figures do not show how the model "
                f"does on another {header}."
            )
        return self

    def by_rising_wavelength(self) -> "Dataset":
        """Order the points alike however the file ran, so that derivatives keep their sign."""
        if not isinstance(spectra := self.table, Spectra):
            return self
        _, order = np.unique(convert_axis(spectra.axis, spectra.axis_unit, "nm"), return_index=True)
        values = np.ascontiguousarray(spectra.values[:, order])
        return replace(self, table=spectra.replace(axis=spectra.axis[order], values=values))


def require_enough(data: Dataset) -> None:
    """Refuse data that cannot both fit and test a model."""
    if data.samples < MIN_SAMPLES:
        raise InputError(
            f"The data hold {data.samples} physical samples, and validating a model "
            f"takes at least {MIN_SAMPLES}. "
            "Scans with one name or the same spectrum count as one."
        )
    for target, values in zip(data.targets, data.references.T, strict=True):
        if values.min() == values.max() and not target.screen:
            raise InputError(f"Every sample has the same {target.name}: there is nothing to learn.")


def units_of(*targets: Target) -> dict[str, str]:
    """Return the units that a table for an existing model is held to."""
    return {target.name: target.unit for target in targets if target.unit}


def _model_columns(data: Dataset) -> list[str]:
    """Return the headers of the targets and the features."""
    names = [target_name(target.name) for target in data.targets]
    targets = (header for header in data.table.columns if find_column(names, target_name(header)))
    return [*targets, *data.features]


def _other_columns(data: Dataset) -> dict[str, list[str]]:
    taken = _model_columns(data)
    return {h: list(map(str, cells)) for h, cells in data.table.columns.items() if h not in taken}


def with_repeats(data: Dataset) -> Dataset:
    """Join the rows that the data show to be one sample."""
    if data.samples < MIN_SAMPLES:
        return data
    numeric = not all(target.classes or target.screen for target in data.targets)
    # A batch of one class is many samples. A batch with one laboratory value is one.
    labels = {
        h: cells for h, cells in _other_columns(data).items() if numeric or not marks_batches(h)
    }
    if data.table.samples and list(data.table.samples) not in labels.values():
        labels["the name"] = list(data.table.samples)
    named = physical_samples(sample_names(data.table), np.arange(len(data)))
    groups, evidence = data.groups, ""
    if np.mean(np.bincount(named)[named] > 1) <= 0.5:  # or else the names show the repeat scans
        X = None if data.features else np.nan_to_num(data.X, posinf=0, neginf=0).clip(-1e100, 1e100)
        if repeats := find_repeats(data.references, labels, X, numeric):
            groups, evidence = joined(repeats.groups, groups), repeats.evidence
    if numeric:
        _, first, sample = np.unique(groups, return_index=True, return_inverse=True)
        own = {header: [cells[row] for row in first] for header, cells in labels.items()}
        if repeats := find_subsamples(data.references[first], own):
            groups, evidence = repeats.groups[sample], repeats.evidence
    if count_samples(groups) < data.samples:
        log.warning(
            f"Took the {len(data)} scans for {count_samples(groups)} samples, by "
            f"{evidence}. If that is wrong, give --group a column that names the samples."
        )
    return replace(data, groups=groups)


def _log_conflicts(data: Dataset, duplicates: Indices, given: int) -> None:
    """Tell of rows that count as one sample, and yet have different reference values."""
    _, first, spectrum = np.unique(duplicates, return_index=True, return_inverse=True)
    differs = (abs(data.references - data.references[first[spectrum]]) > 0).any(axis=1)
    if differs.any():
        one, other = data.rows[[first[spectrum[differs.argmax()]], differs.argmax()]] + 1
        log.warning(
            f"{np.isin(spectrum, spectrum[differs]).sum()} of {given} scans have the very "
            f"same spectrum as another, yet a different reference value (first: rows {one} and "
            f"{other}). Each such set counts as one sample. Check how the table was made."
        )
    _, first, sample = np.unique(data.groups, return_index=True, return_inverse=True)
    differs = (abs(data.references - data.references[first[sample]]) > 0).any(axis=1)
    differs &= duplicates != duplicates[first[sample]]
    if differs.any():
        log.warning(
            f"{count_samples(data.groups[differs])} samples have more than one reference value "
            f"(first: {data.name_of(int(differs.argmax()))}). Each counts as one sample. "
            "If a name was used twice, rename it, or give --group."
        )
