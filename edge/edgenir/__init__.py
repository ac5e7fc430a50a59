"""Near-infrared food testing on the device.

>>> import edgenir
>>> model = edgenir.load("demo")
>>> with edgenir.open_device("sim") as device:
...     result = model.predict(device.scan())[0]
>>> print(result.status)
ok
"""

from typing import TYPE_CHECKING

from edgenir.lazy import lazy_exports

if TYPE_CHECKING:
    from edgenir.datasets import load_tecator as load_tecator
    from edgenir.inference.decision import Outcome as Outcome
    from edgenir.inference.decision import Status as Status
    from edgenir.inference.decision import Verdict as Verdict
    from edgenir.inference.result import Prediction as Prediction
    from edgenir.inference.result import Result as Result
    from edgenir.inference.results import Results as Results
    from edgenir.model import Model as Model
    from edgenir.model import load as load
    from edgenir.version import __version__ as __version__
    from edgenir_devices.drivers import open_device as open_device
    from edgenir_devices.errors import DeviceError as DeviceError
    from edgenir_devices.errors import EdgenirError as EdgenirError
    from edgenir_devices.errors import InputError as InputError
    from edgenir_devices.errors import ModelError as ModelError
    from edgenir_devices.features import Features as Features
    from edgenir_devices.features import read_features as read_features
    from edgenir_devices.readers import read as read
    from edgenir_devices.spectra import Spectra as Spectra

__all__, __getattr__, __dir__ = lazy_exports(
    globals(),
    {
        "edgenir.datasets": ["load_tecator"],
        "edgenir.inference.decision": ["Outcome", "Status", "Verdict"],
        "edgenir.inference.result": ["Prediction", "Result"],
        "edgenir.inference.results": ["Results"],
        "edgenir.model": ["Model", "load"],
        "edgenir.version": ["__version__"],
        "edgenir_devices.drivers": ["open_device"],
        "edgenir_devices.errors": ["DeviceError", "EdgenirError", "InputError", "ModelError"],
        "edgenir_devices.features": ["Features", "read_features"],
        "edgenir_devices.readers": ["read"],
        "edgenir_devices.spectra": ["Spectra"],
    },
)
