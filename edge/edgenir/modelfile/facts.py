"""What a model file records of how it was made and how well it did. Both are stored as JSON."""

from typing import Any, TypedDict


class Spread(TypedDict):
    """A metric's mean over the folds, with its 95 % interval."""

    mean: float
    low: float
    high: float


class AlarmRate(TypedDict):
    """How many of the `samples` an alarm got `right`, with a one-sided 95 % bound."""

    right: int
    samples: int
    at_least: float
    single_scans: float


class Metrics(TypedDict, total=False):
    """A target's figures of merit on held-out scans. One that the data cannot give is None."""

    protocol: str
    samples: int
    scans: int
    folds: int
    over_folds: dict[str, Spread]
    # Numbers. An error is prediction minus reference.
    rmse: float
    r2: float | None
    mae: float
    mape: float | None
    bias: float
    sep: float | None
    slope: float | None
    rpd: float | None
    rer: float | None
    rpd_class: str | None
    extremes: int  # samples left out of these figures, because they alone made the model look good
    # Classes. The confusion matrix has a row for each true class.
    accuracy: float
    balanced_accuracy: float
    precision: list[float]
    recall: list[float]
    f1: list[float]
    confusion: list[list[int]]
    failing_samples: int
    # Screens and adulterants.
    caught: AlarmRate
    accepted: AlarmRate
    steps: str
    # Validation on new scans.
    refused: int
    with_refused: "Metrics"
    coverage: float | None


class Hyperparameters(TypedDict, total=False):
    """What a search chose for one target."""

    steps: str
    n_components: int


class Parent(TypedDict):
    """The model that another was made from."""

    name: str
    checksum: str


class TrainingOptions(TypedDict, total=False):
    """The options that a model was trained with, where its targets do not show them.

    `not_stored` names those that were Python objects, such as a splitter.
    """

    steps: str | list[str]
    n_components: int
    cv: str | int
    group: str
    authentic: str
    exclude: list[str]
    budget: float
    candidates: int
    epochs: int
    augment: str
    trials: int
    precision: str
    not_stored: list[str]


class Provenance(TypedDict, total=False):
    """How a model was made. A method from outside edgenir may add keys of its own."""

    made_by: str
    date: str
    author: str
    version: int  # one more than the parent's
    data_hash: str
    parent: Parent
    method: str
    seed: int
    samples: int
    scans: int
    steps: str
    validated_on: dict[str, str]
    interference: str  # what it was learned from
    # Tuned methods, by target: the choice in words, and as data.
    chosen: dict[str, Any]
    hyperparameters: dict[str, Hyperparameters]
    # Searches.
    candidates: int
    candidates_in_all: int
    members: list[dict[str, Any]]
    # Networks.
    augmentation: str
    trials: int
    epochs: int
    most_epochs: int
    keras_checksum: str
    precisions: list[dict[str, Any]]
    # Classifiers of named features.
    settings: dict[str, Any]
    outliers_removed: int
    # Converted models.
    source: str
    probabilities: str
    left_out_of_validation: int
    same_answers: str
    # What `train --like` repeats, and how many scans or values the user excluded.
    options: TrainingOptions
    excluded: int
    # Joined models.
    parts: list[dict[str, str]]


def metric(metrics: Metrics, name: str) -> float | None:
    """Return a numeric metric whose name is known only at run time, or None."""
    value = metrics.get(name)
    return value if isinstance(value, float) else None
