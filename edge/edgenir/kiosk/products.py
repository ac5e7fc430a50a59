"""The models on offer: those that the kiosk was started with, and the supervisor's imports."""

from collections.abc import Sequence
from threading import RLock
from typing import Any, NamedTuple

from edgenir.kiosk.errors import explain
from edgenir.kiosk.settings import kiosk_folder
from edgenir.model import Model, load
from edgenir.modelfile.manifest import FeatureInput
from edgenir.records.audit import Action, audited
from edgenir.signing.trust import note_taken, require_trusted, require_usable
from edgenir_devices.errors import EdgenirError, InputError, ModelError
from edgenir_devices.spectra import Spectra
from edgenir_devices.storage import load_json, save_json, write_atomically

MAX_MODEL_BYTES = 32 * 2**20

_MAX_ROLLBACKS = 5


class _Imports(NamedTuple):
    """One product's imports, as checksums in the order of their use."""

    replaces: str | None  # the model that the kiosk was started with
    versions: list[str]
    trimmed: bool = False  # older imports are no longer listed


class Products:
    """The kiosk's models, by product name. An import replaces the model of the same name.

    `chosen` changes only when someone chooses, or when its product is removed.
    """

    def __init__(self, given: Sequence[Model]) -> None:
        self._given = {model.name: _for_spectra(model) for model in given}
        if len(self._given) < len(given):
            raise InputError("Two of the models have the same name. Give each product one model.")
        # Starting the kiosk with another file for a product is a later choice than any import.
        self._imports = {
            name: _Imports(**entry)
            for name, entry in (load_json("kiosk/products", dict) or {}).items()
            if name not in self._given or entry["replaces"] == self._given[name].checksum
        }
        self._models = {name: self._open(name) for name in {**self._given, **self._imports}}
        for model in self._sound():
            note_taken(model.content)
        self._lock = RLock()
        self.chosen = self._or_first((load_json("kiosk/selection", dict) or {}).get("product"))

    def model(self, name: str) -> Model:
        model = self._models.get(name)
        if model is None:
            known = ", ".join(self._models) or "none yet, until a supervisor imports a model"
            raise InputError(f"There is no product {name!r}. There are: {known}.")
        if isinstance(model, ModelError):
            raise ModelError(f"{model} A supervisor can import it again or roll it back.")
        require_usable(model)
        return model

    def choose(self, name: str) -> None:
        with self._lock:
            self.model(name)
            save_json("kiosk/selection", {"product": name})
            self.chosen = name

    def with_checksum(self, checksum: str) -> Model | None:
        return next((model for model in self._sound() if model.checksum == checksum), None)

    def that_fit(self, scan: Spectra) -> list[str]:
        """Return the products whose models can take the scan's range and signal."""
        return [model.name for model in self._sound() if not model.aligner_for(scan).refusal]

    def describe(self) -> list[dict[str, Any]]:
        return [
            {"name": name, **_describe(model), "imported": name in self._imports, **_trust(model)}
            for name, model in self._models.items()
        ]

    def adopt(self, content: bytes, recent_scan: Spectra | None, by: str = "") -> dict[str, Any]:
        """Import a model, in the name of the person `by`, and describe the change.

        Nothing changes unless it passes its signature, checksums and probe, and fits the scan.
        """
        try:
            require_trusted(content)
            model = Model(content)
        except ModelError as error:
            raise ModelError(f"The model was not imported: {error}.") from error
        _for_spectra(model)
        if recent_scan and (refusal := model.aligner_for(recent_scan).refusal):
            raise ModelError(f"The model does not fit this instrument. {refusal.text}")
        name, checksum = model.name, model.checksum
        with self._lock:
            before = self._models.get(name)
            if not (isinstance(before, Model) and before.content == content):
                kiosk_folder().mkdir(0o700, parents=True, exist_ok=True)
                text = f"Imported the model {checksum[:12]} for {name}."
                with audited(Action("import", by, text, _change(name, before, model))):
                    write_atomically(kiosk_folder() / f"{checksum}.enir", content)
                    self._switch(name, self._imports_with(model))
            note_taken(content)
            return {
                "name": name,
                **_describe(model),
                "replaced": _describe(before) if before else None,
                "fit_checked": bool(recent_scan),
                "chosen": self.chosen,
            }

    def before_last_import(self, name: str) -> dict[str, Any]:
        """Describe what `roll_back` would leave: a `model`, or None if the product would go."""
        with self._lock:
            model = self._earlier(name)
            return {"name": name, "model": _describe(model) if model else None}

    def roll_back(self, name: str, by: str = "") -> dict[str, Any]:
        """Undo a product's last import, and describe what is left."""
        with self._lock:
            left = self.before_last_import(name)
            change = _change(name, self._models[name], self._earlier(name))
            text = f"Rolled back the model {self._imports[name].versions[-1][:12]} of {name}."
            with audited(Action("roll-back", by, text, change)):
                self._switch(name, self._imports_without_last(name))
            return {**left, "chosen": self.chosen}

    def _earlier(self, name: str) -> Model | ModelError | None:
        earlier = self._imports_without_last(name).versions
        model = _load(earlier[-1]) if earlier else self._given.get(name)
        if isinstance(model, Model):
            require_usable(model)
        return model

    def _imports_with(self, model: Model) -> _Imports:
        given = self._given.get(model.name)
        imports = self._imports.get(model.name, _Imports(given.checksum if given else None, []))
        if imports.versions[-1:] == [model.checksum]:  # a damaged file is mended, or signed anew
            return imports
        versions, kept = [*imports.versions, model.checksum], _MAX_ROLLBACKS + 1
        return _Imports(imports.replaces, versions[-kept:], imports.trimmed or len(versions) > kept)

    def _imports_without_last(self, name: str) -> _Imports:
        if name not in self._imports:
            raise InputError(f"No model has been imported for {name!r}.")
        imports = self._imports[name]
        if imports.trimmed and len(imports.versions) == 1:
            raise InputError("The model before this one is too far back. Import it again.")
        return imports._replace(versions=imports.versions[:-1])

    def _switch(self, name: str, changed: _Imports) -> None:
        """Store a product's imports in one step, so that a power cut leaves the old or the new.

        No model's file is deleted, since records cite it.
        """
        imports = {
            each: kept for each, kept in {**self._imports, name: changed}.items() if kept.versions
        }
        save_json("kiosk/products", {each: kept._asdict() for each, kept in imports.items()})
        self._imports = imports
        if changed.versions or name in self._given:
            self._models = {**self._models, name: self._open(name)}
        else:
            self._models = {each: model for each, model in self._models.items() if each != name}
        self.chosen = self._or_first(self.chosen)
        save_json("kiosk/selection", {"product": self.chosen})

    def _open(self, name: str) -> Model | ModelError:
        if name in self._imports:
            return _load(self._imports[name].versions[-1])
        return self._given[name]

    def _or_first(self, name: str | None) -> str:
        return name if name and name in self._models else next(iter(self._models), "")

    def _sound(self) -> list[Model]:
        return [model for model in self._models.values() if isinstance(model, Model)]


def _load(checksum: str) -> Model | ModelError:
    """Load an import, or return its error. Falling back would change the limits unseen."""
    try:
        return load(kiosk_folder() / f"{checksum}.enir", verify_signature=False)  # checked at use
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


def _trust(model: Model | ModelError) -> dict[str, Any]:
    """Say why the station's keys forbid a model, if they do."""
    try:
        if isinstance(model, Model):
            require_usable(model)
    except EdgenirError as error:
        return {"refused": explain(error)[1]}
    return {}


def _change(name: str, *models: Model | ModelError | None) -> dict[str, Any]:
    before, after = (_describe(model) if model else None for model in models)
    return {"product": name, "before": before, "after": after}


def _describe(model: Model | ModelError) -> dict[str, Any]:
    if isinstance(model, ModelError):
        return {"checksum": None, "targets": [], "limits": []}
    targets = model.targets
    return {
        "checksum": model.checksum,
        "targets": [f"{each.name} ({each.unit})" if each.unit else each.name for each in targets],
        "limits": [each.limit.text for each in targets if each.limit and not each.screen],
    }
