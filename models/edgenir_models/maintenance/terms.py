"""What a correction may depend on, and how its coefficients become heads that cost nothing more."""

from collections.abc import Mapping

import numpy as np

from edgenir.modelfile.manifest import Head, Manifest, Target, target_columns
from edgenir.operators import Dense, Snv, run
from edgenir_converters.building.assembly import run_heads
from edgenir_converters.building.extension import check_space
from edgenir_converters.building.intervals import usual_margin
from edgenir_converters.folding import fold
from edgenir_devices.signals import Floats


def standard_error(target: Target) -> float:
    """Return the usual error that the target's interval implies."""
    return usual_margin(target) / 1.96


class Terms:
    """The features of some scans, by term. On the calibration, each term's are about 1 in all.

    Every feature is linear in the scan as the checks see it, or in the outputs of the heads.
    """

    def __init__(self, frozen: Manifest, scans: Floats) -> None:
        self._frozen = frozen
        self.prepared = run(frozen.front, scans)
        self.rows = check_space(frozen.checks, self.prepared)
        self._columns = [span.start for span in target_columns(frozen.targets)]
        checks = frozen.checks
        whitening = np.sqrt(checks.weights / len(checks.weights))[:, None]
        # Each term's matrix, with a row for each feature of the scan less the calibration's centre.
        self._matrices = {"scores": whitening * checks.components}
        if checks.monitor:
            self._matrices["monitor"] = np.vstack(
                [checks.monitor.directions, checks.monitor.guards]
            )

    def values(self, position: int) -> Floats:
        """Return the frozen model's values for one target."""
        return run_heads(self._frozen.heads, self.prepared)[:, self._columns[position]]

    def of(self, position: int) -> dict[str, Floats]:
        """Return one target's features, with a row for each scan."""
        target, values = self._frozen.targets[position], self.values(position)[:, None]
        centre, spread = _level(target)
        centred = self.rows - self._frozen.checks.centre
        found: dict[str, Floats] = {
            name: centred @ matrix.T for name, matrix in self._matrices.items()
        }
        found |= {"bias": np.ones_like(values), "slope": (values - centre) / spread}
        found["residual"] = self._residual(centred)
        if members := self._members(position):
            column = self._columns[position]
            heads = [self._frozen.heads[at] for at in members]
            outputs = [run(h.chain, self.prepared)[:, h.columns.index(column)] for h in heads]
            scale = standard_error(target) * np.sqrt(len(members))
            found["members"] = (np.column_stack(outputs) - values) / scale
        return found

    def heads(self, coefficients: Mapping[int, Mapping[str, Floats]]) -> tuple[Head, ...]:
        """Return the frozen heads with the correction, given by target and then by term."""
        frozen, checks = self._frozen, self._frozen.checks
        weights = [dict.fromkeys(head.columns, head.weight) for head in frozen.heads]
        matrix, offset = np.zeros((len(checks.centre), len(coefficients))), []
        for vector, (position, given) in zip(matrix.T, coefficients.items(), strict=True):
            target, column = frozen.targets[position], self._columns[position]
            scale, (centre, spread) = standard_error(target), _level(target)
            for name in given.keys() & self._matrices:
                vector += scale * given[name] @ self._matrices[name]
            if "residual" in given:
                vector += scale * self._residual(given["residual"])
            slope = scale * given["slope"][0] / spread if "slope" in given else 0.0
            offset.append(scale * given["bias"][0] - slope * centre - vector @ checks.centre)
            shifts = given["members"] / np.sqrt(len(given["members"])) if "members" in given else ()
            for own in weights:
                if column in own:
                    own[column] *= 1 + slope - float(np.sum(shifts))
            for at, shift in zip(self._members(position), shifts, strict=False):
                weights[at][column] += shift
        line = Dense(matrix, np.array(offset))
        columns = tuple(self._columns[position] for position in coefficients)
        added = Head((Snv(), line) if checks.snv else (line,), columns)
        return (*map(self._reweighted, frozen.heads, weights), added)

    def change_at_calibration(self, heads: tuple[Head, ...]) -> Floats:
        """Return how far these heads move each target's value for the mean calibration scan."""
        frozen = self._frozen
        mean, width = run(frozen.front, frozen.probe.inputs), self._columns[-1] + 1
        change: Floats = run_heads(heads, mean, width) - run_heads(frozen.heads, mean, width)
        return change[0, self._columns]

    def _residual(self, centred: Floats) -> Floats:
        checks = self._frozen.checks
        rest: Floats = centred - centred @ checks.components.T @ checks.components
        return rest / float(np.sqrt(checks.q_limit))

    def _members(self, position: int) -> list[int]:
        """Return the heads that the target is a weighted mean of, if there are several."""
        heads = self._frozen.heads
        found = [at for at, head in enumerate(heads) if self._columns[position] in head.columns]
        is_mean = len(found) > 1 and np.isclose(sum(heads[at].weight for at in found), 1)
        return found if is_mean else []

    def _reweighted(self, head: Head, by_column: Mapping[int, float]) -> Head:
        weights = np.array(list(by_column.values()))
        if not np.ptp(weights):
            return head._replace(weight=float(weights[0]))
        scaling = Dense(np.diag(weights), np.zeros(len(weights)))
        return Head(fold([*head.chain, scaling], self.prepared[:1]), head.columns)


def _level(target: Target) -> tuple[float, float]:
    low, high = target.calibrated or (0, 1)
    return (low + high) / 2, (high - low) / 4
