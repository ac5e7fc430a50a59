"""Decides whether an ordered model may be used: by its signature, and on the station's scans."""

from edgenir.fleet.protocol import Order
from edgenir.identity import Identity
from edgenir.inference.decision import Status
from edgenir.model import Model
from edgenir.quality.history import InstrumentId
from edgenir.records import SCAN, Record, Records, Selection
from edgenir.signing.trust import require_order
from edgenir.station import predict_repeats
from edgenir_devices.errors import ModelError

_MAX_SEARCHED = 200
_MAX_TRIED = 30


def verified_model(order: Order, content: bytes) -> Model:
    """Open an ordered model, if a trusted key signed it for this station, and it is no replay."""
    identity = Identity.load()
    signature = require_order(content, *([identity.station] if identity else []))
    if (signature.product, signature.checksum) != (order.product, order.checksum):
        raise ModelError("The file holds another model than the order names.")
    return Model(content)


def has_answered(records: Records, model: Model) -> bool:
    """Say whether this station has ever scanned with a model."""
    query = "SELECT 1 FROM records WHERE kind = ? AND model_checksum = ? LIMIT 1"
    return bool(records.database.rows(query, SCAN, model.checksum))


def try_model(model: Model, records: Records, compare: bool = True) -> str:
    """Say how a model did on the latest instrument's scans, or raise if it does not fit.

    It must take the instrument's range and signal. With `compare`, it must also answer at least
    half of the product's recent samples that were answered when they were scanned.
    """
    recent = [each for each in records.latest(Selection(kind=SCAN), _MAX_SEARCHED) if each.scans]
    recent = [
        each for each in recent if InstrumentId.of_record(each) == InstrumentId.of_record(recent[0])
    ]
    answered = [each for each in recent if _was_answered(each)]
    own = [each.scans for each in answered if each.scans and each.model == model.name]
    scans = own or [each.scans for each in answered or recent if each.scans]
    if not scans:
        return "There was no scan to try it on."
    if refusal := model.aligner_for(scans[0]).refusal:
        raise ModelError(f"The model does not fit this instrument. {refusal.text}")
    if not (own and compare):
        return "It takes this instrument's range and signal."
    results = [predict_repeats(model, each.replace(cautions=()))[0] for each in own[:_MAX_TRIED]]
    refused = [result for result in results if result.status != Status.OK]
    if 2 * len(refused) > len(results):
        raise ModelError(
            f"The model does not fit this station: it refuses {len(refused)} of the last "
            f"{len(results)} samples that were answered here. {refused[0].reasons[0].text}"
        )
    return f"It answered {len(results) - len(refused)} of the last {len(results)} samples."


def _was_answered(record: Record) -> bool:
    return bool(record.results) and record.results[0].get("status") == Status.OK
