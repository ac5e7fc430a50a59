"""`edgenir kiosk`: serves the touch screen."""

import os
import signal
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from edgenir.cli.dialogue import device_option, device_uri
from edgenir.cli.fruit_options import (
    RESTING_FRAMES,
    Line,
    Pictures,
    camera_options,
    line_options,
    note_unmeasured,
)
from edgenir.cli.network_options import broker_options, page_options, station_options
from edgenir_devices.errors import needs_extra

if TYPE_CHECKING:
    from edgenir.kiosk.grading import Grading

PORT = 8417


@click.command()
@click.argument("model_paths", metavar="[MODEL]...", nargs=-1)
@device_option
@page_options(PORT, beyond_loopback="a secret in EDGENIR_KIOSK_TOKEN")
@click.option("--gpio", metavar="PINS", help="Any of button=17,pass=22,fail=23,doubt=24,buzzer=25.")
@broker_options(required=False)
@station_options()
@click.option(
    "--stick",
    type=click.Path(path_type=Path, readable=False),
    metavar="FOLDER",
    envvar="EDGENIR_STICK",
    help="Where a USB stick is mounted. This machine's own screen saves CSV files there.",
)
@camera_options
@line_options
@click.option("--set-pin", "asks_pin", is_flag=True, help="Set the supervisor's PIN, and exit.")
def kiosk(
    model_paths: tuple[str, ...],
    uri: str | None,
    port: int,
    host: str,
    names: tuple[str, ...],
    tls_cert: Path | None,
    tls_key: Path | None,
    gpio: str | None,
    mqtt: str | None,
    mqtt_ca: Path | None,
    station: str | None,
    place: str | None,
    stick: Path | None,
    asks_pin: bool,
    **settings: Any,
) -> None:
    """Serve the touch screen, with a product for each MODEL. With no arguments, the demo.

    With --camera it grades the fruit in view, and scans it too if there is a MODEL.
    """
    if asks_pin:
        from edgenir.kiosk.supervisor import set_pin

        set_pin(click.prompt("New PIN", hide_input=True, confirmation_prompt=True, err=True))
        click.echo("The PIN is set.", err=True)
        return

    from edgenir.identity import Identity
    from edgenir.model import load
    from edgenir_devices.drivers import open_device

    with needs_extra("kiosk", "The kiosk"):
        from edgenir.fleet.broker import Broker
        from edgenir.kiosk.access import Access
        from edgenir.kiosk.gpio import parse_pins
        from edgenir.kiosk.instrument import NoInstrument
        from edgenir.kiosk.listening import tls_context
        from edgenir.kiosk.server import open_kiosk

    if uri or model_paths or settings["camera"] is None:
        uri = device_uri(uri, *model_paths)
    if uri and not model_paths and uri.partition("?")[0] == "sim":
        model_paths = ("demo",)
    access = Access(
        host, os.environ.get("EDGENIR_KIOSK_TOKEN", ""), names, tls_context(tls_cert, tls_key)
    )
    pins = parse_pins(gpio) if gpio else None
    password = os.environ.get("EDGENIR_MQTT_PASSWORD", "")
    broker = Broker.at(mqtt, password, mqtt_ca) if mqtt else None
    if station is not None or place is not None:
        Identity.enrol(station, place, broker.user if broker else "")
    # An unsigned product is refused when it is used, so that a signed one can still arrive.
    models = [load(path, verify_signature=False) for path in model_paths]
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the instrument is let go
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        grading = _grading(stack, settings)
        device = open_device(uri) if uri else NoInstrument()
        served = stack.enter_context(
            open_kiosk(models, device, access, port, pins, broker, grading, stick)
        )
        click.echo(f"The kiosk is at {served.url} until Ctrl-C.", err=True)
        served.serve_forever()


def _grading(stack: ExitStack, settings: dict[str, Any]) -> "Grading | None":
    if (source := settings["camera"]) is None:
        origin = click.get_current_context().get_parameter_source
        if any(origin(name) is not ParameterSource.DEFAULT for name in settings):
            raise click.UsageError("To grade fruit, the kiosk needs --camera.")
        return None

    from edgenir.kiosk.camera import Camera
    from edgenir.kiosk.grading import Grading
    from edgenir.records import Records
    from edgenir_devices.camera.sources import camera_frames

    line, pictures = Line.take_from(settings), Pictures(**settings)
    sizer, station = pictures.sizer(), line.station(stack, stack.enter_context(Records()))
    note_unmeasured(station, sizer.features)
    video = click.format_filename(source) if isinstance(source, Path) else ""
    camera = Camera(lambda: camera_frames(source), video)
    return Grading(camera, sizer, station, pictures.frames or RESTING_FRAMES)
