"""Prints records for a person, one to a line, and the alarms that they raise."""

from collections.abc import Iterable, Iterator

import click

from edgenir.formatting import wording
from edgenir.formatting.text import printable
from edgenir.grading.record import FruitDetails
from edgenir.inference.decision import Outcome
from edgenir.quality.model_status import ModelStatus
from edgenir.records import SCAN, Record

_HEADER = ["record", "time", "sample", "model", "outcome", "values", "remarks"]


def print_records(records: Iterable[Record]) -> None:
    _print_table(_HEADER, list(map(_cells, records)))


def print_actions(records: Iterable[Record]) -> None:
    rows = [
        [str(each.number), f"{each.local_time:%Y-%m-%d %H:%M}", each.operator, each.note]
        for each in records
    ]
    _print_table(["record", "time", "person", "action"], rows)


def print_alarms(models: list[ModelStatus]) -> None:
    for model in models:
        for reason in (*model.cautions, *model.notes):
            click.secho(printable(f"{model.title}: {reason.text}"), fg="yellow", err=True)


def counted(count: int) -> str:
    return f"{count} record{'' if count == 1 else 's'}"


def _print_table(header: list[str], rows: list[list[str]]) -> None:
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, cells)) for cells in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        if header is _HEADER and row[4] in wording.COLOURS:
            cells[4] = click.style(cells[4], fg=wording.COLOURS[row[4]], bold=True)
        click.secho("  ".join(cells).rstrip(), bold=row is header or None)


def _cells(record: Record) -> list[str]:
    fruit = FruitDetails.of(record)
    remarks = [
        "simulated" if record.simulated else "",
        "" if record.kind == SCAN else record.kind,
        "adjusted" if any(result.get("adjustment") for result in record.results) else "",
        f"lane {fruit.lane}" if fruit else "",
        "video" if fruit and fruit.video else "",
        *(reason.code for reason in (*record.incidents, *record.warnings)),
        *dict.fromkeys(_unanswered(record)),
        *(f"lab {name} {value}" for name, value in record.laboratory.items()),
        record.operator,
        record.note,
    ]
    return [
        str(record.number),
        f"{record.local_time:%Y-%m-%d %H:%M}",
        record.sample,
        record.model,
        record.outcome,
        ", ".join(_values(record, fruit)),
        ", ".join(filter(None, remarks)),
    ]


def _unanswered(record: Record) -> Iterator[str]:
    """Yield the codes that say why a scan got no answer, and those of its notes."""
    for result in record.results if record.kind == SCAN else ():
        explained = record.outcome not in (Outcome.PASS, Outcome.FAIL)
        for reason in (*(result.get("reasons", ()) if explained else ()), *result.get("notes", ())):
            yield reason["code"]


def _values(record: Record, fruit: FruitDetails | None) -> Iterator[str]:
    shown = list(record.shown.items())
    for name, (text, decimals, _) in shown[1:] if fruit and not fruit.grade else shown:
        prediction = record.predictions.get(name, {})
        if prediction.get("detected") is False:
            limit = f"{prediction['detection_limit']:.{decimals}f}"
            text += f" (detection limit {' '.join(filter(None, [limit, prediction['unit']]))})"
        if text != "-":
            yield f"{name} {text}"
