"""Frozen array operations: all that the device knows of preprocessing and models."""

from edgenir.operators.base import Operator, run
from edgenir.operators.baseline import AsymmetricBaseline
from edgenir.operators.exponential import Exp
from edgenir.operators.kernel import Kernel
from edgenir.operators.learners import Activation, Neighbours
from edgenir.operators.linear import Affine, Dense, Detrend, Filter, Resample
from edgenir.operators.network import Network
from edgenir.operators.rowwise import ConvertSignal, Divide, MinMax, Normalize, Snv, Softmax
from edgenir.operators.scalogram import Flatten, Scalogram
from edgenir.operators.screen import Screen
from edgenir.operators.strided import StridedScalogram

__all__ = [
    "Activation",
    "Affine",
    "AsymmetricBaseline",
    "ConvertSignal",
    "Dense",
    "Detrend",
    "Divide",
    "Exp",
    "Filter",
    "Flatten",
    "Kernel",
    "MinMax",
    "Neighbours",
    "Network",
    "Normalize",
    "Operator",
    "Resample",
    "Scalogram",
    "Screen",
    "Snv",
    "Softmax",
    "StridedScalogram",
    "run",
]
