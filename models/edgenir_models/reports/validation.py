"""The report of `edgenir validate`."""

from collections.abc import Iterator, Sequence

from edgenir.formatting.card import metric_label, metrics_blocks, provenance_facts
from edgenir.formatting.report import Block, Facts, Page, Section, Table
from edgenir_models.evaluation.agreement import MAX_BIAS, MAX_SEP_RATIO
from edgenir_models.evaluation.validation import Score, Validation
from edgenir_models.reports.predictions import prediction_blocks

_OUTCOMES = {True: "passed", False: "FAILED", None: "not tested"}
_RULE = (
    "A test fails only if the error is both beyond chance and large enough to matter: a bias, or "
    f"the error of a slope, over {MAX_BIAS} times the model's own RMSE, or an SEP over "
    f"{MAX_SEP_RATIO} times its own."
)


def page(found: Validation, files: Sequence[str] = ()) -> Page:
    sections = [
        Section(
            score.target.name,
            [*score_blocks("", score), *prediction_blocks(score.target, score.held_out, 0)],
        )
        for score in found.scores
    ]
    sections.append(Section("What was tested", list(_identities(found, files))))
    summary = f"Tested on new scans{' from ' if files else ''}{', '.join(files[:5])}."
    alarms = [
        f"{opening} for {score.target.name}: {', '.join(names)}."
        for score in found.scores
        for opening, passed in (("Failed", False), ("Not tested", None))
        if (names := [test.name for test in score.tests if test.passed is passed])
    ]
    return Page(
        "Validation report",
        found.model.name,
        f"{summary} {'Every' if found.passed else 'Not every'} test passed.",
        sections,
        alarms,
        found.notices,
    )


def blocks(found: Validation) -> Iterator[Block]:
    """Lay out what the command prints."""
    for score in found.scores:
        yield from score_blocks(f"{found.model.name}: {score.target.name}", score)
    if found.untested:
        yield Facts([("not tested", found.untested)])


def score_blocks(title: str, score: Score) -> Iterator[Block]:
    target, _, metrics, tests, breakdown = score
    facts = [("accepted", "{scans} scans of {samples} samples".format(**metrics))]
    if metrics["refused"]:
        rmse = metrics["with_refused"].get("rmse")
        including = f"; with them the RMSE would be {rmse:.3g}" if rmse else ""
        facts.append(("refused", f"{metrics['refused']} scans{including}"))
    if (coverage := metrics.get("coverage")) is not None:
        facts.append(("95 % interval", f"held for {100 * coverage:.0f} % of scans"))
    yield Facts(facts, title)
    yield Table(
        ["test", "found", "allowed from", "to", "outcome"],
        [[test.name, test.value, test.low, test.high, _OUTCOMES[test.passed]] for test in tests],
        caption="" if target.classes else _RULE,
        marked=[at for at, test in enumerate(tests) if not test.passed],
    )
    if notes := [(test.name, test.note) for test in tests if test.note]:
        yield Facts(notes, warning=True)
    yield from metrics_blocks("", metrics, target.classes, fold_means=False)
    names = ("accuracy",) if target.classes else ("bias", "rmse", "sep")
    for kind, parts in breakdown.items():
        rows = [
            [
                f"{part.name} (biased)" if part.biased else part.name,
                part.metrics["samples"],
                part.metrics["refused"],
                *map(part.metrics.get, names),
                None if (held := part.metrics.get("coverage")) is None else f"{100 * held:.0f} %",
            ]
            for part in parts
        ]
        labels = (metric_label(name).partition(" (")[0] for name in names)
        yield Table(
            [kind, "samples", "scans refused", *labels, "interval held"],
            rows,
            f"By {kind}",
            marked=[at for at, part in enumerate(parts) if part.biased],
        )
    if target.interval and not target.classes:
        yield "Each scan is held to its own interval, which may be wider than the band below."


def _identities(found: Validation, files: Sequence[str]) -> Iterator[Block]:
    model = found.model
    facts = [("checksum", model.checksum), *provenance_facts(model.manifest.origin)]
    if model.adjustment:
        facts.append(("adjusted", model.adjustment))
    if found.untested:
        facts.append(("not tested", found.untested))
    yield Facts(facts, f"The model {model.name}")
    data = [("files", files), ("instruments", found.instruments), ("data hash", found.data_hash)]
    yield Facts([(name, value) for name, value in data if value], "The new scans")
