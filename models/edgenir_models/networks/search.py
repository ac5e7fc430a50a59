"""Optuna's TPE search. Trials are kept in a storage, so a search can be resumed and shared."""

import math
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import optuna
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import TrialState

from edgenir.version import __version__
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import group_kfold
from edgenir_converters.deep import keras
from edgenir_devices.errors import InputError, ModelError
from edgenir_devices.storage import home_folder
from edgenir_models.methods.base import Settings
from edgenir_models.networks.fitting import Recipe, Training
from edgenir_models.networks.outputs import Outputs

_FOLDS = 3
_JOURNAL_START = b'{"op_code"'


class Found(NamedTuple):
    choices: dict[str, Any]
    trials: int


def suggest(trial: optuna.Trial, method: str) -> dict[str, Any]:
    """The multi-block CNN's whole space. Other networks keep their sizes."""
    trial.suggest_float("rate", 1e-4, 1e-2, log=True)
    if method == "multi-block":
        trial.suggest_categorical("blocks", (2, 4, 8))
    if method in ("multi-block", "single-block"):
        for layer in ("first", "second"):
            trial.suggest_int(f"{layer}_filters", 16, 64)
            trial.suggest_categorical(f"{layer}_kernel", (3, 5, 7))
        trial.suggest_int("width", 8, 32)
        trial.suggest_float("dropout", 0.1, 0.5)
    return trial.params


def search(data: Dataset, outputs: Outputs, recipe: Recipe, settings: Settings) -> Found:
    """Runs until the storage holds `settings.trials` finished trials, whoever ran them."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = _open_study(_study_name(data, recipe, settings), settings.storage)
    folds = group_kfold(data.groups, _FOLDS, settings.seed, data.references[:, 0])
    unwatched = Settings(epochs=settings.epochs, seed=settings.seed)

    def finished() -> list[optuna.trial.FrozenTrial]:
        return study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])

    def objective(trial: optuna.Trial) -> float:
        settings.progress("Searching", len(finished()), settings.trials)
        # Seeded by the trial's number, workers and resumed runs never draw the same choices.
        seed = np.random.SeedSequence([settings.seed, trial.number]).generate_state(1)[0]
        trial.study.sampler = optuna.samplers.TPESampler(seed=int(seed))
        tried = recipe._replace(choices=suggest(trial, recipe.method))
        keras.utils.clear_session()
        try:
            losses = [Training(data[a], outputs, tried, unwatched).loss(data[b]) for a, b in folds]
        except ModelError:
            return math.inf
        return float(np.nan_to_num(np.mean(losses), nan=math.inf))

    if len(finished()) < settings.trials:
        enough = optuna.study.MaxTrialsCallback(settings.trials)
        study.optimize(objective, timeout=settings.budget, callbacks=[enough])
    # Workers may finish a few more between them, and which ones is a matter of timing.
    counted = finished()[: settings.trials]
    if not counted:
        return Found({}, 0)
    return Found(min(counted, key=lambda trial: trial.values[0]).params, len(counted))


def _study_name(data: Dataset, recipe: Recipe, settings: Settings) -> str:
    """Trials are shared only between runs that would score them alike."""
    digest = sha256(repr((__version__, recipe, settings.epochs, settings.seed)).encode())
    for array in (data.spectra.axis, data.X, data.references, data.groups):
        digest.update(np.ascontiguousarray(array, dtype=np.float64).data)
    return f"{recipe.method}-{digest.hexdigest()[:16]}"


def _open_study(name: str, where: str | None) -> optuna.Study:
    try:
        storage = _storage(where or str(home_folder() / "searches" / f"{name}.log"))
        return optuna.create_study(storage=storage, study_name=name, load_if_exists=True)
    except Exception as error:  # databases' errors share no narrower base
        # Their text may repeat the address, and with it a password.
        cause = error.strerror if isinstance(error, OSError) else type(error).__name__
        raise InputError(
            f"Cannot keep the search's trials in that storage ({cause}). Give --storage a new "
            "file, an earlier search's file, or the URL of a database whose driver is installed."
        ) from error


def _storage(where: str) -> str | optuna.storages.BaseStorage:
    if "://" in where:
        return where
    path = Path(where).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:  # Optuna would append to any file of one line
        file.seek(0)
        if not _JOURNAL_START.startswith(file.read(len(_JOURNAL_START))):
            raise FileExistsError(0, "the file holds something else")
    journal = JournalFileBackend(str(path), JournalFileOpenLock(str(path)))
    return optuna.storages.JournalStorage(journal)
