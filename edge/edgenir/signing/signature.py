"""The Ed25519 signature at the end of a model file."""

import json
import re
from hashlib import sha256
from typing import TYPE_CHECKING, NamedTuple, Protocol

from edgenir.modelfile import archive
from edgenir_devices.errors import InputError, ModelError, needs_extra

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

_PURPOSE = b"edgenir model signature 1\n"  # so that the key's word on anything else is no use here
_PUBLIC_KEY = re.compile(r"ed25519:[0-9a-f]{64}")


class SignatureError(ModelError):
    """A model that is not signed as this station requires. `code` is a stable name."""

    def __init__(self, code: str, text: str) -> None:
        super().__init__(text)
        self.code = code


class ModelFile(Protocol):
    """What signing needs of a `Model`."""

    name: str
    checksum: str
    content: bytes


class Signature(NamedTuple):
    """What the desk vouches for."""

    key: str  # the public key
    product: str
    checksum: str
    #: Milliseconds since 1970, and higher with every signature that a key makes.
    serial: int
    #: The only stations that may take it from a hub. With none, all may.
    stations: tuple[str, ...] = ()


def with_signature(content: bytes, signature: Signature, key: "Ed25519PrivateKey") -> bytes:
    """Return a model file with this signature, in place of any that it had."""
    statement = json.dumps(signature._asdict()).encode()
    proof = key.sign(_PURPOSE + statement).hex().encode()
    return archive.with_trailer(content, proof + b" " + statement)


def signature_of(content: bytes) -> Signature | None:
    """Return a model file's verified signature, or None if it has none.

    This says who signed it, and not whether they are trusted. The model itself is not parsed.
    """
    body, trailer = archive.split_trailer(content)
    if not trailer:
        return None
    with needs_extra("sign", "Checking a model's signature"):
        from cryptography.exceptions import InvalidSignature
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    proof, _, statement = trailer.partition(b" ")
    try:
        signature = Signature(**json.loads(statement))
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(signature.key[len("ed25519:") :]))
        key.verify(bytes.fromhex(proof.decode()), _PURPOSE + statement)
        signature = signature._replace(stations=tuple(signature.stations))
        texts = (signature.product, *signature.stations)
        sound = (
            _PUBLIC_KEY.fullmatch(signature.key)
            and all(isinstance(text, str) for text in texts)
            and type(signature.serial) is int
            and 0 < signature.serial < 2**47
            and archive.is_sealed(body)
            and signature.checksum == archive.checksum_of(body)
        )
    except (InvalidSignature, LookupError, RecursionError, TypeError, ValueError):
        sound = False
    if not sound:
        text = "its signature does not match, so it is damaged or edited. Copy it again"
        raise SignatureError("bad-signature", text)
    return signature


def parse_public_key(text: str) -> str:
    """Return a public key in its standard form."""
    key = text.strip("\ufeff \t\r\n").lower()
    if not _PUBLIC_KEY.fullmatch(key):
        # Never quoted, since it may be a private key.
        raise InputError(
            "That is not a public key, which is `ed25519:` and 64 hex digits. "
            "At the desk, `edgenir sign --public-key` prints it."
        )
    return key


def fingerprint(key: str) -> str:
    """Return a short name for a public key, for people to compare."""
    digits = sha256(key.encode()).hexdigest()
    return "-".join(digits[start : start + 4] for start in range(0, 20, 4))
