"""The options that the kiosk, the hub and `sync` share."""

from pathlib import Path

import click

from edgenir.cli.options import Decorator, together

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def broker_options(required: bool) -> Decorator:
    """Add --mqtt and --mqtt-ca."""
    return together(
        click.option(
            "--mqtt",
            metavar="URL",
            required=required,
            help="The broker: mqtts://USER@HOST:PORT/TOPIC. The password is EDGENIR_MQTT_PASSWORD.",
        ),
        click.option(
            "--mqtt-ca",
            type=_FILE,
            help="The certificate that signed the broker's, if the system does not know it.",
        ),
    )


def station_options() -> Decorator:
    """Add --station and --place."""
    return together(
        click.option(
            "--station",
            metavar="NAME",
            help="This station's name, which is remembered. By default, the broker's user.",
        ),
        click.option("--place", metavar="TEXT", help="Where it is, which is remembered too."),
    )


def page_options(port: int, beyond_loopback: str) -> Decorator:
    """Add the options that say where a page is served. `beyond_loopback` is what that needs."""
    return together(
        click.option("--port", type=click.IntRange(0, 65535), default=port, show_default=True),
        click.option(
            "--host",
            default="127.0.0.1",
            metavar="ADDRESS",
            show_default=True,
            help=f"Any but a loopback address needs {beyond_loopback}.",
        ),
        click.option(
            "--name", "names", metavar="HOST", multiple=True, help="Another name of this machine."
        ),
        click.option("--tls-cert", type=_FILE, help="Serve HTTPS, with this PEM certificate."),
        click.option("--tls-key", type=_FILE, help="Its private key, if in a file of its own."),
    )
