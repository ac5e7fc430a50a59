"""What every importer gives."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from edgenir.modelfile.manifest import Head
from edgenir_devices.signals import Floats


class Imported(NamedTuple):
    """`heads` take the rows that the source takes, and `answers` asks the source itself.

    A source that knows its `classes` has a head column for each, and answers with a label's
    position among them. Any other answers with the same columns as the heads. `output_names`
    names the output that each column belongs to, where that is known.
    """

    name: str
    heads: list[Head]
    answers: Callable[[Floats], Any]
    classes: tuple[str, ...] = ()
    notes: Mapping[str, str] = {}
    is_network: bool = False
    output_names: tuple[str, ...] = ()
