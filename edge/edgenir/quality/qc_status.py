"""The kiosk's way to `Station.qc_status`, until it calls that itself."""

from edgenir.quality.history import CheckHistory, InstrumentId
from edgenir.quality.status import CheckPolicy, qc_status
from edgenir.records import Records
from edgenir_devices.spectra import Reason


def cautions(records: Records, instrument: str, simulated: bool, model: str) -> tuple[Reason, ...]:
    history = CheckHistory(records, InstrumentId(instrument, "", simulated))
    return qc_status(history, model, CheckPolicy.load()).cautions
