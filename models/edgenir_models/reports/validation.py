"""The report of `edgenir validate`."""

from collections.abc import Iterator, Sequence

from edgenir.formatting.card import metrics_blocks
from edgenir.formatting.report import Block, Facts, Page, Section, Table
from edgenir_models.evaluation.validation import Score, Validation
from edgenir_models.reports.predictions import prediction_blocks

_OUTCOMES = {True: "passed", False: "FAILED", None: "not tested"}


def page(found: Validation, files: Sequence[str] = ()) -> Page:
    sections = [
        Section(
            score.target.name,
            [*score_blocks("", score), *prediction_blocks(score.target, score.held_out, 0)],
        )
        for score in found.scores
    ]
    summary = f"Tested on new scans{' from ' if files else ''}{', '.join(files[:5])}."
    alarms = [] if found.passed else ["Not every test passed."]
    return Page("Validation report", found.model.name, summary, sections, alarms)


def blocks(found: Validation) -> Iterator[Block]:
    """Lay out what the command prints."""
    for score in found.scores:
        yield from score_blocks(f"{found.model.name}: {score.target.name}", score)
    if found.untested:
        yield Facts([("not tested", found.untested)])


def score_blocks(title: str, score: Score) -> Iterator[Block]:
    target, _, metrics, tests = score
    facts = [("accepted", "{scans} scans of {samples} samples".format(**metrics))]
    if metrics["refused"]:
        rmse = metrics["with_refused"].get("rmse")
        including = f"; with them the RMSE would be {rmse:.3g}" if rmse else ""
        facts.append(("refused", f"{metrics['refused']} scans{including}"))
    if (coverage := metrics.get("coverage")) is not None:
        facts.append(("95 % interval", f"held for {100 * coverage:.0f} % of scans"))
    yield Facts(facts, title)
    yield from metrics_blocks("", metrics, target.classes)
    yield Table(
        ["test", "found", "allowed from", "to", "outcome"],
        [[test.name, test.value, test.low, test.high, _OUTCOMES[test.passed]] for test in tests],
        marked=[at for at, test in enumerate(tests) if not test.passed],
    )
    if notes := [(test.name, test.note) for test in tests if test.note]:
        yield Facts(notes, warning=True)
