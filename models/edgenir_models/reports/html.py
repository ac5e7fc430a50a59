"""Renders a report as one HTML file, or as Matplotlib figures."""

from datetime import UTC, datetime
from importlib.resources import files
from os import PathLike
from pathlib import Path

import jinja2
from markupsafe import escape
from matplotlib.figure import Figure

from edgenir.formatting.report import Page, Plot, shown
from edgenir.version import __version__
from edgenir_devices.errors import InputError
from edgenir_devices.storage import write_atomically
from edgenir_models.report_files import SIGNATURE, is_replaceable
from edgenir_models.reports.canvas import data_uri, draw


class Report:
    """A report, which a notebook displays. `page` holds its parts as plain data."""

    def __init__(self, page: Page) -> None:
        self.page = page

    def __repr__(self) -> str:
        return f"<{self.page.kind}: {self.page.name}>"

    def _repr_html_(self) -> str:
        return f'<iframe srcdoc="{escape(self.html())}" sandbox width="100%" height="800"></iframe>'

    def html(self) -> str:
        """Return the whole report, with its plots inside it."""
        environment = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        environment.filters |= {
            "shown": shown,
            "source": data_uri,
            "kind": lambda block: type(block).__name__,
        }
        template = environment.from_string((files(__package__) / "page.html").read_text("utf-8"))
        made = f"Made by edgenir {__version__} on {datetime.now(UTC):%Y-%m-%d at %H:%M} UTC."
        return SIGNATURE + template.render(page=self.page, made=made)

    def figures(self) -> dict[str, Figure]:
        """Return each plot as a Matplotlib figure, by its section and title."""
        return {
            f"{section.heading}: {block.title}": draw(block)
            for section in self.page.sections
            for block in section.blocks
            if isinstance(block, Plot)
        }

    def save(self, path: str | PathLike[str]) -> None:
        """Write the HTML. It replaces an earlier report, and never any other file."""
        if not is_replaceable(Path(path)):
            raise InputError(f"{path} exists and is not an edgenir report, so it is left alone.")
        write_atomically(Path(path), self.html().encode(errors="replace"))
