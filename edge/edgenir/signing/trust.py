"""The keys that a station trusts, and the models and orders that it therefore takes."""

from collections.abc import Mapping
from contextlib import suppress
from weakref import WeakKeyDictionary

from edgenir.signing.signature import (
    ModelFile,
    Signature,
    SignatureError,
    fingerprint,
    signature_of,
)
from edgenir_devices.errors import MissingExtraError
from edgenir_devices.storage import load_json, save_json

#: Each trusted public key, with the name that it was given.
KEYS_FILE = "trusted-keys"
#: For each key and product, the highest serial that the station has taken.
SERIALS_FILE = "signing/serials-taken"

_verified: WeakKeyDictionary[ModelFile, Signature | None] = WeakKeyDictionary()


def trusted_keys() -> dict[str, str]:
    """Return each trusted public key, with its name."""
    return load_json(KEYS_FILE, dict) or {}


def require_trusted(content: bytes) -> Signature | None:
    """Raise unless a trusted key signed this model file. With no trusted key, return None."""
    keys = trusted_keys()
    return _require_key(signature_of(content), keys) if keys else None


def require_usable(model: ModelFile) -> None:
    """Raise if a model that is already open may not answer here, since keys can change."""
    if keys := trusted_keys():
        try:
            if model not in _verified:
                _verified[model] = signature_of(model.content)
            _require_key(_verified[model], keys)
        except SignatureError as error:
            text = f"Cannot use the model {model.name}: {error}."
            raise SignatureError(error.code, text) from error


def _require_key(signature: Signature | None, keys: dict[str, str]) -> Signature:
    if not signature:
        text = "it is not signed, and this station takes only signed models. See `edgenir sign`"
        raise SignatureError("unsigned", text)
    if signature.key not in keys:
        text = f"this station does not trust the key {fingerprint(signature.key)} that signed it"
        raise SignatureError("untrusted-key", text)
    return signature


def require_order(content: bytes, *station_names: str) -> Signature:
    """Raise unless a model that came over the network may replace its product's model.

    It must be signed by a trusted key, for this station, and later than every model that the
    product has had. So a roll-back is the earlier model, signed again.
    """
    if not (signature := require_trusted(content)):
        text = "this station trusts no key, so it takes no model from a hub. See `edgenir trust`"
        raise SignatureError("no-trusted-key", text)
    if signature.stations and not set(station_names) & set(signature.stations):
        raise SignatureError("other-station", "it was signed for other stations")
    taken = load_json(SERIALS_FILE, dict) or {}
    serials = (taken.get(key, {}).get(signature.product, 0) for key in trusted_keys())
    if signature.serial <= max(serials):
        text = "this station has already had this signature, or a later one. Sign the model again"
        raise SignatureError("old-order", text)
    return signature


def note_taken(content: bytes) -> None:
    """Remember a model's serial, so that no order up to it is taken from now on."""
    with suppress(SignatureError, MissingExtraError):
        if signature := signature_of(content):
            note_serials({signature.key: {signature.product: signature.serial}})


def note_serials(serials: Mapping[str, Mapping[str, int]]) -> None:
    """Raise the remembered serial of each key and product to at least the one given."""
    taken = load_json(SERIALS_FILE, dict) or {}
    for key, products in serials.items():
        for product, serial in products.items():
            if serial > taken.setdefault(key, {}).get(product, 0):
                taken[key][product] = serial
                save_json(SERIALS_FILE, taken)
