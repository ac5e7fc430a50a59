"""The zip around a manifest: sizes, versions and checksums."""

import io
import json
import zipfile
import zlib
from hashlib import sha256

from edgenir.modelfile.codec import decode, encode
from edgenir.modelfile.manifest import Manifest
from edgenir.modelfile.migrations import migrate
from edgenir_devices.errors import ModelError

FORMAT_VERSION = 2
MAX_BYTES = 256 * 2**20  # of the file, and of its members once unpacked
MAX_MEMBERS = 4096

_MANIFEST = "manifest.json"
_SEAL_LENGTH = 64  # the zip's comment is the SHA-256, in hex, of every byte before it
# A signature follows the zip, so that signing leaves the checksum as it is.
_TRAILER_MARK = b"\nedgenir-signature "
_MAX_TRAILER_BYTES = 60_000  # zip tools look no further back for the archive's end
_COPY_AGAIN = "Copy the model again from its source"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    MemoryError,
    RuntimeError,
    TypeError,
    ValueError,
)


def pack(manifest: Manifest) -> bytes:
    """The file's bytes, which are the same whenever the manifest is."""
    members: dict[str, bytes] = {}
    model = encode(manifest, members)
    checksums = {name: sha256(content).hexdigest() for name, content in members.items()}
    document = {"format_version": FORMAT_VERSION, "model": model, "checksums": checksums}
    members = {_MANIFEST: json.dumps(document, indent=1, allow_nan=False).encode(), **members}
    return seal(members)


def seal(members: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.comment = b"0" * _SEAL_LENGTH
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    body = buffer.getvalue()[:-_SEAL_LENGTH]
    return body + sha256(body).hexdigest().encode()


def checksum_of(content: bytes) -> str:
    return split_trailer(content)[0][-_SEAL_LENGTH:].decode()


def is_sealed(body: bytes) -> bool:
    """Say whether a zip still has the checksum that it ends with."""
    return sha256(body[:-_SEAL_LENGTH]).hexdigest().encode() == body[-_SEAL_LENGTH:]


def split_trailer(content: bytes) -> tuple[bytes, bytes]:
    """Return a model file's zip, and the signature after it, which may be empty."""
    start = content.rfind(_TRAILER_MARK, -_MAX_TRAILER_BYTES)
    if start < 0 or not content.endswith(b"}"):  # a zip ends with a hex digit
        return content, b""
    return content[:start], content[start + len(_TRAILER_MARK) :]


def with_trailer(content: bytes, trailer: bytes) -> bytes:
    """Return a model file with this signature after its zip."""
    if len(_TRAILER_MARK + trailer) > _MAX_TRAILER_BYTES:
        raise ModelError(f"A signature takes up to {_MAX_TRAILER_BYTES} bytes.")
    return split_trailer(content)[0] + _TRAILER_MARK + trailer


def unpack(content: bytes) -> Manifest:
    if not content.startswith(b"PK"):
        raise ModelError("it is not a model file. `edgenir train` and `edgenir convert` make them")
    content = split_trailer(content)[0]
    try:
        manifest = _read(content)
    except ModelError:
        raise
    except _DAMAGE as error:
        raise ModelError(f"it is damaged or cut short ({error}). {_COPY_AGAIN}") from error
    if not is_sealed(content):
        raise ModelError(f"it is damaged or edited: its checksum does not match. {_COPY_AGAIN}")
    return manifest


def refuse_if_too_large(size: int) -> None:
    if size > MAX_BYTES:
        raise ModelError(f"its size is {size >> 20} MiB, and the limit is {MAX_BYTES >> 20} MiB")


def _read(content: bytes) -> Manifest:
    archive = zipfile.ZipFile(io.BytesIO(content))
    entries = archive.infolist()
    if len(entries) > MAX_MEMBERS:
        raise ModelError(f"it has {len(entries)} members, and the limit is {MAX_MEMBERS}")
    refuse_if_too_large(sum(entry.file_size for entry in entries))
    if _MANIFEST not in archive.namelist():
        raise ModelError(f"it is a zip with no {_MANIFEST}, so it is damaged or not a model file")

    def read(name: str) -> bytes:
        entry = archive.getinfo(name)
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} has an unknown compression")
        # A bounded read, because an entry may understate its size.
        return archive.open(entry).read(entry.file_size)

    document = json.loads(read(_MANIFEST))
    if document["format_version"] > FORMAT_VERSION:
        raise ModelError(
            f"it has the newer format version {document['format_version']}, and this edgenir "
            f"reads up to {FORMAT_VERSION}. Update edgenir"
        )
    members = {name: read(name) for name in document["checksums"]}
    for name, checksum in document["checksums"].items():
        if sha256(members[name]).hexdigest() != checksum:
            raise ModelError(f"it is damaged: the checksum of {name} does not match. {_COPY_AGAIN}")
    manifest = decode(document["model"], members)
    if not isinstance(manifest, Manifest):
        raise ValueError("its manifest describes no model")
    return migrate(manifest, document["format_version"])
