"""The model card and a target's metrics, laid out for the terminal and for HTML reports."""

from collections import Counter
from collections.abc import Iterator, Sequence

from edgenir.description import alarm_sentences, describe
from edgenir.formatting import wording
from edgenir.formatting.report import Block, Facts, Table
from edgenir.inference.decision import half_width
from edgenir.model import Model
from edgenir.modelfile.facts import Metrics, Provenance, metric
from edgenir.modelfile.manifest import FeatureInput, Target

# Each metric's label and meaning.
METRICS = {
    "r2": ("R²", "The share of the variance that is explained. Under 0.5 is useless."),
    "rmse": ("RMSE", "The typical error."),
    "mae": ("MAE", "The mean size of the error."),
    "mape": ("MAPE, %", "The same, as a share of each reference. It swells near zero."),
    "bias": ("bias (model - reference)", "The mean error."),
    "sep": ("SEP", "The error that remains without the bias."),
    "slope": ("slope", "Of reference on predicted. 1 is ideal."),
    "rpd": ("RPD", "The references' standard deviation over SEP."),
    "rer": ("RER", "The references' range over SEP."),
    "accuracy": ("accuracy", "The share of scans that are called right."),
    "balanced_accuracy": ("balanced accuracy", "The same, with every class counted equally."),
}
_ON_THE_CARD = ("rmse", "r2", "bias", "sep", "rpd", "accuracy", "balanced_accuracy")
_SHOWN_ELSEWHERE = ("date", "author", "version", "data_hash", "parent", "hyperparameters")
_CAPTIONS = {
    "members": "The model is their weighted average.",
    "precisions": "The drift ratio is how far a precision moves the float network's answers, over "
    "what is allowed. Of those at 1 or less, the smallest is used, unless its arithmetic is "
    "slower than float's. Any times are for one spectrum, on the converting machine.",
}


def metric_label(name: str) -> str:
    return METRICS[name][0] if name in METRICS else name


def card_blocks(model: Model) -> Iterator[Block]:
    """Lay out all that `edgenir info` shows."""
    facts, *tables = model_blocks(model)
    yield facts
    yield from (Facts(list(target_facts(target)), target.name) for target in model.targets)
    yield from tables
    if warnings := describe(model)["warnings"]:
        yield Facts([("warning", text) for text in warnings], warning=True)


def model_blocks(model: Model) -> Iterator[Block]:
    """Lay out what a model takes and runs, and how it was made."""
    card, tables = describe(model), []
    facts: list[tuple[str, object]] = [
        ("file", f"{card['bytes'] / 1000:.0f} kB, checksum {model.checksum[:16]}")
    ]
    facts += provenance_facts(model.manifest.origin)
    if isinstance(wanted := model.manifest.input, FeatureInput):
        facts.append(("input", wanted.names))
    else:
        grid = "{points} points, {low:.6g} to {high:.6g} {axis_unit}".format(**card["input"])
        facts += [("input", grid), ("signal", wanted.signal)]
    for chain, count in Counter(" > ".join(head) for head in card["heads"]).items():
        facts.append(("runs", chain if count == 1 else f"{count} x {chain}"))
    facts.append(("instruments", card["instruments"] or "none named"))
    if model.checks.monitor:
        facts.append(
            ("unusual scans", f"widen an interval up to {model.checks.max_widening:.2g} times")
        )
    if model.adjustment:
        facts.append(("adjusted", model.adjustment))
    for name, value in card["origin"].items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            header = ["drift ratio" if key == "strain" else key for key in value[0]]
            rows = [list(row.values()) for row in value]
            marked = [at for at, row in enumerate(value) if row.get("gate") == "chosen"]
            caption = _CAPTIONS.get(name, "")
            tables.append(Table(header, rows, name.replace("_", " "), 1, caption, marked=marked))
        elif name not in _SHOWN_ELSEWHERE and value != {}:
            facts.append((name.replace("_", " "), value))
    yield Facts(facts, model.name)
    yield from tables


def provenance_facts(origin: Provenance) -> Iterator[tuple[str, object]]:
    """Lay out a model's version, date, author, data and parent, as far as its file has them."""
    if "date" in origin:
        yield "version", origin.get("version")
        yield "date", origin["date"]
        yield "author", origin.get("author", "not named (set EDGENIR_AUTHOR)")
    if digest := origin.get("data_hash"):
        yield "data hash", digest[:16]
    if parent := origin.get("parent"):
        yield "parent", f"{parent['name']}, checksum {parent['checksum'][:16]}"


def target_facts(target: Target) -> Iterator[tuple[str, object]]:
    """Lay out a target's range, interval, limits and headline metrics."""
    if target.formula:
        yield "calculated as", target.formula.expression
    if target.classes:
        yield "classes", target.classes
    if target.calibrated:
        yield "range", wording.with_unit("{:.4g} to {:.4g}".format(*target.calibrated), target)
    if (interval := target.interval) and not target.classes:
        text = f"± {wording.amount(interval.margin, target)}, {interval.method}"
        if interval.level_slope and target.calibrated:
            ends = (
                wording.number(half_width(interval, end, 1), target) for end in target.calibrated
            )
            text += "; from ± {} to ± {} over the range".format(*ends)
        yield "95 % interval", text
    if screened := dict.fromkeys(target.classes[label] for label, _ in target.class_screens):
        yield "screened classes", list(screened)
    if detection := target.detection:
        decision_limit = wording.amount(detection.decision_limit, target)
        yield "decision limit", f"{decision_limit}, from {detection.blanks} blanks"
        yield "detection limit", wording.amount(detection.detection_limit, target)
    yield "limit", target.limit.text if target.limit else "none"
    if metrics := target.metrics:
        values = {
            metric_label(name).partition(" (")[0]: metric(metrics, name) for name in _ON_THE_CARD
        }
        if known := [f"{name} {value:.3g}" for name, value in values.items() if value is not None]:
            yield "held out", known
        yield from (("alarms", sentence) for sentence in alarm_sentences(target))
        yield "tested by", "{protocol}: {samples} samples, {scans} scans".format(**metrics)


def metrics_blocks(
    title: str, metrics: Metrics, classes: Sequence[str], fold_means: bool = True
) -> Iterator[Block]:
    """Lay out the metrics with their spread over the folds, and any confusion matrix."""
    names = [name for name in METRICS if metric(metrics, name) is not None]
    if not names:
        return
    rows = []
    for name in names:
        label = metric_label(name) + (f" ({metrics['rpd_class']})" if name == "rpd" else "")
        spread = metrics.get("over_folds", {}).get(name)
        over_folds = [spread["mean"], spread["low"], spread["high"]] if spread else [None] * 3
        rows.append([label, metric(metrics, name), *over_folds[0 if fold_means else 1 :]])
    means = [f"mean of {metrics['folds']} folds"] if fold_means else []
    yield Table(
        ["", "all scans", *means, "95 % from", "to"],
        rows,
        title,
        caption="The interval is Student's, for the mean of the folds or of parts of a single test "
        "set, widened if need be to reach the figure for all scans. Folds share training samples, "
        "so it is somewhat too narrow."
        if fold_means
        else "The interval is Student's, over equal parts of the samples.",
        remarks=[METRICS[name][1] for name in names],
    )
    if classes:
        columns = metrics["confusion"], metrics["precision"], metrics["recall"], metrics["f1"]
        yield Table(
            ["true \\ called", *classes, "precision", "recall", "F1"],
            [
                [name, *counts, *rates]
                for name, counts, *rates in zip(classes, *columns, strict=True)
            ],
            caption="The confusion matrix, in held-out scans.",
            diagonal=True,
        )
