"""`edgenir hub`: collects the stations' records, and serves the fleet's page."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import click

from edgenir_devices.errors import needs_extra

PORT = 8418


@click.command()
@click.option(
    "--mqtt",
    metavar="URL",
    required=True,
    help="The broker, as mqtts://USER@HOST:PORT. The password is EDGENIR_MQTT_PASSWORD.",
)
@click.option(
    "--mqtt-ca",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The certificate that signed the broker's, if the system does not know it.",
)
@click.option(
    "--database",
    "url",
    metavar="URL",
    help="postgresql://USER@HOST/NAME. The password is PGPASSWORD.  [default: hub.sqlite in the "
    "data folder]",
)
@click.option("--port", type=click.IntRange(0, 65535), default=PORT, show_default=True)
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", show_default=True)
@click.option(
    "--name", "names", metavar="HOST", multiple=True, help="Another name of this machine."
)
def hub(
    mqtt: str, mqtt_ca: Path | None, url: str | None, port: int, host: str, names: tuple[str, ...]
) -> None:
    """Collect the stations' records, and serve the fleet's page."""
    with needs_extra("hub", "The hub"):
        from edgenir.fleet.broker import Broker
        from edgenir.hub.collector import Collector
        from edgenir.hub.database import Database
        from edgenir.hub.web.server import open_page

    broker = Broker.at(mqtt, os.environ.get("EDGENIR_MQTT_PASSWORD", ""), mqtt_ca)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Database(url) as database:
        collector = Collector(broker, database)
        with open_page(database, host, port, names, problem=collector.problem) as page, collector:
            page.workers += collector.threads
            click.echo(f"The hub's page is at {page.url}")
            page.serve_forever()
