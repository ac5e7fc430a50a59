"""The models on offer: those that the kiosk was started with, and the supervisor's imports."""

from collections.abc import Sequence
from threading import Lock
from typing import Any

from edgenir.kiosk.settings import kiosk_folder, recall, remember, store_file
from edgenir.model import Model, load
from edgenir.modelfile.manifest import FeatureInput
from edgenir_devices.errors import InputError, ModelError
from edgenir_devices.spectra import Spectra

MAX_MODEL_BYTES = 32 * 2**20

_VERSIONS_KEPT = 5


class Products:
    """A product is a model's name. An import replaces the model of the same name."""

    def __init__(self, given: Sequence[Model]) -> None:
        self._given = {model.name: _for_spectra(model) for model in given}
        if len(self._given) < len(given):
            raise InputError("Two of the models have the same name. Give each product one model.")
        # Starting the kiosk with another file for a product is a later choice than any import.
        self._imports: dict[str, list[str]] = {
            name: entry["versions"]
            for name, entry in recall("products").items()
            if name not in self._given or entry["replaces"] == self._given[name].checksum
        }
        self._models: dict[str, Model | ModelError] = {
            name: self._open(name) for name in {**self._given, **self._imports}
        }
        self._lock = Lock()

    @property
    def names(self) -> list[str]:
        return list(self._models)

    def model(self, name: str) -> Model:
        model = self._models.get(name)
        if model is None:
            known = ", ".join(self.names) or "none yet, until a supervisor imports a model"
            raise InputError(f"There is no product {name!r}. There are: {known}.")
        if isinstance(model, ModelError):
            raise ModelError(f"{model} A supervisor can import it again or roll it back.")
        return model

    def with_checksum(self, checksum: str) -> Model | None:
        models = (model for model in self._models.values() if isinstance(model, Model))
        return next((model for model in models if model.checksum == checksum), None)

    def describe(self) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "checksum": model.checksum if isinstance(model, Model) else None,
                "limits": _limits(model) if isinstance(model, Model) else [],
                "imported": name in self._imports,
            }
            for name, model in self._models.items()
        ]

    def adopt(self, content: bytes, recent_scan: Spectra | None) -> Model:
        """Nothing changes unless the model passes its checksums and probe, and fits the scans."""
        try:
            model = Model(content)
        except ModelError as error:
            raise ModelError(f"The model was not imported: {error}.") from error
        _for_spectra(model)
        if recent_scan and (refusal := model.aligner_for(recent_scan).refusal):
            raise ModelError(f"The model does not fit this instrument. {refusal.text}")
        with self._lock:
            current = self._models.get(model.name)
            if not (isinstance(current, Model) and current.checksum == model.checksum):
                store_file(f"{model.checksum}.enir", content)
                earlier = [v for v in self._imports.get(model.name, []) if v != model.checksum]
                self._switch(model.name, [*earlier, model.checksum][-_VERSIONS_KEPT:])
        return model

    def roll_back(self, name: str) -> None:
        """To the model before the last import. A product that had none is removed."""
        with self._lock:
            if name not in self._imports:
                raise InputError(f"No model has been imported for {name!r}.")
            self._switch(name, self._imports[name][:-1])

    def _switch(self, name: str, versions: list[str]) -> None:
        """The list is rewritten in one step, so a power cut leaves the old model or the new."""
        imports = {each: kept for each, kept in {**self._imports, name: versions}.items() if kept}
        replaced = {each: model.checksum for each, model in self._given.items()}
        remember(
            "products",
            {each: {"replaces": replaced.get(each), "versions": imports[each]} for each in imports},
        )
        dropped = set(self._imports.get(name, ())) - set(versions)
        self._imports = imports
        if versions or name in self._given:
            self._models = {**self._models, name: self._open(name)}
        else:
            self._models = {each: model for each, model in self._models.items() if each != name}
        for checksum in dropped:
            (kiosk_folder() / f"{checksum}.enir").unlink(missing_ok=True)

    def _open(self, name: str) -> Model | ModelError:
        """A damaged import stops its product. Falling back would change its limits unseen."""
        if name not in self._imports:
            return self._given[name]
        try:
            return load(kiosk_folder() / f"{self._imports[name][-1]}.enir")
        except ModelError as error:
            return error


def _for_spectra(model: Model) -> Model:
    if isinstance(wanted := model.manifest.input, FeatureInput):
        raise ModelError(
            f"The model {model.name} takes named features ({', '.join(wanted.names)}), and a "
            "product scans spectra. Start the kiosk with it as --model, beside --camera, or use "
            "`edgenir grade --model`."
        )
    return model


def _limits(model: Model) -> list[str]:
    return [target.limit.text for target in model.targets if target.limit and not target.screen]
