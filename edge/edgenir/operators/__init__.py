"""Frozen array operations: all that the device knows of preprocessing and models."""

from typing import TYPE_CHECKING

from edgenir.lazy import lazy_exports

if TYPE_CHECKING:
    from edgenir.operators.base import Operator as Operator
    from edgenir.operators.base import run as run
    from edgenir.operators.baseline import AsymmetricBaseline as AsymmetricBaseline
    from edgenir.operators.exponential import Exp as Exp
    from edgenir.operators.kernel import Kernel as Kernel
    from edgenir.operators.learners import Activation as Activation
    from edgenir.operators.learners import Neighbours as Neighbours
    from edgenir.operators.linear import Affine as Affine
    from edgenir.operators.linear import Dense as Dense
    from edgenir.operators.linear import Detrend as Detrend
    from edgenir.operators.linear import Filter as Filter
    from edgenir.operators.linear import Resample as Resample
    from edgenir.operators.network import Network as Network
    from edgenir.operators.rowwise import ConvertSignal as ConvertSignal
    from edgenir.operators.rowwise import Divide as Divide
    from edgenir.operators.rowwise import MinMax as MinMax
    from edgenir.operators.rowwise import Normalize as Normalize
    from edgenir.operators.rowwise import Snv as Snv
    from edgenir.operators.rowwise import Softmax as Softmax
    from edgenir.operators.scalogram import Flatten as Flatten
    from edgenir.operators.scalogram import Scalogram as Scalogram
    from edgenir.operators.screen import Screen as Screen
    from edgenir.operators.strided import StridedScalogram as StridedScalogram

# Commonest first, as `of_kind` imports them in this order.
_NAMES = {
    "linear": ["Affine", "Dense", "Detrend", "Filter", "Resample"],
    "rowwise": ["ConvertSignal", "Divide", "MinMax", "Normalize", "Snv", "Softmax"],
    "screen": ["Screen"],
    "kernel": ["Kernel"],
    "exponential": ["Exp"],
    "network": ["Network"],
    "scalogram": ["Flatten", "Scalogram"],
    "strided": ["StridedScalogram"],
    "learners": ["Activation", "Neighbours"],
    "baseline": ["AsymmetricBaseline"],
    "base": ["Operator", "run"],
}
__all__, __getattr__, __dir__ = lazy_exports(
    globals(), {f"{__name__}.{module}": names for module, names in _NAMES.items()}
)


def of_kind(kind: str) -> "type[Operator] | None":
    """Return the operator that a model file calls `kind`, if there is one."""
    each = (__getattr__(name) for names in _NAMES.values() for name in names)
    return next((found for found in each if hasattr(found, "kind") and found.kind == kind), None)
