"""A manifest made ready to run: all that results need to know of their model."""

from collections.abc import Iterable

from edgenir.inference.calculated import Calculator
from edgenir.inference.pipeline import OUTPUTS, Pipeline
from edgenir.modelfile.manifest import Manifest, target_columns


class Runtime:
    """A model's pipeline and targets. `Model` adds its file, and `predict`."""

    def __init__(self, manifest: Manifest, checksum: str) -> None:
        self.manifest, self.checksum = manifest, checksum
        self.name, self.targets = manifest.name, manifest.targets
        self.adjustment, self.checks = manifest.adjustment, manifest.checks
        self.output_spans = [
            (target, slice(OUTPUTS + columns.start, OUTPUTS + columns.stop))
            for target, columns in zip(self.targets, target_columns(self.targets), strict=True)
        ]
        self.screens = any(target.screen for target in self.targets)
        calculates = any(target.formula for target in self.targets)
        self.calculator = Calculator(self.targets) if calculates else None
        self.pipeline = Pipeline(manifest.front, manifest.checks, manifest.heads)
        self.variants = {
            name: Runtime(manifest._replace(heads=heads, checks=checks, variants=()), checksum)
            for name, heads, checks in manifest.variants
        }

    def suits(self, instrument: str) -> bool:
        """Return False only if both the scan and the model name instruments, and they differ."""
        validated = self.manifest.instruments
        return not (instrument.strip() and validated) or bool(listed_as(instrument, validated))

    def variant(self, instrument: str) -> "Runtime":
        """Return what answers this instrument's scans: its own correction, if it has one."""
        if not (self.variants and instrument.strip()):
            return self
        variants = self.variants
        return variants.get(instrument) or variants.get(listed_as(instrument, variants), self)


def listed_as(instrument: str, names: Iterable[str]) -> str:
    """Return the one of `names` that means this instrument, or "" if none does."""
    name, found = instrument.strip().casefold(), ""
    for listed in names:
        known = listed.casefold()
        if known == name:
            return listed
        # Some exports give only the serial number, which drivers put after the model's name.
        if name.endswith(f" {known}") or known.endswith(f" {name}"):
            found = found or listed
    return found
