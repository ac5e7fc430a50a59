"""Training methods by name. Each is imported only when it is chosen."""

from importlib import import_module
from typing import TYPE_CHECKING

from edgenir_devices.errors import InputError
from edgenir_models.networks.catalogue import NETWORK_METHODS

if TYPE_CHECKING:  # the names must be readable without the desk's libraries
    from edgenir_models.methods.base import Method

METHODS = {
    "auto": "auto.method:fit",
    "pls": "pls:fit",
    "pls-da": "pls:fit",
    "pls-2d": "pls:fit_on_cwt",
    "knn": "knn:fit",
    "knn-2d": "knn:fit_on_cwt",
    "ann": "mlp:fit",
    "ann-2d": "mlp:fit_on_cwt",
}
USUAL_BUDGET = 60.0
_SEARCHES = ("auto", "ann", "ann-2d")


def budget_for(name: str, given: float | None) -> float | None:
    """Only the methods that try candidates in order have a budget without being given one."""
    return given or (USUAL_BUDGET if name in _SEARCHES else None)


def find_method(name: str) -> "Method":
    if name in METHODS:
        module, function = METHODS[name].split(":")
        method: Method = getattr(import_module(f"{__name__}.{module}"), function)
        return method
    if name not in NETWORK_METHODS:
        known = ", ".join([*METHODS, "simca", *NETWORK_METHODS])
        raise InputError(f"There is no method {name!r}. The methods are: {known}.")

    from edgenir_models.networks.method import method_for

    return method_for(name)
