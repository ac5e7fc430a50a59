from collections import Counter
from typing import Any

import click

from edgenir.cli import options
from edgenir.cli.report import print_report, print_table
from edgenir.description import alarm_sentences, describe
from edgenir.formatting import wording
from edgenir.model import Model, load
from edgenir.modelfile.manifest import Target

_METRICS = {
    "rmse": "RMSE",
    "r2": "R²",
    "bias": "bias",
    "sep": "SEP",
    "rpd": "RPD",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
}


@click.command()
@click.argument("model_path", metavar="MODEL")
@options.format_option
def info(model_path: str, output_format: str) -> None:
    """Verify a model, and show its card."""
    print_model_card(load(model_path), output_format)


def print_model_card(model: Model, output_format: str) -> None:
    card = describe(model)
    print_report(card, output_format, lambda: _print_tables(model, card))


def _print_tables(model: Model, card: dict[str, Any]) -> None:
    chains = Counter(" > ".join(head) for head in card["heads"])
    facts: list[tuple[str, object]] = [
        ("file", f"{card['bytes'] / 1000:.0f} kB, checksum {model.checksum[:16]}"),
        *_input_facts(card["input"]),
        *(
            ("runs", chain if count == 1 else f"{count} x {chain}")
            for chain, count in chains.items()
        ),
        ("instruments", card["instruments"] or "none named"),
    ]
    if model.adjustment:
        facts.append(("adjusted", model.adjustment))
    tables = {}
    for name, value in card["origin"].items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            tables[name.replace("_", " ")] = value
        else:
            facts.append((name.replace("_", " "), value))
    print_table(facts, title=model.name)
    for target in model.targets:
        print_table(_target_facts(target), title=target.name)
    for title, rows in tables.items():
        print_table([list(row.values()) for row in rows], header=list(rows[0]), title=title)
    if card["warnings"]:
        print_table([("warning", text) for text in card["warnings"]], style="bold yellow")


def _input_facts(wanted: dict[str, Any]) -> list[tuple[str, object]]:
    if "features" in wanted:
        return [("input", wanted["features"])]
    grid = "{points} points, {low:.6g} to {high:.6g} {axis_unit}".format(**wanted)
    return [("input", grid), ("signal", wanted["signal"])]


def _target_facts(target: Target) -> list[tuple[str, object]]:
    facts: list[tuple[str, object]] = []
    if target.classes:
        facts.append(("classes", target.classes))
    if target.calibrated:
        facts.append(
            ("range", wording.with_unit("{:.4g} to {:.4g}".format(*target.calibrated), target))
        )
    if (interval := target.interval) and not target.classes:
        margin = wording.with_unit(wording.number(interval.margin, target), target)
        facts.append(("95 % interval", f"± {margin}, {interval.method}"))
    if detection := target.detection:
        reported, found = (
            wording.with_unit(wording.number(x, target), target) for x in detection[:2]
        )
        facts.append(("decision limit", f"{reported}, from {detection.blanks} blanks"))
        facts.append(("detection limit", found))
    facts.append(("limit", target.limit.text if target.limit else "none"))
    if metrics := target.metrics:
        shown = [
            f"{label} {metrics[key]:.3g}"
            for key, label in _METRICS.items()
            if metrics.get(key) is not None
        ]
        facts += [("held out", shown)] if shown else []
        facts += [("alarms", sentence) for sentence in alarm_sentences(target)]
        facts.append(
            ("tested by", "{protocol}: {samples} samples, {scans} scans".format(**metrics))
        )
    return facts
