"""The desk: training, evaluation, explanation and maintenance of edgenir's models."""

from typing import TYPE_CHECKING

from edgenir.lazy import lazy_exports

if TYPE_CHECKING:
    from edgenir_converters.conversion import convert as convert
    from edgenir_converters.conversion import export as export
    from edgenir_models.calibrator import Calibrator as Calibrator
    from edgenir_models.evaluation.comparison import compare as compare
    from edgenir_models.evaluation.validation import validate as validate
    from edgenir_models.evaluation.validation import with_instrument as with_instrument
    from edgenir_models.explanation.explaining import explain as explain
    from edgenir_models.maintenance.adjustment import adjust as adjust
    from edgenir_models.maintenance.selection import select as select
    from edgenir_models.maintenance.transfer import evaluate_transfer as evaluate_transfer
    from edgenir_models.maintenance.transfer import transfer as transfer
    from edgenir_models.maintenance.updating import update as update
    from edgenir_models.products.joining import join as join
    from edgenir_models.reports import report as report
    from edgenir_models.training import train as train

__all__, __getattr__, __dir__ = lazy_exports(
    globals(),
    {
        "edgenir_converters.conversion": ["convert", "export"],
        "edgenir_models.calibrator": ["Calibrator"],
        "edgenir_models.evaluation.comparison": ["compare"],
        "edgenir_models.evaluation.validation": ["validate", "with_instrument"],
        "edgenir_models.explanation.explaining": ["explain"],
        "edgenir_models.maintenance.adjustment": ["adjust"],
        "edgenir_models.maintenance.selection": ["select"],
        "edgenir_models.maintenance.transfer": ["evaluate_transfer", "transfer"],
        "edgenir_models.products.joining": ["join"],
        "edgenir_models.maintenance.updating": ["update"],
        "edgenir_models.reports": ["report"],
        "edgenir_models.training": ["train"],
    },
)
