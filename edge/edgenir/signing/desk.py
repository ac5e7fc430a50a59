"""The desk's private key, which signs models."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

from edgenir.signing.signature import ModelFile, Signature, with_signature
from edgenir_devices.errors import InputError, needs_extra
from edgenir_devices.storage import home_folder, load_json, save_json

with needs_extra("sign", "Signing"):
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

MAX_STATIONS = 200

_SERIALS = "signing/last-serials"


def default_key_path() -> Path:
    return home_folder() / "signing" / "private-key.pem"


class SigningKey:
    """An Ed25519 key in a PEM file. `public` is the text that stations are given."""

    def __init__(self, path: str | os.PathLike[str], passphrase: str = "") -> None:
        pem = Path(path).read_bytes()
        try:
            key = serialization.load_pem_private_key(pem, passphrase.encode() or None)
        except (TypeError, UnsupportedAlgorithm, ValueError) as error:
            raise InputError(
                f"Cannot open {path}: it is no private key, or EDGENIR_KEY_PASSPHRASE is wrong."
            ) from error
        if not isinstance(key, Ed25519PrivateKey):
            raise InputError(f"{path} is not an Ed25519 key.")
        self._key = key
        self.public = f"ed25519:{key.public_key().public_bytes_raw().hex()}"

    @classmethod
    def create(cls, path: str | os.PathLike[str], passphrase: str = "") -> "SigningKey":
        """Make a key in a new file, which only its owner can read."""
        encryption: serialization.KeySerializationEncryption = serialization.NoEncryption()
        if passphrase:
            encryption = serialization.BestAvailableEncryption(passphrase.encode())
        pem = Ed25519PrivateKey.generate().private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption
        )
        Path(path).parent.mkdir(0o700, parents=True, exist_ok=True)
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(pem)
            file.flush()
            os.fsync(file.fileno())
        return cls(path, passphrase)

    def sign(self, model: ModelFile, stations: Sequence[str] = ()) -> bytes:
        """Return the model's file with a signature that is newer than all before it."""
        if len(stations) > MAX_STATIONS:
            raise InputError(f"A signature names up to {MAX_STATIONS} stations.")
        serials = load_json(_SERIALS, dict) or {}
        serial = max(time.time_ns() // 10**6, serials.get(self.public, 0) + 1)
        save_json(_SERIALS, {**serials, self.public: serial})
        signature = Signature(self.public, model.name, model.checksum, serial, tuple(stations))
        return with_signature(model.content, signature, self._key)
