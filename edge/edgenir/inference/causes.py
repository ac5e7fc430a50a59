"""Names the likely cause of an unusual scan, from the monitor's guards."""

import numpy as np

from edgenir.modelfile.manifest import Manifest
from edgenir.operators import Snv, run
from edgenir_devices.signals import Floats

_UPDATE = "Send a few such samples to the laboratory, and have the model updated."
# For each guard: what it reads, the factor to the unit in that text, and the cure.
_CAUSES = (
    ("a wavelength shift of about {:.2g} nm", 1, "Check the instrument's wavelength calibration."),
    ("a signal about {:.0f} % too {}", 100, "Check the path length and the packing."),
    ("stray light or a partly covered window", 1, "Cover the window fully, and shade it."),
    ("broader or narrower bands", 1, "Check the sample's temperature and the resolution."),
    ("a scan from before the change that the model was updated for", 1, _UPDATE),
    ("an instrument with few laboratory values of its own", 1, _UPDATE),
)
_CLEAR = 1.3  # times a guard's threshold


def likely_cause(manifest: Manifest, row: Floats) -> tuple[str, str] | None:
    """Return the disturbance that would account for an aligned scan, and its cure, if one does."""
    checks, monitor = manifest.checks, manifest.checks.monitor
    if monitor is None:
        return None
    with np.errstate(all="ignore"):
        prepared = run((*manifest.front, Snv()) if checks.snv else manifest.front, row[None])[0]
        guards = monitor.guards @ prepared + monitor.offsets
        novelty = np.sum((monitor.directions @ prepared) ** 2)
        # Any change moves every guard a little. A cause must also explain the scan's novelty.
        explains = (np.abs(guards) > _CLEAR) & (novelty <= 2 + 2 * guards**2 * monitor.novelties)
        explains &= monitor.sensitivities > 0
    if not explains.any():
        return None
    best = int(np.argmax(np.abs(guards) * explains))
    cause, factor, cure = _CAUSES[best]
    amount = factor * guards[best] * monitor.thresholds[best]
    return cause.format(abs(amount), "strong" if amount > 0 else "weak"), cure
