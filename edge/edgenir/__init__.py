"""Near-infrared food testing on the device.

model = edgenir.load("demo")
with edgenir.open_device("sim") as device:
    result = model.predict(device.scan())[0]
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from edgenir.version import __version__

if TYPE_CHECKING:
    from edgenir.inference.result import Prediction, Result
    from edgenir.inference.results import Results
    from edgenir.model import Model, load
    from edgenir_devices.drivers import open_device
    from edgenir_devices.errors import EdgenirError
    from edgenir_devices.features import Features
    from edgenir_devices.readers import read
    from edgenir_devices.spectra import Spectra

__all__ = [
    "EdgenirError",
    "Features",
    "Model",
    "Prediction",
    "Result",
    "Results",
    "Spectra",
    "__version__",
    "load",
    "open_device",
    "read",
]

# Imported on first use, so that each command pays only for what it runs.
_HOMES = {
    "EdgenirError": "edgenir_devices.errors",
    "Features": "edgenir_devices.features",
    "Model": "edgenir.model",
    "Prediction": "edgenir.inference.result",
    "Result": "edgenir.inference.result",
    "Results": "edgenir.inference.results",
    "Spectra": "edgenir_devices.spectra",
    "load": "edgenir.model",
    "open_device": "edgenir_devices.drivers",
    "read": "edgenir_devices.readers",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'edgenir' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return __all__
