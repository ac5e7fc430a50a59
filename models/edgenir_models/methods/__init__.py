"""Training methods by name. Each is imported only when it is chosen."""

from importlib import import_module

from edgenir_devices.errors import InputError
from edgenir_models.methods.base import Method

METHODS = {
    "pls": "pls:fit",
}


def find_method(name: str) -> Method:
    if name in METHODS:
        module, function = METHODS[name].split(":")
        method: Method = getattr(import_module(f"{__name__}.{module}"), function)
        return method

    from edgenir_models.networks.catalogue import NETWORK_METHODS

    if name not in NETWORK_METHODS:
        known = ", ".join([*METHODS, *NETWORK_METHODS])
        raise InputError(f"There is no method {name!r}. The methods are: {known}.")

    from edgenir_models.networks.method import method_for

    return method_for(name)
