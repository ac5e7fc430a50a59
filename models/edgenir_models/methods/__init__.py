"""Training methods by name. Each is imported only when it is chosen."""

from importlib import import_module

from edgenir_devices.errors import InputError
from edgenir_models.methods.base import Method

METHODS = {
    "pls": "pls:fit",
    "resnet-2d": "resnet:fit",
}


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise InputError(f"There is no method {name!r}. The methods are: {', '.join(METHODS)}.")
    module, function = METHODS[name].split(":")
    method: Method = getattr(import_module(f"{__name__}.{module}"), function)
    return method
