"""What every way of grading provides, and grading by a trained model."""

import math
from abc import ABC, abstractmethod

from edgenir.grading.fruit import REJECT, Fruit
from edgenir.inference.result import Prediction, Result
from edgenir.model import Model
from edgenir.modelfile.manifest import FeatureInput
from edgenir_devices.errors import InputError
from edgenir_devices.features import UNITS, Features, split_name
from edgenir_devices.spectra import Reason

# In mm, g and ml. More is a slip of unit or pixel scale, which lower bounds would pass.
_LARGEST = {"length": 1000, "width": 1000, "weight": 50_000, "volume": 50_000}
_CALLED_REJECT = Reason("below-lowest-grade", "The model's grade is reject. Reject the fruit.")


class Grader(ABC):
    name: str
    checksum: str
    target: str
    grades: tuple[str, ...]
    #: The features that it reads, and whether it must have every one.
    features: tuple[str, ...]
    needs_all: bool

    def grade(self, fruit: Fruit) -> Result:
        if fruit.refusal:
            return self._result(fruit, None, "inconclusive", [fruit.refusal])
        values = {name: fruit.get(name) for name in self.features}
        for name, value in values.items():
            if value is not None and self._impossible(name, value):
                text = f"The {name} is {value:g}, which no fruit has. Check it and its unit."
                return self._result(fruit, None, "inconclusive", [Reason("bad-value", text)])
        return self._judge(fruit, values)

    @abstractmethod
    def _judge(self, fruit: Fruit, values: dict[str, float | None]) -> Result: ...

    @staticmethod
    def _impossible(name: str, value: float) -> bool:
        quantity, unit = split_name(name)
        if quantity in _LARGEST and unit:
            return not 0 < value * UNITS[unit][1] <= _LARGEST[quantity]
        if quantity in _LARGEST:
            return not 0 < value < math.inf
        return not math.isfinite(value) or (quantity == "defect" and value < 0)

    def _result(
        self, fruit: Fruit, grade: str | None, verdict: str, reasons: list[Reason]
    ) -> Result:
        status = "bad-scan" if grade is None else "ok"
        predictions = {self.target: Prediction(grade, None, None, grade, None, verdict)}
        return Result(
            fruit.sample, self.name, self.checksum, status, verdict, reasons, predictions, {}
        )


class ModelGrader(Grader):
    """A class named reject, in any case, is no grade: its fruit fail, as below the last rule."""

    needs_all = True

    def __init__(self, model: Model) -> None:
        if not isinstance(model.manifest.input, FeatureInput):
            raise InputError(
                f"The model {model.name} takes spectra. Give it as --nir, and grade with rules "
                "or with a model that was trained on named features."
            )
        self._model, self.name, self.checksum = model, model.name, model.checksum
        self.target, classes = model.targets[0].name, model.targets[0].classes
        self.grades = tuple(label for label in classes if label.casefold() != REJECT)
        self.features = model.manifest.input.names

    def _judge(self, fruit: Fruit, values: dict[str, float | None]) -> Result:
        columns = {name: [value] for name, value in values.items()}
        result = self._model.predict(Features(columns, [fruit.sample]))[0]
        prediction = result.predictions[self.target]
        if result.reasons or prediction.value in self.grades:
            return result
        predictions = {self.target: prediction._replace(verdict="fail")}
        return result._replace(verdict="fail", reasons=[_CALLED_REJECT], predictions=predictions)
