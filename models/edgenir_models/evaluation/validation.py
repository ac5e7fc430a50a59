"""Scores a model file on new data, through the runtime that the device uses."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from edgenir.inference.batch import Mask
from edgenir.inference.prediction import UNKNOWN_CLASS
from edgenir.model import Model
from edgenir.modelfile.facts import Metrics
from edgenir.modelfile.manifest import Target, target_columns
from edgenir_converters.arguments import as_list, require_model
from edgenir_converters.building.assembly import instruments_of
from edgenir_converters.building.columns import Table
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.gross_errors import report_gross_errors
from edgenir_converters.building.leakage import drop_known_scans
from edgenir_converters.building.metrics import MIN_USEFUL_R2
from edgenir_converters.building.provenance import data_hash, stamped
from edgenir_converters.building.samples import count_samples
from edgenir_converters.building.targets import HeldOut
from edgenir_converters.notices import collected
from edgenir_devices.errors import InputError
from edgenir_devices.readers import find_column
from edgenir_devices.spectra import Spectra
from edgenir_models.evaluation import agreement
from edgenir_models.evaluation.breakdown import NOT_GIVEN, labellings
from edgenir_models.evaluation.crossvalidation import parts_of
from edgenir_models.evaluation.scores import fold_intervals, metrics_of


class Part(NamedTuple):
    """The scans of one instrument or period. `biased` if they alone fail the test of bias."""

    name: str
    metrics: Metrics
    biased: bool


class Score(NamedTuple):
    """One target's validation. `held_out` and `metrics` are of the scans that were accepted."""

    target: Target
    held_out: HeldOut
    metrics: Metrics
    tests: list[agreement.Test]
    breakdown: dict[str, list[Part]]


class Validation(NamedTuple):
    """A model's scores. `untested` names its other targets, and `instruments` took the scans."""

    model: Model
    scores: list[Score]
    untested: list[str]
    instruments: tuple[str, ...]
    data_hash: str
    notices: list[str]

    @property
    def passed(self) -> bool:
        return all(test.passed for score in self.scores for test in score.tests)

    def facts(self) -> dict[str, Any]:
        """Plain data, fit for JSON."""
        return {
            "model": self.model.name,
            "model_checksum": self.model.checksum,
            "data_hash": self.data_hash,
            "passed": self.passed,
            "instruments": list(self.instruments),
            "untested": self.untested,
            "targets": [
                {
                    "name": score.target.name,
                    "figures": score.metrics,
                    "tests": [test._asdict() for test in score.tests],
                    **{
                        f"by_{kind}": [
                            {"name": name, "figures": metrics, "biased": biased}
                            for name, metrics, biased in parts
                        ]
                        for kind, parts in score.breakdown.items()
                    },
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
    require_model(model, "validate")
    if not isinstance(table, Table):
        raise InputError(f"validate takes Spectra or Features, not {type(table).__name__}.")
    known = [target.name for target in model.targets if not target.screen]
    chosen = [find_column(known, name) for name in as_list(targets)] if targets else list(known)
    if not chosen or None in chosen:
        raise InputError(
            f"The targets that can be validated are: {', '.join(known) or 'none'}. "
            "To try a screen on new scans, use `edgenir predict`."
        )
    if isinstance(table, Spectra) and (refusal := model.aligner_for(table).refusal):
        raise InputError(refusal.text)
    with collected() as notices:
        sets = {
            position: drop_known_scans(
                Dataset.for_model(model.manifest, table, target, group), model
            )
            for position, target in enumerate(model.targets)
            if target.name in chosen
        }
        scores = [_score(model, position, data) for position, data in sets.items()]
    untested = [target.name for target in model.targets if target.name not in chosen]
    digest = data_hash(*(each for data in sets.values() for each in (data.X, data.references)))
    notices = list(dict.fromkeys(notices))
    return Validation(model, scores, untested, instruments_of(table), digest, notices)


def with_instrument(validation: Validation, instrument: str | None = None) -> Model:
    """Return the model with the scans' instrument listed, or else the one named `instrument`."""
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
    origin = stamped(manifest.origin, parent=validation.model)
    origin["data_hash"] = validation.data_hash
    origin["validated_on"] = {**origin.get("validated_on", {}), name: f"{samples} samples"}
    instruments = tuple(sorted({*manifest.instruments, name}))
    return Model.of(manifest._replace(instruments=instruments, origin=origin))


def _score(model: Model, position: int, data: Dataset) -> Score:
    target, results = model.targets[position], model.predict(data.table)
    every = HeldOut(data, results.raw[:, target_columns(model.targets)[position]], "new scans")
    trusted = results.trusted(target)  # a scan that only the screen answers is `ok` too
    if target.class_screens:  # "none of these" calls no class, rightly or wrongly
        trusted = trusted & [r.predictions[target.name].value != UNKNOWN_CLASS for r in results]
    covered = results.covers(target, data.references[:, 0])

    def metrics_for(rows: Mask) -> Metrics:
        kept = np.flatnonzero(rows & trusted)
        found = Metrics(
            samples=count_samples(data.groups[kept]),
            scans=len(kept),
            refused=int(np.sum(rows & ~trusted)),
        )
        if len(kept):
            found |= metrics_of(every, 0, kept)
            found["coverage"] = float(covered[kept].mean()) if target.interval else None
        return found

    def part(name: str, rows: Mask, parts: int) -> Part:
        kept = rows & trusted
        errors = every.outputs[kept, 0] - data.references[kept, 0]
        tolerance, alpha = agreement.bias_tolerance(_claimed(target)), agreement.ALPHA / parts
        test = agreement.bias_test(errors, data.groups[kept], tolerance, alpha)
        return Part(name, metrics_for(rows), not target.classes and test.passed is False)

    breakdown = {}
    for kind, labels in labellings(data.table):
        names = sorted(set(labels), key=lambda name: (name == NOT_GIVEN, len(name), name))
        breakdown[kind] = [part(name, np.array(labels) == name, len(names)) for name in names]
    accepted = np.flatnonzero(trusted)
    held_out = every._replace(data=data[accepted], outputs=every.outputs[accepted])
    tests = [agreement.refusal_test(1.0 * ~trusted, data.groups)]
    metrics = metrics_for(np.full(len(data), True))
    metrics["with_refused"] = metrics_of(every, 0)
    if len(accepted):
        report_gross_errors(held_out)
        metrics |= fold_intervals(held_out, 0, parts_of(held_out.data))
        tests += _tests(target, held_out)
    if target.useless:  # as bad as before is no pass
        least = None if target.classes else MIN_USEFUL_R2
        note = "the model was useless when it was trained"
        tests.append(agreement.Test("useful", target.metrics.get("r2"), least, None, False, note))
    return Score(target, held_out, metrics, tests, breakdown)


def _tests(target: Target, held_out: HeldOut) -> list[agreement.Test]:
    reference, groups = held_out.data.references[:, 0], held_out.data.groups
    if target.classes:
        called = held_out.outputs.argmax(axis=1)
        return agreement.class_tests(reference.astype(np.intp), called, groups, target)
    return agreement.number_tests(reference, held_out.outputs[:, 0], groups, _claimed(target))


def _claimed(target: Target) -> Metrics:
    """Return the error that a model admits to. Updates and formulas set only its interval."""
    metrics = target.metrics.copy()
    if target.interval and target.interval.method in ("updated", "propagated"):
        error = target.interval.margin / 1.96
        metrics["rmse"] = max(metrics.get("rmse", 0), error)
        metrics["sep"] = max(metrics.get("sep") or 0, error)
        metrics.setdefault("samples", target.interval.samples)
    return metrics
