"""What an auditor asks of a model: when and by whom it was made, from which data and parent."""

import hashlib
import os
from datetime import UTC, date, datetime

import numpy as np

from edgenir.model import Model
from edgenir.modelfile.facts import Parent, Provenance
from edgenir.version import __version__
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats


def stamped(origin: Provenance, *data: Floats, parent: Model | None = None) -> Provenance:
    """Return `origin` with the date, author, version, hash of `data` and parent of a new model.

    `data` are the scans and reference values that went into it. The author is what
    EDGENIR_AUTHOR says, and never the login name, because model files are passed on.
    """
    origin = origin.copy()
    origin.pop("author", None)
    origin.pop("data_hash", None)
    origin.pop("parent", None)
    origin["made_by"], origin["date"] = f"edgenir {__version__}", _today().isoformat()
    if author := os.environ.get("EDGENIR_AUTHOR", "").strip():
        origin["author"] = author
    origin["version"] = parent.manifest.origin.get("version", 1) + 1 if parent else 1
    if data:
        origin["data_hash"] = data_hash(*data)
    if parent:
        origin["parent"] = Parent(name=parent.name, checksum=parent.checksum)
    return origin


def data_hash(*arrays: Floats) -> str:
    """Return a SHA-256 of the numbers, which does not depend on the file that held them."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(str(array.shape).encode())
        digest.update(np.ascontiguousarray(array, "<f8").data)
    return digest.hexdigest()


def _today() -> date:
    if not (epoch := os.environ.get("SOURCE_DATE_EPOCH")):
        return date.today()
    try:
        return datetime.fromtimestamp(int(epoch), UTC).date()
    except (ValueError, OverflowError, OSError) as error:
        raise InputError(f"SOURCE_DATE_EPOCH is {epoch!r}, not seconds since 1970.") from error
