"""Brings the manifest of an older file up to date. No migration changes a model's answers."""

import re

from edgenir.modelfile.facts import Hyperparameters
from edgenir.modelfile.manifest import Manifest

_PLS_CHOICE = re.compile(r"(\S+) with (\d+) components?")


def migrate(manifest: Manifest, format_version: int) -> Manifest:
    if format_version == 1 and manifest.origin.get("method", "").startswith("pls"):
        # Format 1 gave PLS's steps and components only in words.
        chosen = {
            name: Hyperparameters(steps=match[1], n_components=int(match[2]))
            for name, text in manifest.origin.get("chosen", {}).items()
            if (match := _PLS_CHOICE.fullmatch(text))
        }
        manifest = manifest._replace(origin={**manifest.origin, "hyperparameters": chosen})
    return manifest
