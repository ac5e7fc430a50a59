"""Scores a model file on new data, through the runtime that the device uses."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from edgenir.model import Model
from edgenir.modelfile.facts import Metrics
from edgenir.modelfile.manifest import Target, target_columns
from edgenir_converters.building.assembly import instruments_of
from edgenir_converters.building.columns import Table
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.gross_errors import report_gross_errors
from edgenir_converters.building.leakage import drop_known_scans
from edgenir_converters.building.metrics import MIN_USEFUL_R2
from edgenir_converters.building.targets import HeldOut
from edgenir_devices.errors import InputError
from edgenir_devices.readers import find_column
from edgenir_devices.spectra import Spectra
from edgenir_models.evaluation import agreement
from edgenir_models.evaluation.crossvalidation import parts_of
from edgenir_models.evaluation.scores import fold_intervals, metrics_of


class Score(NamedTuple):
    """`held_out` and `figures` are of the scans that the model accepted."""

    target: Target
    held_out: HeldOut
    metrics: Metrics
    tests: list[agreement.Test]


class Validation(NamedTuple):
    """`untested` names the targets that were not scored. `instruments` took the scans."""

    model: Model
    scores: list[Score]
    untested: list[str]
    instruments: tuple[str, ...]

    @property
    def passed(self) -> bool:
        return all(test.passed for score in self.scores for test in score.tests)

    def facts(self) -> dict[str, Any]:
        """Plain data, fit for JSON."""
        return {
            "model": self.model.name,
            "model_checksum": self.model.checksum,
            "passed": self.passed,
            "instruments": list(self.instruments),
            "untested": self.untested,
            "targets": [
                {
                    "name": score.target.name,
                    "figures": score.metrics,
                    "tests": [test._asdict() for test in score.tests],
                }
                for score in self.scores
            ],
        }


def validate(
    model: Model,
    table: Table,
    targets: Sequence[str] = (),
    *,
    group: str | None = None,
) -> Validation:
    """Test a model's bias, slope and SEP on new scans with laboratory values.

    Samples that the model was trained on are left out and logged, or refused if all are.

    Parameters
    ----------
    table
        Spectra or named features, with a column of reference values for each target.
    targets
        The targets to score. Default: every one but a screen.
    group
        The column that names physical samples.

    Examples
    --------
    >>> import edgenir
    >>> found = validate(edgenir.load("demo"), edgenir.load_tecator("test"))
    >>> found.scores[0].metrics["rmse"] < 1
    True
    """
    known = [target.name for target in model.targets if not target.screen]
    chosen = [find_column(known, name) for name in targets] if targets else list(known)
    if not chosen or None in chosen:
        raise InputError(
            f"The targets that can be validated are: {', '.join(known) or 'none'}. "
            "To try a screen on new scans, use `edgenir predict`."
        )
    if isinstance(table, Spectra) and (refusal := model.aligner_for(table).refusal):
        raise InputError(refusal.text)
    scores = [
        _score(model, position, table, group)
        for position, target in enumerate(model.targets)
        if target.name in chosen
    ]
    untested = [target.name for target in model.targets if target.name not in chosen]
    return Validation(model, scores, untested, instruments_of(table))


def with_instrument(validation: Validation, instrument: str | None = None) -> Model:
    """The model with one more instrument listed. `instrument` names it if the scans do not."""
    names = set(validation.instruments) | ({(instrument or "").strip()} - {""})
    if len(names) != 1:
        raise InputError(
            f"The scans must come from one instrument, and these name {len(names)}. "
            "Validate each on its own scans, and give --instrument only if they name none."
        )
    if not validation.passed:
        raise InputError("No model was written, because not every test passed.")
    if validation.untested:
        raise InputError(
            f"No model was written, because {validation.untested[0]} was not tested on this "
            "instrument. Validate every target; a screen must be trained again with its scans."
        )
    manifest, (name,) = validation.model.manifest, names
    samples = min(score.metrics["samples"] for score in validation.scores)
    origin = manifest.origin.copy()
    origin["validated_on"] = {**origin.get("validated_on", {}), name: f"{samples} samples"}
    instruments = tuple(sorted({*manifest.instruments, name}))
    return Model.of(manifest._replace(instruments=instruments, origin=origin))


def _score(model: Model, position: int, table: Table, group: str | None) -> Score:
    target = model.targets[position]
    data = drop_known_scans(Dataset.for_model(model.manifest, table, target, group), model)
    results = model.predict(data.table)
    every = HeldOut(data, results.raw[:, target_columns(model.targets)[position]], "new scans")
    refused = ~results.trusted(target)  # a scan that only the screen answers is `ok` too
    accepted = np.flatnonzero(~refused)
    held_out = every._replace(data=data[accepted], outputs=every.outputs[accepted])
    tests = [agreement.refusal_test(1.0 * refused, data.groups)]
    metrics: Metrics = {
        "samples": held_out.data.samples,
        "scans": len(accepted),
        "refused": int(refused.sum()),
        "with_refused": metrics_of(every, 0),
    }
    if len(accepted):
        report_gross_errors(held_out)
        metrics |= metrics_of(held_out, 0)
        metrics |= fold_intervals(held_out, 0, parts_of(held_out.data))
        metrics["coverage"] = _coverage(target, held_out)
        tests += _tests(target, held_out)
    if target.useless:  # as bad as before is no pass
        least = None if target.classes else MIN_USEFUL_R2
        note = "the model was useless when it was trained"
        tests.append(agreement.Test("useful", target.metrics.get("r2"), least, None, False, note))
    return Score(target, held_out, metrics, tests)


def _tests(target: Target, held_out: HeldOut) -> list[agreement.Test]:
    reference, groups = held_out.data.references[:, 0], held_out.data.groups
    if target.classes:
        called = held_out.outputs.argmax(axis=1)
        return agreement.class_tests(reference.astype(np.intp), called, groups, target)
    return agreement.number_tests(reference, held_out.outputs[:, 0], groups, target.metrics)


def _coverage(target: Target, held_out: HeldOut) -> float | None:
    """The share of references inside their 95 % interval or prediction set."""
    if target.interval is None:
        return None
    reference, outputs = held_out.data.references[:, 0], held_out.outputs
    if not target.classes:
        return float(np.mean(np.abs(outputs[:, 0] - reference) <= target.interval.margin))
    of_truth = outputs[np.arange(len(outputs)), reference.astype(int)]
    likeliest = of_truth == outputs.max(axis=1)
    return float(np.mean(likeliest | (1 - of_truth <= target.interval.margin)))
