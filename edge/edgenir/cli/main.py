"""The entry point: finds a subcommand, and turns errors into messages and exit codes."""

import atexit
import gc
import os
import sys
from importlib import import_module
from io import TextIOWrapper
from types import ModuleType
from typing import Any

import click

from edgenir.version import __version__
from edgenir_devices.errors import EdgenirError

# After each matrix product, OpenBLAS's idle threads spin for 2**28 cycles, which doubles a
# command's CPU time. It reads this exponent as NumPy loads.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")

DEVICE_COMMANDS = (
    *("demo", "scan", "predict", "read", "records", "check", "info", "doctor", "bench"),
    *("kiosk", "sync", "measure", "weigh", "grade"),
    *("sign", "trust", "people", "hub"),
)


def _plugins() -> dict[str, Any]:
    # Imported here because it would add a fifth to the start of every device command.
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group="edgenir.commands")}


def _import_quickly(name: str) -> ModuleType:
    """Import a module, and spare the collector its search of objects that live until the exit."""
    if name in sys.modules:
        return sys.modules[name]
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.enable()


class LazyGroup(click.Group):
    """Imports a subcommand only when it is called."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*DEVICE_COMMANDS, *_plugins()]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command: click.Command | None = None
        if cmd_name in DEVICE_COMMANDS:
            command = getattr(_import_quickly(f"edgenir.cli.{cmd_name}"), cmd_name)
        elif plugin := _plugins().get(cmd_name):
            command = plugin.load()
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when a reader such as `head` has seen enough
        except (EdgenirError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="edgenir")
def main() -> None:
    """Near-infrared food testing, from scan to verdict. Start with `edgenir demo`.

    Exit status: 0 every result is trusted and none failed; 3 a sample failed, was inconclusive
    or was refused; 2 wrong usage; 1 could not run.
    """
    # Collecting every imported module on the way out would take a seventh of a short command.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, TextIOWrapper):  # files are UTF-8 everywhere, as the readers expect
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="replace")
