"""The precision gate: a smaller graph is used only if it gives the float graph's answers."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from edgenir.modelfile.manifest import Target, target_columns
from edgenir.operators import Network, Operator, run
from edgenir.timing import interleaved_seconds
from edgenir_converters.labelled import Labelled
from edgenir_devices.signals import Floats

DRIFT_TOLERANCE = 0.2  # of the float RMSE, which adds 2 % in quadrature
LABEL_TOLERANCE = 0.005
_CLEARLY_SLOWER = 1.25
_NEAR_TIE = 1.25  # in size


class Rung(NamedTuple):
    """One precision, measured. `strain` is its worst drift over the allowed, so 1 is the edge."""

    network: Network
    seconds: float
    strain: float

    @property
    def passes(self) -> bool:
        return self.strain <= 1


def measure_ladder(
    networks: Iterable[Network],
    after: Sequence[Operator],
    inputs: Floats,
    targets: tuple[Target, ...],
    float_errors: Sequence[float],
) -> list[Rung]:
    """The first network is the float one. `after` turns a network's outputs into the model's."""
    ladder = list(networks)
    outputs = [run([network, *after], inputs) for network in ladder]
    seconds = interleaved_seconds([partial(network, inputs[:1]) for network in ladder])
    return [
        Rung(network, float(np.median(times)), _strain(outputs[0], output, targets, float_errors))
        for network, times, output in zip(ladder, seconds, outputs, strict=True)
    ]


def _strain(
    exact: Floats, rounded: Floats, targets: tuple[Target, ...], float_errors: Sequence[float]
) -> float:
    if not np.isfinite(rounded).all():
        return np.inf
    strains = []
    for target, columns, error in zip(targets, target_columns(targets), float_errors, strict=True):
        if target.classes:
            changed = exact[:, columns].argmax(axis=1) != rounded[:, columns].argmax(axis=1)
            strains.append(changed.mean() / LABEL_TOLERANCE)
        else:
            drift = np.sqrt(np.mean((exact[:, columns] - rounded[:, columns]) ** 2))
            strains.append(drift and drift / (DRIFT_TOLERANCE * error))
    return float(max(strains))


def float_errors(data: Labelled, outputs: Floats) -> list[float]:
    """Each target's RMSE. It means nothing for a class, and the gate does not read it."""
    firsts = [columns.start for columns in target_columns(data.targets)]
    errors: list[float] = np.sqrt(
        np.mean((outputs[:, firsts] - data.references) ** 2, axis=0)
    ).tolist()
    return errors


def choose(rungs: Sequence[Rung]) -> Rung:
    """The smallest that passes and is not clearly slower than float; on a near tie, the fastest."""
    fit = [
        rung for rung in rungs if rung.passes and rung.seconds <= _CLEARLY_SLOWER * rungs[0].seconds
    ]
    smallest = min(len(rung.network.graph) for rung in fit)
    small = [rung for rung in fit if len(rung.network.graph) <= _NEAR_TIE * smallest]
    return min(small, key=lambda rung: rung.seconds)


def describe_ladder(rungs: Sequence[Rung], chosen: Rung) -> list[dict[str, object]]:
    """For the model card."""
    return [
        {
            "precision": rung.network.precision,
            "bytes": len(rung.network.graph),
            "milliseconds": round(rung.seconds * 1e3, 4),
            "strain": round(rung.strain, 3) if np.isfinite(rung.strain) else None,
            "gate": "chosen" if rung is chosen else "passes" if rung.passes else "fails",
        }
        for rung in rungs
    ]
