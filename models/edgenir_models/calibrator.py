"""The scikit-learn estimator that trains, validates and builds a model."""

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from edgenir.model import Model
from edgenir.modelfile import archive
from edgenir.modelfile.manifest import Limit, Target
from edgenir_converters import notices
from edgenir_converters.arguments import as_list
from edgenir_converters.building.columns import Table
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.detection import mark_adulterants
from edgenir_converters.building.limits import parse_limits
from edgenir_converters.building.provenance import stamped
from edgenir_converters.building.samples import Indices
from edgenir_converters.preprocessing import parse_steps, take_leading_crops
from edgenir_devices.errors import InputError
from edgenir_devices.features import Features
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra
from edgenir_models import inputs, screening
from edgenir_models.answers import PlainAnswers
from edgenir_models.calibration import Calibration, calibrate, with_formulas
from edgenir_models.cv_table import held_out_columns, save_held_out
from edgenir_models.methods import classifies, find_method, method_name
from edgenir_models.methods.base import OPTIONS, Progress, Settings, check_options, no_progress
from edgenir_models.products.exclusions import excluding
from edgenir_models.products.formulas import parse_formulas
from edgenir_models.products.like import (
    as_for_parent,
    parameters_like,
    stored_exclusions,
    stored_options,
)
from edgenir_models.products.suspects import Suspect

if TYPE_CHECKING:
    import pandas

    from edgenir_models.reports.html import Report

_Path = str | PathLike[str]


class Calibrator(BaseEstimator):  # type: ignore[misc]
    """Fit and cross-validate a calibration, and build a model that is ready for the device.

    Parameters
    ----------
    method
        A method's name, such as "auto", "pls" or "resnet-2d", or any scikit-learn or chemotools
        estimator or pipeline that `convert` can lower.
    steps
        Preprocessing, such as "snv,savgol:deriv=1" or a list of steps. Default: the method's own.
    n_components
        For PLS, the number of latent variables. Default: chosen by cross-validation.
    limits
        What passes, such as ``["fat<=20"]``.
    units
        Each target's unit, such as ``{"fat": "%"}``, or one unit for all.
    calculate
        Targets that follow from the others, each as `NAME = EXPRESSION`, such as
        ``["dry protein (%) = 100 * protein / (100 - moisture)"]``. They may have `limits`.
    exclude
        What to leave out: a sample's name, `SAMPLE:TARGET` for one reference value,
        `COLUMN=VALUE`, or a row such as "row 12", counted from 1.
    interference
        Scans of a few samples under varied conditions, such as temperature, with no reference
        values. The model removes what they show from every scan.
    cv
        How samples are held out: a splitter, a number of folds, pairs of rows, or `--split` text
        such as "batch:week". A sample's scans never sit on both sides. With a single test set,
        the model is the one that was tested, and is not fitted on that set.
    classes
        Read numbers as class labels.
    authentic
        `COLUMN=VALUE`, which marks the authentic samples. It adds a screen to the model.
    adulterants
        The targets that are an adulterant's level, and so get a detection limit.
    features
        For a table with no spectrum, the columns to learn from. Default: all measurements.
    axis, axis_unit, signal
        The wavelengths of an array, or its first and last; "nm" or "cm-1"; and what the values
        are, such as "absorbance".
    budget, candidates
        How long a search may take in seconds, or how many candidates it tries. By default the
        data's size decides, and the model does not depend on the machine's speed.
    epochs, augment, trials, storage, precision
        For networks, as the options of `edgenir train`.
    random_state
        The seed of the folds and of the method.
    name
        The model's name, which every result repeats.
    parent
        The model that this one follows, which its card names. `Calibrator.like` sets it.

    Attributes
    ----------
    model_ : edgenir.Model
        What runs on the device, with intervals, outlier checks and limits.
    metrics_ : dict
        RMSE, R², bias and the rest on held-out samples. With several targets, a dict for each.
    cv_predictions_ : ndarray
        Each row's held-out prediction. NaN, or None for a label, where a row was never held out.
    suspects_ : list
        The reference values that the other samples speak against, worst first. Each has its
        `target`, `sample`, `reference`, `expected` value and `score`.
    classes_ : ndarray
        The labels, if the target is a class.

    Examples
    --------
    >>> import edgenir
    >>> from edgenir_models import Calibrator
    >>> calibrator = Calibrator("pls", steps="snv", n_components=10, limits=["fat<=20"])
    >>> calibrator = calibrator.fit(edgenir.load_tecator("train"), "fat")
    >>> round(calibrator.metrics_["r2"], 2)
    0.97
    >>> print(calibrator.model_.predict(edgenir.load_tecator("test"))[0].verdict)
    fail
    """

    def __init__(
        self,
        method: Any = "auto",
        *,
        steps: str | Sequence[str] | None = None,
        n_components: int | None = None,
        limits: Sequence[str] = (),
        units: Mapping[str, str] | str | None = None,
        calculate: Sequence[str] = (),
        exclude: Sequence[str] = (),
        interference: Any = None,
        cv: Any = None,
        classes: bool = False,
        authentic: str | None = None,
        adulterants: Sequence[str] = (),
        features: Sequence[str] = (),
        axis: Any = None,
        axis_unit: str | None = None,
        signal: str | None = None,
        budget: float | None = None,
        candidates: int | None = None,
        epochs: int | None = None,
        augment: str | None = None,
        trials: int = 0,
        storage: str | None = None,
        precision: str | None = None,
        random_state: int | None = 0,
        name: str = "model",
        parent: Model | None = None,
    ) -> None:
        self.method = method
        self.steps = steps
        self.n_components = n_components
        self.limits = limits
        self.units = units
        self.calculate = calculate
        self.exclude = exclude
        self.interference = interference
        self.cv = cv
        self.classes = classes
        self.authentic = authentic
        self.adulterants = adulterants
        self.features = features
        self.axis = axis
        self.axis_unit = axis_unit
        self.signal = signal
        self.budget = budget
        self.candidates = candidates
        self.epochs = epochs
        self.augment = augment
        self.trials = trials
        self.storage = storage
        self.precision = precision
        self.random_state = random_state
        self.name = name
        self.parent = parent

    @classmethod
    def like(cls, model: Model, **changes: Any) -> "Calibrator":
        """Return a Calibrator with a model's options, name and limits, to train it again.

        Its `fit` needs only X, and takes the model's targets from X's columns.

        Parameters
        ----------
        model
            A model that edgenir trained.
        **changes
            Parameters to set otherwise. A limit, unit or formula replaces only that of its target.
            `exclude` adds to the model's own exclusions, and `exclude=[""]` drops those.

        Examples
        --------
        >>> import edgenir
        >>> first = Calibrator("pls", steps="snv", limits=["fat<=20"], name="mince")
        >>> model = first.fit(edgenir.load_tecator("train"), "fat").model_
        >>> again = Calibrator.like(model).fit(edgenir.load_tecator()).model_
        >>> again.name, again.targets[0].limit.text, again.manifest.origin["version"]
        ('mince', 'fat <= 20', 2)
        """
        return cls(**parameters_like(model, changes))

    def fit(
        self, X: Any, y: Any = None, groups: Any = None, *, progress: Progress = no_progress
    ) -> "Calibrator":
        """Train and validate the model.

        Parameters
        ----------
        X
            `edgenir.Spectra`, a DataFrame headed by wavelengths, or an array with `axis`. Any
            other table holds named features.
        y
            The reference values or labels, which give the target its name if they have one. Or
            the name of a column of X, or a list of such names. Each target learns from all
            the rows that have a value for it.
        groups
            Each row's physical sample, or the column that holds it. Default: `sample_id`.
        progress
            Called with the task in hand, how much of it is done, and the total.
        """
        table = self._table(X)
        self.n_features_in_ = len(table.axis) if isinstance(table, Spectra) else len(table.columns)
        with notices.collected() as logged:
            found = self._calibrate(table, y, groups, progress)
        self.calibration_ = replace(found, given=len(table), notices=list(dict.fromkeys(logged)))
        self.model_ = found.model
        targets = found.model.targets[: len(found.data.targets)]
        shown = [*targets, *(target for target in found.model.targets if target.formula)]
        metrics = {target.name: target.metrics for target in shown}
        self.metrics_ = metrics if len(shown) > 1 else targets[0].metrics
        self._answers = PlainAnswers(targets, y)
        if len(targets) == 1 and targets[0].classes:
            self.classes_ = np.sort(self._answers.labels[0])
        self.cv_predictions_ = self._answers.held_out(found, len(table))
        return self

    @property
    def suspects_(self) -> list[Suspect]:
        """The suspect reference values, worst first. They are sought when first asked for."""
        return self.calibration_.suspects

    def cv_table(self, path: _Path | None = None) -> "pandas.DataFrame":
        """Return each scan's reference values and held-out predictions, to clean the data by.

        A number also has its error, and its `suspicion`: how many robust standard deviations the
        reference lies from what the other samples predict. With `path`, it is written as CSV too.

        Examples
        --------
        >>> import edgenir
        >>> calibrator = Calibrator("pls", steps="snv").fit(edgenir.load_tecator("train"), "fat")
        >>> list(calibrator.cv_table().columns)
        ['row', 'sample', 'fat_reference', 'fat_predicted', 'fat_error', 'fat_suspicion']
        """
        import pandas

        check_is_fitted(self)
        if path is not None:
            save_held_out(self.calibration_, path)
        return pandas.DataFrame(held_out_columns(self.calibration_))

    def predict(self, X: Any) -> np.ndarray:
        """Return plain numbers or labels, with a column for each target if there are several.

        As scikit-learn expects, every row is answered, even one that the device would refuse.
        That is logged. `model_.predict` gives each row's status, interval and verdict, and the
        calculated targets.
        """
        outputs = self._outputs(X)
        return self._answers.of(outputs)

    @available_if(lambda self: hasattr(self, "classes_") or self._classifies())  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """Return the probabilities of `classes_`. Only a classifier has this method."""
        return self._outputs(X)[:, np.argsort(self._answers.labels[0])]

    def score(self, X: Any, y: Any) -> float:
        """Return R², or for classes the accuracy."""
        predicted = self.predict(X)
        if isinstance(y, str):
            raise InputError(f"score takes the values of {y}, not the name of their column.")
        metric = accuracy_score if self.model_.targets[0].width > 1 else r2_score
        return float(metric(y, predicted))

    def report(self, path: _Path | None = None) -> "Report":
        """Return the calibration report, and write it as HTML if `path` is given."""
        from edgenir_models.reports import report

        check_is_fitted(self)
        return report(self.calibration_, path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.allow_nan = True
        if self._classifies():
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
            tags.target_tags.multi_output = True
        return tags

    def _classifies(self, features: bool = False) -> bool:
        return self.classes or classifies(self.method, features)

    def _table(self, X: Any) -> Table:
        return inputs.as_table(X, self.axis, self.axis_unit, self.signal)

    def _calibrate(self, table: Table, y: Any, groups: Any, progress: Progress) -> Calibration:
        if self.parent:
            table, y, groups = as_for_parent(self.parent, table, y, groups, self.steps)
        # A y with no name takes that of the limits' target.
        limits_text = ",".join(as_list(self.limits))
        limited = re.findall(r"(?<![\w.])[^\W\d][\w ]*\b", limits_text)
        table, names = inputs.with_targets(table, y, limited[0] if limited else "y")
        table, group = inputs.with_groups(table, groups)
        asked, inherited = as_list(self.exclude), stored_exclusions(self.parent)
        table, kept, excluded, items = excluding(table, asked, names, group, inherited)
        found, calculated, limits = self._fit_table(table, kept, names, group, progress)
        model = found.model
        if self.interference is not None:
            from edgenir_models.interference import remove_interference

            varied = self._table(self.interference)
            model = remove_interference(model, found.data.table, varied, group)
        column = groups if isinstance(groups, str) else None
        origin = stamped(
            model.manifest.origin, found.data.X, found.data.references, parent=self.parent
        )
        origin["options"] = stored_options(
            {**self.get_params(deep=False), "group": column, "exclude": items}
        )
        if excluded:
            origin["excluded"] = excluded
        targets = screening.with_implied_limits(model.targets, self.authentic)
        manifest = model.manifest._replace(origin=origin, targets=targets)
        model = Model(archive.pack(manifest), model.attachments)
        return with_formulas(found, calculated, limits, model)

    def _fit_table(
        self, table: Table, rows: Indices, names: list[str], group: str | None, progress: Progress
    ) -> tuple[Calibration, Sequence[Target], Mapping[str, Limit]]:
        """Fit the measured targets, and read the calculated ones and the limits on the way.

        `rows` has each row's place in the table that was given.
        """

        def placed(data: Dataset) -> Dataset:
            return replace(data, rows=rows[data.rows])

        named = isinstance(table, Features)
        settings, method = self._settings(named, progress), find_method(self.method, named)
        check_options(settings, [method])
        if settings.steps is not None:
            if not isinstance(table, Spectra):
                raise InputError("--steps is for spectra, and the table holds named features.")
            steps, table = take_leading_crops(settings.steps, table)
            settings = settings._replace(steps=steps)
        if settings.method == "simca":
            if len(names) > 1 or self.limits or self.calculate or self.cv is not None:
                raise InputError(
                    "A screen takes one target at most, and sets its own limit and folds."
                )
            data = screening.lone_screen_dataset(table, names, self.authentic, group)
            return calibrate(self.name, placed(data), method, settings), (), {}
        if not names:
            raise InputError("Calibrator requires y to be passed, but the target y is None.")
        classes = self._classifies(named)
        units = (
            dict.fromkeys(names, self.units) if isinstance(self.units, str) else self.units or {}
        )
        data = inputs.dataset(table, names, group, units, classes, self.features, keep_partial=True)
        if isinstance(self.method, str):  # an estimator may pick columns by their place
            data = data.by_rising_wavelength()
        data = mark_adulterants(placed(data), as_list(self.adulterants))
        calculated = parse_formulas(self.calculate, data.targets)
        targets = (*data.targets, *calculated)
        limits = parse_limits(self.limits, {each.name: each.classes for each in targets})
        screen = None
        if self.authentic:
            screen = placed(screening.added_screen_dataset(data, table, self.authentic, group))
        found = calibrate(self.name, data, method, settings, self.cv, limits, screen)
        return found, calculated, limits

    def _settings(self, features: bool, progress: Progress) -> Settings:
        return Settings(
            method_name(self.method, features),
            None if self.steps is None else parse_steps(self.steps),
            inputs.seed(self.random_state),
            inputs.plain(self.budget),
            progress=progress,
            started=time.monotonic(),
            **{option: inputs.plain(getattr(self, option)) for option in OPTIONS},
        )

    def _outputs(self, X: Any) -> Floats:
        check_is_fitted(self)
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but Calibrator is expecting "
                f"{self.n_features_in_} features as input."
            )
        results = self.model_.predict(self._table(X))
        if len(refused := np.flatnonzero(results.statuses != "ok")):
            first = results[int(refused[0])].reasons[0].text
            notices.log.warning(
                f"The device would refuse {len(refused)} of these {len(results)} rows. {first}"
            )
        return results.raw
