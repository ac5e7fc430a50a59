"""Gathers what a station tells its hub about itself."""

from datetime import UTC, datetime

from edgenir.fleet.orders import Site
from edgenir.fleet.protocol import Alarm, OrderReport, ProductStatus, Status
from edgenir.identity import Identity
from edgenir.quality.history import InstrumentId
from edgenir.quality.model_status import model_status, models_in_use
from edgenir.quality.status import QcState
from edgenir.records import Records
from edgenir.records.record import timestamp
from edgenir.station import Station
from edgenir.version import __version__
from edgenir_devices.errors import EdgenirError


def station_status(
    records: Records, site: Site, identity: Identity, reports: tuple[OrderReport, ...]
) -> Status:
    """Describe the station. A part that cannot be worked out becomes an alarm."""
    alarms = [Alarm(*problem)] if (problem := site.problem()) else []
    products: list[ProductStatus] = []
    instrument, checksums = site.instrument(), site.models()
    try:
        if instrument is None:  # a handheld, which may also scan with files of its own
            in_use = models_in_use(records)
            checksums = {each.model: each.checksum for each in in_use} | checksums
            latest = records.query("axis IS NOT NULL", [])
            instrument = InstrumentId.of_record(latest[0]) if latest else InstrumentId()
        for product, checksum in checksums.items():
            checks = Station(records).qc_status(instrument, product)
            model = model_status(records, instrument, product, checksum)
            products.append(ProductStatus(product, checksum, checks.state))
            reasons = (*checks.cautions, *model.cautions, *model.notes)
            alarms += [Alarm(reason.code, reason.text) for reason in reasons]
    except EdgenirError as error:
        alarms.append(Alarm("status-unknown", str(error)))
        products = [ProductStatus(*each, QcState.NEVER_CHECKED) for each in checksums.items()]
    return Status(
        identity.place,
        timestamp(datetime.now(UTC)),
        __version__,
        instrument.name or instrument.source if instrument else "",
        records.last_number(),
        tuple(products),
        tuple(dict.fromkeys(alarms)),
        reports,
        identity.forked_from,
    )
