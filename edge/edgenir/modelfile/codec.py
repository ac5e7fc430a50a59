"""A manifest to JSON and binary members, and back. Only the listed types are ever built."""

import io
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from edgenir import operators
from edgenir.modelfile import manifest
from edgenir_devices.errors import ModelError

_RECORDS: dict[str, Any] = {
    "model": manifest.Manifest,
    "spectrum": manifest.SpectrumInput,
    "features": manifest.FeatureInput,
    "monitor": manifest.Monitor,
    "checks": manifest.Checks,
    "part": manifest.PartChecks,
    "formula": manifest.Formula,
    "head": manifest.Head,
    "limit": manifest.Limit,
    "interval": manifest.Interval,
    "detection": manifest.Detection,
    "target": manifest.Target,
    "probe": manifest.Probe,
    "fingerprints": manifest.Fingerprints,
    "variant": manifest.Variant,
    "history": manifest.History,
}
# Fields that files store under another name.
_STORED_NAMES = {
    "max_power": "most_power",
    "min_variance": "least_variance",
    "t2_limit": "distance_limit",
    "q_limit": "residual_limit",
    "metrics": "figures",
}
_FIELD_NAMES = {stored: name for name, stored in _STORED_NAMES.items()}
_RECORD_NAMES = {record: name for name, record in _RECORDS.items()}


def encode(value: Any, members: dict[str, bytes], suffix: str = "") -> Any:
    """The JSON form of `value`. Arrays and graphs are added to `members`, and named in it."""
    if isinstance(value, np.ndarray):
        buffer = io.BytesIO()
        np.save(buffer, value, allow_pickle=False)
        return encode(buffer.getvalue(), members, "npy")
    if isinstance(value, bytes):
        # Heads often share an array, which is then stored once.
        same = (name for name, content in members.items() if content == value)
        name = next(same, f"{len(members):03}.{suffix}")
        members[name] = value
        return {"member": name}
    if isinstance(value, operators.Operator):
        suffix = getattr(value, "format", "")
        stored = {field.name: getattr(value, field.name) for field in fields(value)}  # type: ignore[arg-type]
        return {"operator": value.kind, **_encode_each(stored, members, suffix)}
    if type(value) in _RECORD_NAMES:
        return {"record": _RECORD_NAMES[type(value)], **_encode_each(value._asdict(), members)}
    if isinstance(value, Mapping):
        return {"notes": dict(value)}  # wrapped, as its keys may be a user's words
    if isinstance(value, tuple | list):
        return [encode(item, members) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _encode_each(
    named: Mapping[str, Any], members: dict[str, bytes], suffix: str = ""
) -> dict[str, Any]:
    return {
        _STORED_NAMES.get(name, name): encode(value, members, suffix)
        for name, value in named.items()
    }


def decode(value: Any, members: Mapping[str, bytes]) -> Any:
    match value:
        case list():
            return tuple(decode(item, members) for item in value)
        case {"operator": kind, **stored}:
            return _build("operator", kind, operators.of_kind(kind), stored, members)
        case {"record": kind, **stored}:
            return _build("record", kind, _RECORDS.get(kind), stored, members)
        case {"member": name} if name.endswith(".npy"):
            return np.lib.format.read_array(io.BytesIO(members[name]), allow_pickle=False)
        case {"member": name}:
            return members[name]
        case {"notes": notes}:
            return notes
    return value


def _build(
    family: str,
    kind: str,
    known: Any,
    stored: dict[Any, Any],
    members: Mapping[str, bytes],
) -> Any:
    if known is None:
        raise ModelError(f"it uses the {family} {kind!r}, which this edgenir lacks. Update edgenir")
    return known(
        **{_FIELD_NAMES.get(name, name): decode(value, members) for name, value in stored.items()}
    )
