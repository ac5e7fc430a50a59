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
from edgenir_devices.errors import InputError, ModelError
from edgenir_devices.readers.cells import label_key
from edgenir_devices.signals import Floats

_CLEARLY_BETTER = 0.2  # in accuracy
_CLEARLY_CLOSER = 3  # times less variance unexplained
_CONVINCING = 0.75
_CODE_EDGES = (0.5, 1.5)  # between classes that are coded 0 and 1, or 1 and 2
_NEAR_A_CODE = 0.6  # from the edge


def gives_classes(imported: Imported, data: Dataset, outputs: Floats) -> bool:
    """Several outputs for one column of as many different numbers are classes too."""
    width = outputs.shape[1]
    numbered = len(data.targets) == 1 and len(np.unique(data.references)) == width > 1
    classes = bool(imported.classes) or numbered or any(target.classes for target in data.targets)
    if classes and len(data.targets) > 1:
        raise InputError("A model of classes is converted with one --target.")
    return classes


def match_numbers(
    imported: Imported, data: Dataset, outputs: Floats, scales: Sequence[tuple[float, float]]
) -> list[Operator]:
    """What follows the source's outputs. `scales` has each target's scale and offset."""
    if outputs.shape[1] != len(data.targets):
        raise ModelError(
            f"The model gives {outputs.shape[1]} outputs, and {len(data.targets)} targets are "
            "named. Give --target once for each output, in their order, or --classes for classes."
        )
    if scales and (np.shape(scales) != (len(data.targets), 2) or not np.isfinite(scales).all()):
        raise InputError(
            "Give --output-scale once for each target, with two finite numbers. "
            "In Python that is output_scales=[(scale, offset), ...]."
        )
    after = _by_name(imported.output_names, [target.name for target in data.targets])
    after += [Affine(*np.array(scales, dtype=float).T.copy())] if scales else []
    _refuse_if_swapped(data, run(after, outputs))
    return after


def _by_name(output_names: Sequence[str], targets: Sequence[str]) -> list[Operator]:
    """Outputs that are named after the targets are put in the targets' order."""
    given, wanted = ([name.casefold() for name in names] for names in (output_names, targets))
    if given == wanted or sorted(given) != sorted(wanted):
        return []
    return [picking([given.index(name) for name in wanted])]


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
    count = max(2, outputs.shape[1])
    known = imported.classes or [str(column) for column in range(count)]
    order = _class_order(data.targets[0].classes, known, given)
    if not len(order) == len(set(map(label_key, order))) == count:
        raise ModelError(
            f"The model's {outputs.shape[1]} outputs do not fit the classes "
            f"{', '.join(order)[:200]}. Name one for each, in order, with --classes."
        )
    data = with_classes(data, order)
    after = [] if imported.classes else _to_probabilities(outputs, data.references[:, 0])
    _refuse_if_misordered(data, run(after, outputs))
    return data, after


def extend_heads(
    heads: Sequence[Head], before: Sequence[Operator], after: Sequence[Operator]
) -> list[Head]:
    """`after` is for the outputs as a whole: any chain for a lone head, else a scale and shift."""
    extended = []
    for head in heads:
        at, own = list(head.columns), after
        match after:
            case [Affine() as whole]:
                own = [Affine(whole.scale[at], whole.offset[at])]
            case [Dense() as two_classes, *_]:
                at = list(range(len(two_classes.offset)))
        extended.append(Head((*before, *head.chain, *own), tuple(at), head.weight))
    return extended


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
