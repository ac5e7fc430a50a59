"""Matches a source's output columns to the targets, and its classes to the table's labels."""

from collections.abc import Sequence
from dataclasses import replace
from shlex import quote

import numpy as np
from scipy.optimize import linear_sum_assignment

from edgenir.modelfile.manifest import Head
from edgenir.operators import Affine, Dense, Operator, Softmax, run
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.metrics import classification_metrics
from edgenir_converters.importers.columns import picking
from edgenir_converters.importers.imported import Imported
from edgenir_converters.importers.scores import are_probabilities
from edgenir_converters.importers.target_transforms import (
    LOGARITHMS,
    exponential,
    for_head,
    require_one_head_per_column,
)
from edgenir_devices.errors import InputError, ModelError
from edgenir_devices.readers.cells import find_column, label_key
from edgenir_devices.signals import Floats

_CLEARLY_BETTER = 0.2  # in accuracy
_CLEARLY_CLOSER = 3  # times less variance unexplained
_CONVINCING = 0.75
_CODE_EDGES = (0.5, 1.5)  # between classes that are coded 0 and 1, or 1 and 2
_NEAR_A_CODE = 0.6  # from the edge


def gives_classes(imported: Imported, data: Dataset, outputs: Floats) -> bool:
    """Several outputs for one column of as many different numbers are classes too."""
    width = len(_named_columns(imported, data, outputs) or outputs.T)
    numbered = len(data.targets) == 1 and len(np.unique(data.references)) == width > 1
    classes = bool(imported.classes) or numbered or any(target.classes for target in data.targets)
    if classes and len(data.targets) > 1:
        raise InputError(
            "A model of classes is converted with one --target. If the model also gives numbers, "
            "convert it once more for those."
        )
    return classes


def match_numbers(
    imported: Imported,
    data: Dataset,
    outputs: Floats,
    scales: Sequence[tuple[float, float]],
    log: str | None = None,
) -> list[Operator]:
    """Return what turns the source's outputs into the targets.

    `scales` has each target's scale and offset. `log`, one of `LOGARITHMS`, is undone after them.
    """
    after = _choose_columns(imported, data, outputs, classes=False)
    if run(after, outputs).shape[1] != len(data.targets):
        raise ModelError(
            f"The model gives {outputs.shape[1]} outputs, and {len(data.targets)} targets are "
            "named. Give --target once for each output, in their order, or --classes for classes."
            + _naming_advice(imported, outputs)
        )
    if scales and (np.shape(scales) != (len(data.targets), 2) or not np.isfinite(scales).all()):
        raise InputError(
            "Give --output-scale once for each target, with two finite numbers. "
            "In Python that is output_scales=[(scale, offset), ...]."
        )
    after += [Affine(*np.array(scales, dtype=float).T.copy())] if scales else []
    if log:
        if log not in LOGARITHMS:
            raise InputError(f"The logarithm is one of {', '.join(LOGARITHMS)}; not {log!r}.")
        require_one_head_per_column(imported.heads)
        rate, shift = LOGARITHMS[log]
        after += exponential(*np.outer([rate, 1, shift], np.ones(len(data.targets))))
    _refuse_if_swapped(data, run(after, outputs))
    return after


def _output_columns(imported: Imported, outputs: Floats) -> dict[str, list[int]]:
    """Return the columns of each of the source's named outputs."""
    columns: dict[str, list[int]] = {}
    if len(imported.output_names) == outputs.shape[1] and not imported.classes:
        for column, name in enumerate(imported.output_names):
            columns.setdefault(name, []).append(column)
    return columns


def _named_columns(imported: Imported, data: Dataset, outputs: Floats) -> list[int]:
    """Return the columns of the outputs named after the targets, if every target has one."""
    columns = _output_columns(imported, outputs)
    names = [find_column(columns, target.name) for target in data.targets]
    found = [columns[name] for name in names if name]
    return [column for part in found for column in part] if len(found) == len(names) else []


def _choose_columns(
    imported: Imported, data: Dataset, outputs: Floats, classes: bool
) -> list[Operator]:
    """Pick the outputs by name, or else by kind, where class probabilities stand beside numbers."""
    columns = _named_columns(imported, data, outputs)
    if not columns and (classes or outputs.shape[1] > len(data.targets)):
        parts = [
            part
            for part in _output_columns(imported, outputs).values()
            if (len(part) > 1 and are_probabilities(outputs[:, part])) == classes
        ]
        columns = [column for part in parts for column in part]
        if classes and len(parts) > 1:
            columns = []
    return [picking(columns)] if columns and columns != list(range(outputs.shape[1])) else []


def _naming_advice(imported: Imported, outputs: Floats) -> str:
    names = list(_output_columns(imported, outputs))
    advice = f" To convert one of its outputs ({', '.join(names)[:200]}), name its column after it."
    return advice if len(names) > 1 else ""


def _refuse_if_swapped(data: Dataset, outputs: Floats) -> None:
    """By correlation, which needs no scale."""
    count, answered = len(data.targets), np.isfinite(outputs).all(axis=1)
    if count == 1 or answered.sum() < 2:
        return
    with np.errstate(all="ignore"):
        likeness = np.corrcoef(outputs[answered].T, data.references[answered].T)[:count, count:]
    unexplained = 1 - np.nan_to_num(likeness).clip(0) ** 2
    columns, truths = linear_sum_assignment(unexplained)
    best = unexplained[columns, truths].mean()
    convincing = best < min(1 - _CONVINCING, unexplained.diagonal().mean() / _CLEARLY_CLOSER)
    if convincing and (columns != truths).any():
        order = " ".join(f"--target {quote(data.targets[truth].name)}" for truth in truths)
        raise ModelError(f"The model's outputs follow the targets in another order. Give {order}.")


def match_classes(
    imported: Imported, data: Dataset, outputs: Floats, given: Sequence[str]
) -> tuple[Dataset, list[Operator]]:
    """The data with their classes in the source's order, and what makes its probabilities."""
    chosen = _choose_columns(imported, data, outputs, classes=True)
    advice, outputs = _naming_advice(imported, outputs), run(chosen, outputs)
    count = max(2, outputs.shape[1])
    known = imported.classes or [str(column) for column in range(count)]
    order = _class_order(data.targets[0].classes, known, given)
    if not len(order) == len(set(map(label_key, order))) == count:
        raise ModelError(
            f"The model's {outputs.shape[1]} outputs do not fit the classes "
            f"{', '.join(order)[:200]}. Name one for each, in order, with --classes.{advice}"
        )
    data = with_classes(data, order)
    after = [] if imported.classes else _to_probabilities(outputs, data.references[:, 0])
    _refuse_if_misordered(data, run(after, outputs))
    return data, [*chosen, *after]


def extend_heads(
    heads: Sequence[Head], before: Sequence[Operator], after: Sequence[Operator]
) -> list[Head]:
    """Put `before` and `after` around each head. `after` is for the outputs as a whole."""
    if len(heads) > 1:
        return [for_head(head._replace(chain=(*before, *head.chain)), after) for head in heads]
    (head,) = heads
    width = run(after, np.zeros((1, len(head.columns)))).shape[1]
    return [Head((*before, *head.chain, *after), tuple(range(width)), head.weight)]


def _class_order(table: Sequence[str], source: Sequence[str], given: Sequence[str]) -> list[str]:
    """The label of each output column, in the table's spelling.

    A source that only numbers its classes is taken to have sorted them, as label encoders do.
    """
    spelling = {label_key(label): label for label in table}
    numbered = list(map(label_key, source)) == list(range(len(source)))
    if not given and numbered and not spelling.keys() <= set(range(len(source))):
        numbers = all(isinstance(key, float) for key in spelling)
        return sorted(spelling.values(), key=label_key if numbers else None)
    return [spelling.get(label_key(label), label.strip()) for label in given or source]


def with_classes(data: Dataset, classes: Sequence[str]) -> Dataset:
    """Renumbers the references of the one target to follow `classes`."""
    (target,) = data.targets
    positions = {label_key(label): position for position, label in enumerate(classes)}
    if strangers := [label for label in target.classes if label_key(label) not in positions]:
        raise InputError(
            f"The data hold the class {strangers[0]!r}, and the model's are {', '.join(classes)}. "
            "Take those rows out, or name the model's classes in order with --classes."
        )
    renumbered = np.array([positions[label_key(label)] for label in target.classes], dtype=float)
    references = renumbered[data.references.astype(int)]
    return replace(data, targets=(target._replace(classes=tuple(classes)),), references=references)


def _to_probabilities(outputs: Floats, labels: Floats) -> list[Operator]:
    """What follows a source's outputs, be they probabilities or scores, one or one a class."""
    answered = np.isfinite(outputs).all(axis=1)
    outputs, labels = outputs[answered], labels[answered]
    if outputs.shape[1] > 1:
        return [] if are_probabilities(outputs) else [Softmax()]
    if ((outputs >= 0) & (outputs <= 1)).all():
        return [Dense(np.array([[-1.0, 1.0]]), np.array([1.0, 0.0]))]
    # A regression on two codes, as in PLS-DA, parts the classes between them; a logit does at zero.
    means = np.array([outputs[labels == label].mean() for label in np.unique(labels)])
    edges = [edge for edge in _CODE_EDGES if (np.abs(means - edge) <= _NEAR_A_CODE).all()]
    slope, edge = (4.0, edges[0]) if edges else (1.0, 0.0)
    return [Dense(np.array([[0.0, slope]]), np.array([0.0, -slope * edge])), Softmax()]


def _refuse_if_misordered(data: Dataset, probabilities: Floats) -> None:
    """A wrong order would give confident wrong labels, so the data are asked."""
    labels = data.targets[0].classes
    reference, called = data.references[:, 0].astype(int), probabilities.argmax(axis=1)
    confusion = np.array(classification_metrics(reference, called, len(labels))["confusion"]) / len(
        data
    )
    columns, truths = linear_sum_assignment(confusion.T, maximize=True)
    best, found = confusion[truths, columns].sum(), confusion.trace()
    if best >= max(_CONVINCING, found + _CLEARLY_BETTER):
        order = ",".join(labels[truth] for truth in truths)
        raise ModelError(
            f"With its classes read as {','.join(labels)}, the model is right on {found:.0%} of "
            f"the data, but read as {order} on {best:.0%}. State its order: --classes '{order}'."
        )
