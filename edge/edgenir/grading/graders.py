"""What every way of grading provides, and grading by a trained model."""

import math
from abc import ABC, abstractmethod

from edgenir.grading import REJECT
from edgenir.grading.fruit import Fruit
from edgenir.inference.decision import Status, Verdict
from edgenir.inference.result import Prediction, Result
from edgenir.model import Model
from edgenir.modelfile.manifest import FeatureInput
from edgenir_devices.errors import InputError
from edgenir_devices.features import Features, split_name
from edgenir_devices.spectra import Reason
from edgenir_devices.units import UNITS

#: The largest of each measure of size, in mm, g and ml. More is a slip of unit or pixel scale.
MAX_SIZES = {"length": 1000, "width": 1000, "weight": 50_000, "volume": 50_000}

_CALLED_REJECT = Reason("below-lowest-grade", "The model's grade is reject. Reject the fruit.")


class Grader(ABC):
    """Gives a fruit's outside a grade."""

    name: str
    checksum: str
    target: str
    grades: tuple[str, ...]
    #: The features that it reads.
    features: tuple[str, ...]
    #: Whether it can say nothing at all unless it has every one.
    needs_all: bool
    #: Those that a line may leave unmeasured, and still pass fruit.
    optional: tuple[str, ...] = ()

    def grade(self, fruit: Fruit) -> Result:
        """Judge a fruit. One that was refused, or has an impossible value, gets no grade."""
        if fruit.refusal:
            return self._refused(fruit, fruit.refusal)
        values = {name: fruit.get(name) for name in self.features}
        for name, value in values.items():
            if value is not None and _is_impossible(name, value):
                text = f"The {name} is {value:g}, which no fruit has. Check it and its unit."
                return self._refused(fruit, Reason("bad-value", text))
        return self._judge(fruit, values)

    @abstractmethod
    def _judge(self, fruit: Fruit, values: dict[str, float | None]) -> Result: ...

    def _refused(self, fruit: Fruit, reason: Reason) -> Result:
        return self._result(fruit, None, Verdict.INCONCLUSIVE, [reason], Status.BAD_SCAN)

    def _result(
        self,
        fruit: Fruit,
        grade: str | None,
        verdict: Verdict,
        reasons: list[Reason],
        status: Status = Status.OK,
    ) -> Result:
        value = None if verdict == Verdict.INCONCLUSIVE else grade
        predictions = {self.target: Prediction(value, None, None, grade, None, verdict)}
        return Result(
            fruit.sample, self.name, self.checksum, status, verdict, reasons, predictions, {}
        )


def _is_impossible(name: str, value: float) -> bool:
    quantity, unit = split_name(name)
    if quantity in MAX_SIZES and unit:
        return not 0 < value * UNITS[unit][1] <= MAX_SIZES[quantity]
    if quantity in MAX_SIZES:
        return not 0 < value < math.inf
    return not math.isfinite(value) or (quantity == "defect" and value < 0)


class ModelGrader(Grader):
    """Grades by a classifier of named features. A fruit of a class named reject fails."""

    needs_all = True

    def __init__(self, model: Model) -> None:
        if not isinstance(model.manifest.input, FeatureInput):
            raise InputError(
                f"The model {model.name} takes spectra. Give it as --nir, and grade with rules "
                "or with a model that was trained on named features."
            )
        self.model, self.name, self.checksum = model, model.name, model.checksum
        self.target, classes = model.targets[0].name, model.targets[0].classes
        self.grades = tuple(label for label in classes if label.casefold() != REJECT)
        self.features = model.manifest.input.names

    def _judge(self, fruit: Fruit, values: dict[str, float | None]) -> Result:
        columns = {name: [value] for name, value in values.items()}
        result = self.model.predict(Features(columns, [fruit.sample]))[0]
        prediction = result.predictions[self.target]
        if result.reasons or prediction.value in self.grades:
            return result
        predictions = {self.target: prediction._replace(verdict=Verdict.FAIL)}
        return result._replace(
            verdict=Verdict.FAIL, reasons=[_CALLED_REJECT], predictions=predictions
        )
