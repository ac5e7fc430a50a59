"""Describes the kiosk for its pages: the answer to `GET /api/state`."""

from typing import Any

from edgenir.kiosk.controller import KioskController
from edgenir.kiosk.errors import explain
from edgenir.kiosk.people import known_names
from edgenir.records import Records, RecordsError
from edgenir.station import Station
from edgenir_devices.errors import InputError, ModelError


def kiosk_state(controller: KioskController, records: Records) -> dict[str, Any]:
    """Return the state. Give `records` of its own, so that this never waits for a scan."""
    # In this order, so that a task which ends meanwhile is not missed.
    activity, latest = controller.tasks.activity, controller.news.latest
    instrument, next_number, checks, model = controller.instrument, None, None, None
    try:
        next_number = records.next_number()
        if not instrument.absent:
            checks = Station(records).qc_status(instrument.id, controller.product).to_dict()
            model = _model_status(controller, records)
        cautions = [each for part in (checks, model) if part for each in part["cautions"]]
    except (RecordsError, InputError) as error:
        cautions = [explain(error)[1]]
    state: dict[str, Any] = {
        "run": controller.run,
        "activity": activity,
        "latest": latest,
        "product": controller.product,
        "sample": controller.sample,
        "operator": controller.operator,
        "has_people": bool(known_names()),
        "next_number": next_number,
        "products": controller.products.describe(),
        "instrument": instrument.describe(),
        "cautions": cautions,
        "checks": checks,
        "model_status": model,
        "settings": controller.settings._asdict(),
    }
    if grading := controller.grading:
        nir, video = not instrument.absent, grading.camera.video
        state["grading"] = {"name": grading.name, "nir": nir, "video": video}
    return state


def _model_status(controller: KioskController, records: Records) -> dict[str, Any] | None:
    try:
        model = controller.products.model(controller.product)
    except (InputError, ModelError):  # the state's `products` tell of that
        return None
    return Station(records).model_status(controller.instrument.id, model).to_dict()
