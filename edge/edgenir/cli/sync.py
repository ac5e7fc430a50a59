"""`edgenir sync`: a handheld's visit to the hub."""

from pathlib import Path

import click

from edgenir.cli.network_options import broker_options, station_options
from edgenir.cli.progress import progress_bar
from edgenir.cli.record_table import print_alarms
from edgenir.formatting.text import printable
from edgenir.identity import Identity
from edgenir.quality.model_status import models_in_use
from edgenir.records import Records
from edgenir_devices.errors import needs_extra


@click.command()
@broker_options(required=True)
@station_options()
def sync(mqtt: str, mqtt_ca: Path | None, station: str | None, place: str | None) -> None:
    """Send the waiting records to the hub, and take its models.

    Exit status: 0 once the hub has stored them all; 1 after 30 s with no hub.
    """
    with needs_extra("fleet", "Syncing"):
        from edgenir.fleet.protocol import REPLACED, RUNNING
        from edgenir.sync import sync as sync_station

    before = Identity.load()
    with progress_bar() as show:
        identity, stored, orders = sync_station(
            mqtt,
            station=station,
            place=place,
            authority=mqtt_ca,
            progress=lambda count: show("Sending records", count, None),
        )
    name = identity.station + (f" ({identity.place})" if identity.place else "")
    lines = [f"The hub has every record of {name}: {stored} new."]
    if before and identity.chain != before.chain:
        lines.append("This data folder was restored or copied, so the hub keeps them apart.")
    for order in orders:
        state = {RUNNING: "ready", REPLACED: "not in use"}.get(order.state, order.state)
        lines.append(f"Model {order.product} ({order.checksum[:8]}): {state}. {order.reason}")
        if order.state in (RUNNING, REPLACED):
            lines.append(f"Scan with the product's name, {order.product!r}, in place of a file.")
    for line in lines:
        click.echo(printable(line.strip()))
    with Records() as records:
        print_alarms(models_in_use(records))
