"""A model: opened from its file, verified, and ready to answer scans."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from edgenir.inference import batch
from edgenir.inference.alignment import SpectrumAligner
from edgenir.inference.blocks import in_blocks
from edgenir.inference.decision import BAD_SCAN, NOTABLE_WIDENING, OK, status_of
from edgenir.inference.pipeline import T2, WIDENING, Pipeline
from edgenir.inference.repeats import pool, pool_sound_group
from edgenir.inference.results import Results
from edgenir.inference.runtime import Runtime
from edgenir.inference.scans import SpectrumReasons
from edgenir.modelfile import archive
from edgenir.modelfile.manifest import FeatureInput, Manifest
from edgenir.signing.trust import require_trusted
from edgenir_devices.errors import InputError, ModelError
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra
from edgenir_devices.storage import write_atomically

if TYPE_CHECKING:
    from edgenir_devices.features import Features

DEMO_MODEL = Path(__file__).with_name("demo.enir")
_MAX_PLAIN_SCANS = 8  # for so few, plain floats beat NumPy's cost for each call


class Model(Runtime):
    """A verified model, ready to answer scans. Get one from `edgenir.load`, or by training.

    It is made from the bytes of a model file, so what was tested at the desk is what is deployed.

    Attributes
    ----------
    name, checksum
        What identifies it in every result.
    targets
        What it predicts, each with its range, interval, limit and `metrics`.
    """

    def __init__(self, content: bytes, attachments: Mapping[str, bytes] = {}) -> None:
        self.content, self.attachments = content, attachments
        self.path: Path | None = None
        self._aligner: SpectrumAligner | None = None
        manifest = archive.unpack(content)
        try:
            super().__init__(manifest, archive.checksum_of(content))
            self._replay_probe()
        except ModelError:
            raise
        except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise ModelError(f"its probe could not be run ({error}). Build it again") from error

    @classmethod
    def of(cls, manifest: Manifest) -> "Model":
        return cls(archive.pack(manifest))

    def __reduce__(self) -> tuple[type["Model"], tuple[object, ...]]:
        return Model, (self.content, self.attachments)

    def __repr__(self) -> str:
        return f"<Model {self.name}: {', '.join(target.name for target in self.targets)}>"

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file, and beside it any attachment, such as a network's `.keras`."""
        write_atomically(Path(path), self.content)
        for suffix, content in self.attachments.items():
            write_atomically(Path(path).with_suffix(suffix), content)

    def predict(
        self, spectra: "Spectra | Features", groups: Sequence[str] | None = None
    ) -> Results:
        """Answer each spectrum. A bad spectrum is a result, not an error.

        Parameters
        ----------
        spectra
            Scans on any axis that covers the model's, or `Features` for a model of features.
        groups
            A label for each row. The repeat scans that share one are pooled into one result.

        Examples
        --------
        >>> import edgenir
        >>> scans = edgenir.load_tecator("test")
        >>> fat = edgenir.load("demo").predict(scans)[0].predictions["fat"]
        >>> fat.low < float(scans.columns["fat"][0]) < fat.high
        True
        """
        if not isinstance(spectra, Spectra):
            results = self._predict_features(spectra)
        elif len(spectra.values) == 1:
            results = self._predict_one(spectra)
        elif 1 < len(spectra.values) <= _MAX_PLAIN_SCANS and self.pipeline.is_one_product:
            return self._predict_few(spectra, groups)
        else:
            results = self._predict_many(spectra)
        return results if groups is None else pool(self, [(results, groups)])

    def _predict_one(self, spectra: Spectra) -> Results:
        aligner, values = self.aligner_for(spectra), spectra.values
        if aligner.refusal or spectra.faults:
            return self._predict_many(spectra)
        pipeline = self.pipeline
        if self.variants and spectra.instruments:
            pipeline = self.variant(spectra.instruments[0]).pipeline
        readings = pipeline.one(aligner(values) if aligner.converts else values)
        if self.calculator:
            self.calculator.one(readings)
        status = status_of(self.checks, self.output_spans, readings)
        source = SpectrumReasons(self, spectra, aligner)
        if status is not OK or readings[WIDENING] > NOTABLE_WIDENING or self.screens:
            source.keep_one(values)
        return Results(self, source, readings, status)

    def _predict_few(self, spectra: Spectra, groups: Sequence[str] | None) -> Results:
        aligner, values = self.aligner_for(spectra), spectra.values
        if aligner.refusal or spectra.faults or self.variants or self.calculator:
            results = self._predict_many(spectra)
        else:
            each = self.pipeline.few(aligner(values) if aligner.converts else values)
            status = [status_of(self.checks, self.output_spans, readings) for readings in each]
            source = SpectrumReasons(self, spectra, aligner)
            source.keep_all(values)
            if groups is not None and (one := pool_sound_group(self, source, each, status, groups)):
                return one
            results = Results(self, source, np.array(each).T, np.array(status, np.intp))
        return results if groups is None else pool(self, [(results, groups)])

    def _predict_many(self, spectra: Spectra) -> Results:
        aligner = self.aligner_for(spectra)
        if aligner.refusal:
            readings = np.full((self.pipeline.height, len(spectra)), np.nan)
        elif self.variants and spectra.instruments:
            readings = self._by_instrument(aligner, spectra.values, spectra.instruments)
        else:
            readings = _readings(self.pipeline, aligner, spectra.values)
        if self.calculator:
            readings = self.calculator.many(readings)
        status = batch.statuses(self.checks, self.output_spans, readings)
        if spectra.faults:
            status[list(spectra.faults)] = BAD_SCAN
        source = SpectrumReasons(self, spectra, aligner)
        source.keep_unusual(spectra.values, status, readings[WIDENING])
        return Results(self, source, readings, status)

    def _by_instrument(
        self, aligner: SpectrumAligner, rows: Floats, instruments: Sequence[str]
    ) -> Floats:
        places: dict[str, list[int]] = {}
        for row, name in enumerate(instruments):
            places.setdefault(name, []).append(row)
        readings = np.empty((self.pipeline.height, len(rows)))
        for name, own in places.items():
            some = rows[own] if len(places) > 1 else rows
            readings[:, own] = _readings(self.variant(name).pipeline, aligner, some)
        return readings

    def _predict_features(self, features: "Features") -> Results:
        from edgenir.inference.measurements import FeatureReasons
        from edgenir_devices.features import Features

        wanted, given = self.manifest.input, type(features).__name__
        if not isinstance(wanted, FeatureInput):
            raise InputError(
                f"predict takes Spectra, not {given}: values mean nothing "
                "without their axis. Use edgenir.Spectra(axis, values) or edgenir.read(path)."
            )
        if not isinstance(features, Features):
            raise InputError(
                f"This model takes Features, not {given}. "
                f"Use edgenir.Features({{{wanted.names[0]!r}: [...], ...}})."
            )
        rows = features.matrix(wanted.names)
        readings = self.pipeline.table(rows)
        if self.calculator:
            readings = self.calculator.many(readings)
        source = FeatureReasons(self.manifest, wanted.names, rows, features.samples)
        return Results(
            self, source, readings, batch.statuses(self.checks, self.output_spans, readings)
        )

    def probe_scan(self) -> Spectra:
        """A typical scan for this model: the average of its calibration scans."""
        axis, axis_unit, signal = self.manifest.spectrum
        return Spectra(axis, self.manifest.probe.inputs[0], axis_unit, signal)

    def aligner_for(self, spectra: Spectra) -> SpectrumAligner:
        aligner = self._aligner
        # Equal axes with one unit are one object, so a run of scans reuses its resampling.
        if aligner is None or aligner.axis is not spectra.axis or aligner.signal != spectra.signal:
            aligner = self._aligner = SpectrumAligner(self.manifest.spectrum, spectra)
        return aligner

    def _replay_probe(self) -> None:
        probe = self.manifest.probe
        errors = np.abs(self.pipeline.table(probe.inputs)[T2:].T - probe.expected)
        if not (errors <= probe.tolerance).all():
            raise ModelError(
                f"its probe failed: a stored scan came out up to {errors.max():.3g} away from its "
                "stored answer, so results here would be wrong. `edgenir doctor` tests the engines"
            )


def _readings(pipeline: Pipeline, aligner: SpectrumAligner, rows: Floats) -> Floats:
    return in_blocks(lambda block: pipeline.table(aligner(block)), rows)


def load(path: str | PathLike[str], *, verify_signature: bool = True) -> Model:
    """Open and verify a model file. `"demo"` is the bundled model.

    Once this computer trusts a key, the model must be signed with it. `verify_signature=False`
    opens any model to look at, but a station still records no answer from it.

    Examples
    --------
    >>> load("demo")
    <Model mince-fat: fat>
    """
    file = DEMO_MODEL if path == "demo" else Path(path)
    try:
        archive.refuse_if_too_large(file.stat().st_size)
        content = file.read_bytes()
        if verify_signature:
            require_trusted(content)
        model = Model(content)
        model.path = file
        return model
    except OSError as error:
        raise ModelError(f"Cannot open the model {path}: {error.strerror}.") from error
    except ModelError as error:
        raise ModelError(f"Cannot use the model {path}: {str(error).rstrip('.')}.") from error
