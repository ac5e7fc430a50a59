"""Variable importance in projection, for PLS."""

import warnings

import numpy as np
from sklearn.cross_decomposition import PLSRegression

from edgenir.operators import run
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.preprocessing import fit_steps, parse_steps
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_models.explanation.float_model import onto_input
from edgenir_models.explanation.study import DoesNotApplyError, Finding, Output, Study

_SAME_ANSWERS = 0.9999  # as a correlation, so that a corrected bias or slope does not matter


def vip(study: Study, output: Output) -> Finding:
    """Return each wavelength's variable importance in projection (VIP).

    A model file keeps only the folded coefficients, so the components are fitted again.
    """
    target = output.target
    chosen = study.model.manifest.origin.get("hyperparameters", {}).get(target.name, {})
    if "n_components" not in chosen:
        raise DoesNotApplyError(
            "It is made of PLS components, so needs a model as --method pls trained it."
        )
    try:
        data = Dataset.from_table(study.data, [target.name], classes=bool(target.classes))
    except InputError as error:
        raise DoesNotApplyError(
            f"It needs the reference values of {target.name}. {error}"
        ) from None
    steps, components = chosen["steps"], chosen["n_components"]
    if len(data) <= components or not np.ptp(data.references):
        raise DoesNotApplyError(
            f"It needs more than {components} scans with differing values of {target.name}."
        )
    chain = fit_steps(parse_steps(steps), data.spectra)
    features = run(chain, data.X)
    rows, references = features.reshape(len(data), -1), data.references
    if target.classes:
        references = 1.0 * (references == np.unique(references))
    pls = _fitted(rows, references, components)
    # A scalogram has a score for each scale at each wavelength.
    squares = (vip_scores(pls) ** 2).reshape(-1, features.shape[-1]).mean(axis=0, keepdims=True)
    scores = onto_input(np.sqrt(squares), chain, study.data.axis)[0]
    recipe = f"{steps} with {components} components"
    note = f"From PLS on {recipe}, fitted again on these {len(data)} scans."
    if target.classes:
        note += " It is one curve for all the classes."
    else:
        answers = study.function(data.X)[:, study.position(output)]
        if not np.corrcoef(answers, pls.predict(rows / rows.std()).ravel())[0, 1] > _SAME_ANSWERS:
            note += " That differs from the model: for the model's own VIP, give its training data."
    return Finding(scores, f"{note} {np.sum(scores > 1)} wavelengths score above 1.")


def _fitted(rows: Floats, references: Floats, components: int) -> PLSRegression:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it stops early once nothing is left to explain
        return PLSRegression(components, scale=False).fit(rows / rows.std(), references)


def vip_scores(pls: PLSRegression) -> Floats:
    """Each component's squared weights, by the variance that it explains."""
    explained = np.sum(pls.x_scores_**2, axis=0) * np.sum(pls.y_loadings_**2, axis=0)
    scores: Floats = np.sqrt(len(pls.x_weights_) * pls.x_weights_**2 @ explained / explained.sum())
    return scores
