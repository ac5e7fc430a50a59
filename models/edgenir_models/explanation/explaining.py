"""Runs every technique that applies to a model, on each of its outputs."""

from collections.abc import Callable, Sequence
from math import isqrt
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edgenir.model import Model
from edgenir.modelfile.manifest import Head, target_columns
from edgenir.operators import Network, Scalogram
from edgenir_converters.arguments import as_list, require_model
from edgenir_devices.errors import EdgenirError, InputError
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra
from edgenir_models.explanation import attribution
from edgenir_models.explanation.bands import Band, top_bands
from edgenir_models.explanation.float_model import FloatModel
from edgenir_models.explanation.float_network import heads_with_original, whole_heads
from edgenir_models.explanation.grad_cam import grad_cam
from edgenir_models.explanation.study import DoesNotApplyError, Finding, Output, Study
from edgenir_models.explanation.techniques import MAX_SPECTRA, TITLES
from edgenir_models.explanation.vip import vip
from edgenir_models.methods.base import Progress, no_progress
from edgenir_models.networks.keras_file import SUFFIX

_TECHNIQUES: dict[str, Callable[[Study, Output], Finding]] = {
    "shap": attribution.shap,
    "coefficients": attribution.coefficients,
    "saliency": attribution.saliency,
    "grad-cam": grad_cam,
    "vip": vip,
}
_MAX_OUTPUTS = 8
_MIN_SPECTRA, _USUAL_SPECTRA = 3, 60
# Runs of the model for each technique that moves one input at a time. A count, unlike a time,
# gives the same answer on every machine.
_RUNS, _RUNS_WITH_SCALOGRAM = 60_000, 10_000
_BYTES_READ = 50 * 10**9  # over those runs, so that a large model gets fewer


class Explained(NamedTuple):
    """By technique: what it found and its top bands, or why it does not apply."""

    output: Output
    findings: dict[str, Finding]
    bands: dict[str, list[Band]]
    skipped: dict[str, str]


class Explanation(NamedTuple):
    """`spectra` are those explained, on the model's grid and as SHAP saw them."""

    model: Model
    spectra: Spectra
    outputs: list[Explained]
    notes: list[str]

    @property
    def alarms(self) -> list[str]:
        targets = (each.output.target for each in self.outputs)
        return [
            f"The model is useless for {name}, so its bands may be nothing but noise."
            for name in dict.fromkeys(target.name for target in targets if target.useless)
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self.model.name,
            "model_checksum": self.model.checksum,
            "spectra": len(self.spectra),
            "notes": self.notes,
            "axis_unit": self.spectra.axis_unit,
            "axis": self.spectra.axis.tolist(),
            "outputs": {each.output.name: _output_facts(each) for each in self.outputs},
        }


def explain(
    model: Model,
    spectra: Spectra,
    *,
    techniques: Sequence[str] = (),
    targets: Sequence[str] = (),
    count: int | None = None,
    keras: Path | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Explanation:
    """Find which wavelengths a model's answers rest on.

    Parameters
    ----------
    model, spectra
        The model, and scans that it accepts. VIP also needs their reference values.
    techniques
        Any of "shap", "coefficients", "saliency", "grad-cam" and "vip". Default: all that apply.
    targets
        The targets or classes to explain. Default: all.
    count
        How many of the spectra to explain.
    keras
        The float network that the model was made from, if it was not saved beside the model.

    Examples
    --------
    >>> import edgenir
    >>> from edgenir_models import train
    >>> mince = edgenir.load_tecator()
    >>> explanation = explain(train(mince, "fat", method="pls"), mince, techniques=["vip"])
    >>> 920 < explanation.outputs[0].bands["vip"][0].peak < 950  # the C-H band of fat
    True
    """
    require_model(model, "explain")
    techniques, targets = as_list(techniques), as_list(targets)
    if unknown := [name for name in techniques if name not in TITLES]:
        raise InputError(f"There is no technique {unknown[0]!r}. They are: {', '.join(TITLES)}.")
    notes: list[str] = []
    outputs = _outputs(model, targets, notes)
    columns = [output.column for output in outputs]
    data, answered = _answered(model, spectra, columns[0], notes)
    typical = _spread_over(answered, _USUAL_SPECTRA).values
    heads = _float_heads(model, typical, keras, notes)
    function = FloatModel(heads, columns, typical)

    scalogram = any(isinstance(step, Scalogram) for head in heads for step in head.chain)
    runs = min(_RUNS_WITH_SCALOGRAM if scalogram else _RUNS, _BYTES_READ // len(model.content))
    gradients = runs // (2 * len(data.axis))
    affordable = _USUAL_SPECTRA
    if function.probed:
        affordable = max(8, min(affordable, isqrt(4 * gradients)))  # SHAP takes one for each pair
        notes.append(
            "The gradients are approximate. The model ends in nearest neighbours, or in a graph "
            "whose float Keras network is not at hand, so each input was moved in turn."
        )
    chosen = _spread_over(answered, min(max(count or affordable, _MIN_SPECTRA), MAX_SPECTRA))
    differenced = _spread_over(chosen, count or max(gradients, 4))
    study = Study(model, function, data, chosen.values, differenced.values, seed, progress)
    names = [name for name in TITLES if name in techniques or not techniques]
    explained = [_explained(study, output, names) for output in outputs]
    return Explanation(model, chosen.replace(values=study.levelled), explained, notes)


def _outputs(model: Model, names: Sequence[str], notes: list[str]) -> list[Output]:
    every = [
        Output(target, columns.start + at, label)
        for target, columns in zip(model.targets, target_columns(model.targets), strict=True)
        for at, label in enumerate(target.classes or [None])
        if not target.formula  # it rests on its inputs' bands
    ]
    # One of two classes is the other's mirror image.
    usual = [each for each in every if each.target.classes[:-1] != (each.label,)]
    chosen = [] if names else usual
    for name in names:
        wanted = name.strip().casefold()
        found = [each for each in usual if each.target.name.casefold() == wanted]
        found = found or [each for each in every if each.label and each.label.casefold() == wanted]
        if not found:
            for target in model.targets:
                if target.formula and target.name.casefold() == wanted:
                    inputs = ", ".join(target.formula.inputs)
                    raise InputError(f"{target.name} is calculated. Explain its inputs: {inputs}.")
            known = ", ".join(dict.fromkeys(each.label or each.target.name for each in every))
            raise InputError(f"The model has no target or class {name!r}. It has: {known}.")
        chosen += [each for each in found if each not in chosen]
    if len(chosen) > _MAX_OUTPUTS:
        notes.append(
            f"Only the first {_MAX_OUTPUTS} of {len(chosen)} outputs are explained. "
            "Choose others with --target."
        )
    return chosen[:_MAX_OUTPUTS]


def _answered(
    model: Model, spectra: Spectra, column: int, notes: list[str]
) -> tuple[Spectra, Spectra]:
    """On the model's grid: all spectra, and those that it does not refuse, by rising output."""
    results = model.predict(spectra)
    sound = results.statuses == "ok"
    kept = np.flatnonzero(sound)
    why = "" if sound.all() else f" The first: {results[int(sound.argmin())].reasons[0].text}"
    if len(kept) < _MIN_SPECTRA or not np.ptp(spectra.values[kept], axis=0).any():
        raise InputError(
            f"Explaining takes {_MIN_SPECTRA} different scans that the model accepts. "
            f"Of the {len(spectra)} given, it refuses {len(spectra) - len(kept)}.{why}"
        )
    if why:
        notes.append(
            f"Left out {np.sum(~sound)} of {len(spectra)} scans that the model refuses.{why}"
        )
    axis, axis_unit, signal = model.manifest.spectrum
    values = model.aligner_for(spectra)(spectra.values)
    data = spectra.replace(axis=axis, axis_unit=axis_unit, signal=signal, values=values)
    return data, data[kept[np.argsort(results.raw[kept, column], kind="stable")]]


def _spread_over(spectra: Spectra, count: int) -> Spectra:
    return spectra[np.linspace(0, len(spectra) - 1, min(count, len(spectra))).round().astype(int)]


def _float_heads(model: Model, rows: Floats, keras: Path | None, notes: list[str]) -> list[Head]:
    if keras:
        return heads_with_original(model, keras, rows)
    graphs = any(isinstance(step, Network) for head in model.manifest.heads for step in head.chain)
    beside = model.path and model.path.with_suffix(SUFFIX)
    source = model.attachments.get(SUFFIX) or (beside if beside and beside.is_file() else None)
    if graphs and source:
        try:
            return heads_with_original(model, source, rows)
        except EdgenirError as error:
            notes.append(f"The {SUFFIX} file beside the model was not used. {error}")
    return whole_heads(model)


def _explained(study: Study, output: Output, techniques: Sequence[str]) -> Explained:
    explained = Explained(output, {}, {}, {})
    for name in techniques:
        try:
            if not np.ptp(study.answers[study.position(output)]) > 0:
                raise DoesNotApplyError("The model gives all these spectra the same answer.")
            finding = explained.findings[name] = _TECHNIQUES[name](study, output)
            explained.bands[name] = top_bands(finding.curve, study.data.axis, study.data.axis_unit)
        except DoesNotApplyError as error:
            explained.skipped[name] = str(error)
    return explained


def _output_facts(explained: Explained) -> dict[str, Any]:
    found = {
        name: {
            "note": finding.note,
            "bands": [band._asdict() for band in explained.bands[name]],
            "values": finding.curve.tolist(),
        }
        for name, finding in explained.findings.items()
    }
    return {
        "useless": explained.output.target.useless,
        **found,
        "does_not_apply": explained.skipped,
    }
