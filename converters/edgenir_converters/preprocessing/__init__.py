"""Preprocessing steps: parsed from text, fitted at the desk, and lowered to operators."""

from edgenir_converters.preprocessing.chain import (
    Step,
    describe_steps,
    fit_steps,
    learns_from_data,
    parse_steps,
    take_leading_crops,
    usual_savgol,
)

__all__ = [
    "Step",
    "describe_steps",
    "fit_steps",
    "learns_from_data",
    "parse_steps",
    "take_leading_crops",
    "usual_savgol",
]
