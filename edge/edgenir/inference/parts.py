"""The checks of a joined model: a scan must pass those of every part, and the worst is reported."""

from collections.abc import Callable
from typing import Any

import numpy as np

from edgenir.inference.projection import Projection
from edgenir.modelfile.manifest import Checks, Manifest
from edgenir.operators import Dense, run
from edgenir.operators.base import energies
from edgenir_devices.signals import Floats

_NO_POWER = -1.0  # under any model's `min_power`, so the scan is a bad one


class JoinedProjection(Projection):
    """Gives the largest T², Q and widening of all parts."""

    def __init__(self, checks: Checks, linear: Dense) -> None:
        super().__init__(checks, linear)
        self._max_widening, self._max_power = checks.max_widening, checks.max_power
        self._parts = [(part, _checks_alone(part.checks)) for part in checks.parts]

    def one(self, row: Floats, energy: float) -> list[float]:
        readings = super().one(row, energy)
        for part, projection in self._parts:
            if part.selection or part.front:
                with np.errstate(all="ignore"):
                    readings = self.many(row[None])[:, 0].tolist()
                break
            power, variance, *own = projection.one(row, energy)
            if not _is_sound(part.checks, power, variance):
                readings[0] = _NO_POWER
            own[0] += self._max_widening * (own[0] > part.checks.max_widening)
            readings[2:5] = map(max, readings[2:5], own)
        return readings

    def many(self, rows: Floats) -> Floats:
        readings = super().many(rows)
        for part, projection in self._parts:
            scans = run(part.selection, rows)
            power, variance, *own = projection.many(run(part.front, scans))
            if part.front:
                power = energies(scans) / scans.shape[1]
                variance = power - scans.mean(axis=1) ** 2
            unsound = ~_is_sound(part.checks, power, variance) & (readings[0] <= self._max_power)
            readings[0, unsound] = _NO_POWER
            own[0] += self._max_widening * (own[0] > part.checks.max_widening)
            readings[2:5] = np.maximum(readings[2:5], own)
        return readings


def strictest_part(manifest: Manifest, row: Floats) -> Manifest:
    """Return the manifest with the checks that object most to a scan, so as to explain them."""
    if not manifest.checks.parts:
        return manifest
    views = [manifest._replace(checks=manifest.checks._replace(parts=()))]
    for part in manifest.checks.parts:
        front = (*manifest.front, *part.selection, *part.front)
        views.append(manifest._replace(front=front, checks=part.checks))

    def objection(view: Manifest) -> tuple[float, ...]:
        with np.errstate(all="ignore"):
            widening, t2, q = _checks_alone(view.checks).many(run(view.front, row[None]))[2:, 0]
        return max(q, 1), max(t2, 1), widening > view.checks.max_widening, widening

    return max(views, key=objection)


def map_checks(
    checks: Checks, prepared: Floats, change: Callable[[Checks, Floats], Checks]
) -> Checks:
    """Change a model's checks, and those of each of its parts, to suit scans.

    `prepared` has been through the model's front. `change` gets one set of checks, with the scans
    as that set sees them before any SNV.
    """
    parts = tuple(
        part._replace(checks=change(part.checks, run((*part.selection, *part.front), prepared)))
        for part in checks.parts
    )
    return change(checks._replace(parts=()), prepared)._replace(parts=parts)


def _checks_alone(checks: Checks) -> Projection:
    return Projection(checks, Dense(np.zeros((len(checks.centre), 0)), np.zeros(0)))


def _is_sound(checks: Checks, power: Any, variance: Any) -> Any:
    in_scale = (checks.min_power <= power) & (power <= checks.max_power)
    return in_scale & (variance > checks.min_variance)
