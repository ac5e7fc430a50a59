"""`edgenir hub`: collects the stations' records, and serves the fleet's page."""

import gc
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import click

from edgenir.cli.network_options import broker_options, page_options
from edgenir_devices.errors import needs_extra

PORT = 8418

_SWITCH_INTERVAL_S = 0.001


@click.command()
@broker_options(required=True)
@click.option(
    "--database",
    "url",
    metavar="URL",
    help="postgresql://USER@HOST/NAME. The password is PGPASSWORD.  [default: hub.sqlite in the "
    "data folder]",
)
@page_options(PORT, beyond_loopback="--tls-cert")
def hub(
    mqtt: str,
    mqtt_ca: Path | None,
    url: str | None,
    port: int,
    host: str,
    names: tuple[str, ...],
    tls_cert: Path | None,
    tls_key: Path | None,
) -> None:
    """Collect the stations' records, and serve the fleet's page."""
    with needs_extra("hub", "The hub"):
        from edgenir.fleet.broker import Broker
        from edgenir.hub.collector import Collector
        from edgenir.hub.database import Database
        from edgenir.hub.web.server import open_page
        from edgenir.kiosk.listening import tls_context

    broker = Broker.at(mqtt, os.environ.get("EDGENIR_MQTT_PASSWORD", ""), mqtt_ca)
    tls = tls_context(tls_cert, tls_key)
    # While records pour in, the page waits for the interpreter after each word from the database,
    # and for every full collection of garbage.
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    gc.freeze()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Database(url) as database:
        collector = Collector(broker, database)
        with open_page(database, host, port, names, collector.problem, tls) as page, collector:
            page.workers += collector.threads
            click.echo(f"The hub's page is at {page.url}")
            page.serve_forever()
