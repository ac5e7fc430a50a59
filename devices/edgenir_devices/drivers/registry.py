"""From a URI, `driver[:address][?option=value&...]`, to a device."""

import inspect
import math
import re
from importlib.metadata import entry_points
from typing import Any, get_args
from urllib.parse import unquote

from edgenir_devices.drivers.device import Device
from edgenir_devices.errors import InputError

_GROUP = "edgenir.drivers"
_URI = re.compile(r"([^:?]*)(?::(.*?))?(?:\?([\w-]+=.*))?", re.DOTALL)
_MAX_NUMBER = 1_000_000


def driver_names() -> list[str]:
    return sorted(entry_points(group=_GROUP).names)


def load_driver(name: str) -> type[Device]:
    for point in entry_points(group=_GROUP, name=name.lower()):
        driver: type[Device] = point.load()
        return driver
    raise InputError(f"There is no driver {name!r}. Choose from: {', '.join(driver_names())}.")


def open_device(uri: str, **options: Any) -> Device:
    """Return the device at `uri`. Keyword options override the URI's.

    It connects on entering a `with` block or on first use, and again after each error.
    """
    name, address, query = split_uri(uri)
    driver = load_driver(name)
    return driver(address, **{**parse_options(driver, query), **options})


def split_uri(uri: str) -> tuple[str, ...]:
    """Return the driver's name, the address and the options."""
    parts = _URI.fullmatch(uri.strip())
    if not parts:
        raise InputError(f"A device is written driver[:address][?option=value], not {uri!r}.")
    return parts.groups(default="")


def parse_options(driver: type, query: str) -> dict[str, Any]:
    """Return a URI's options as the keyword arguments of `driver`."""
    kinds = _option_kinds(driver)
    options = {}
    for pair in filter(None, query.split("&")):
        written, _, text = pair.partition("=")
        name = written.replace("-", "_")
        if name not in kinds:
            known = ", ".join(kinds) or "none"
            raise InputError(f"This device has no option {written!r}. Its options: {known}.")
        options[name] = _convert(name, unquote(text), kinds[name])
    return options


def _option_kinds(driver: type) -> dict[str, type]:
    """Return each option's type: options are keyword-only arguments of text or a number."""
    return {
        name: kind
        for name, parameter in inspect.signature(driver, eval_str=True).parameters.items()
        for kind in get_args(parameter.annotation) or [parameter.annotation]
        if parameter.kind is parameter.KEYWORD_ONLY and kind in (str, int, float)
    }


def _convert(name: str, text: str, kind: type) -> Any:
    if kind is str:
        return text
    try:
        number = kind(text)
    except ValueError:
        number = math.nan
    if not 0 <= number <= _MAX_NUMBER:
        wanted = "a whole number" if kind is int else "a number"
        raise InputError(f"{name} is {wanted} from 0 to {_MAX_NUMBER}, not {text!r}.")
    return number
