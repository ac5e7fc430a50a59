"""A manifest made ready to run: all that results need to know of their model."""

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

    def suits(self, instrument: str) -> bool:
        """Return False only if both the scan and the model name instruments, and they differ."""
        validated = self.manifest.instruments
        name = instrument.strip().casefold()
        # Some exports give only the serial number, which drivers put after the model's name.
        return not (name and validated) or any(
            f" {name}".endswith(f" {known}") or known.endswith(f" {name}")
            for known in map(str.casefold, validated)
        )
