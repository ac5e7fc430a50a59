"""Judges a scan of the check sample against the limits that its first scans set."""

import statistics
from collections.abc import Sequence

from edgenir.inference.decision import Status
from edgenir.inference.result import Result
from edgenir.model import Model
from edgenir.quality import rules
from edgenir.quality.chart import (
    BASELINE_SCANS,
    Point,
    Series,
    charted_values,
    load_series,
    margins,
)
from edgenir.quality.details import CheckDetails, CheckOutcome, Failure, Judgement
from edgenir.quality.history import CheckEvent, CheckHistory
from edgenir.quality.rules import Rule
from edgenir.records import CHECK, Record
from edgenir_devices.spectra import Reason

# As shares of the model's 95 % margin.
_MAX_BASELINE_GAP = 1.5
_MAX_HARMLESS_SHIFT = 0.2  # a 95 % interval still holds 93 % of the time

_TO_OUTVOTE_FIRST = 3  # checks that agree with each other, and not with a lone first one
_UNLIKE_FIRST = "unlike-first-check"
_SUDDEN = (
    "Make sure that it is the check sample, clean the window, take a new white reference and "
    "check again."
)
_BROKEN = {
    Rule.ACTION_LIMIT: f"is beyond its action limit. {_SUDDEN}",
    Rule.TWO_OF_THREE: "is beyond the same warning limit for the second time in three checks. "
    "Let the instrument and the sample reach room temperature, take a new white reference and "
    "check again.",
    Rule.RUN_OF_NINE: "has been on one side of its centre for nine checks running. The lamp, the "
    "white standard or the check sample may have aged: inspect them, and start a new chart if "
    "you replace one.",
}


def judge(
    history: CheckHistory, model: Model, record: Record, result: Result, restart: bool
) -> Judgement:
    """Judge the check that will be stored as `record`. `restart` begins a new chart."""
    series = Series() if restart else load_series(history, model, record.sample, rules.RUN)
    failures = history.open_failures(history.latest(CHECK))
    point = Point(record, charted_values(model, result), result.status)
    limits = series.limits(model)
    if not point.values:
        outcome, reasons, baseline = CheckOutcome.FAIL, result.reasons, series.baseline
    elif limits:
        (outcome, reasons), baseline = _against_limits(model, point, series), series.baseline
    else:
        blocking = [each for each in failures if each.blocks(model.name)]
        outcome, reasons, baseline = _towards_baseline(model, point, series, blocking)

    failed = outcome == CheckOutcome.FAIL
    borrowed_from = series.borrowed_from if failed else None
    if borrowed_from and point.values:
        reasons = [*reasons, _unlike_other_product(borrowed_from, model.name)]
    details = CheckDetails(
        reasons,
        first=not series.recent,
        values=point.values,
        limits={name: each._asdict() for name, each in limits.items()},
        status=result.status,
        baseline_scan=None if failed or limits else len(baseline),
        baseline=[each.record.number for each in baseline],
        previous=series.recent[-1].record.number if series.recent else None,
        borrowed_from=borrowed_from,
    )
    event = CheckEvent(record.number, model.name, record.sample, outcome, details.bad_scan)
    event = event._replace(first=details.first, borrowed=bool(borrowed_from))
    failures = history.failures_after(failures, event)
    details = details._replace(open_failures=failures)
    if not failed and (blocking := [each for each in failures if each.blocks(model.name)]):
        details = _still_blocked(details, blocking[-1])
    return Judgement(outcome, details)


def _against_limits(
    model: Model, point: Point, series: Series
) -> tuple[CheckOutcome, list[Reason]]:
    if _is_new_outlier(point, series.baseline):
        return CheckOutcome.FAIL, _differences(model, point, series.baseline)
    judged = [each for each in series.recent if each.values and CheckDetails.of(each.record).limits]
    failures, warnings = [], []
    for name, (centre, sd) in series.limits(model).items():
        scores = [(each.values[name] - centre) / sd for each in (*judged, point)]
        reading = f"The {name} reads {point.values[name]:.4g} against {centre:.4g}, and"
        rule = rules.broken_rule(scores)
        # The latest check must show the shift too, or a repaired instrument would go on failing.
        shift = sd * min(statistics.fmean(scores[-rules.RUN :]), scores[-1], key=abs)
        if rule == Rule.RUN_OF_NINE and abs(shift) <= _MAX_HARMLESS_SHIFT * margins(model)[name]:
            text = f"{reading} has shifted by {shift:.2g}, too little to affect a result. Watch it."
            warnings.append(Reason("small-shift", text))
        elif rule:
            failures.append(Reason(rule.value, f"{reading} {_BROKEN[rule]}"))
        elif abs(scores[-1]) > rules.WARNING:
            text = f"{reading} is beyond its warning limit. Check again soon."
            warnings.append(Reason("warning-limit", text))
    return CheckOutcome.FAIL if failures else CheckOutcome.PASS, failures + warnings


def _towards_baseline(
    model: Model, point: Point, series: Series, failures: Sequence[Failure]
) -> tuple[CheckOutcome, list[Reason], Sequence[Point]]:
    """Judge a check while the limits are being set, and return the baseline after it."""
    baseline, reasons = list(series.baseline), []
    if differences := _differences(model, point, baseline):
        if len(baseline) > 1 or series.borrowed_from:
            return CheckOutcome.FAIL, differences, baseline
        rivals = _agreeing_run(model, point, series)
        if missing := _TO_OUTVOTE_FIRST - 1 - len(rivals):
            text = (
                "The only earlier check may be the wrong one. If this is the check sample, check "
                f"it again: {missing} more like this one will replace that check."
            )
            return CheckOutcome.FAIL, [*differences, Reason(_UNLIKE_FIRST, text)], baseline
        text = f"The first check, record {baseline[0].record.number}, was set aside as a mistake."
        baseline, reasons = rivals, [Reason("first-check-replaced", text)]
    baseline.append(point)
    note = f"Scan {len(baseline)} of the {BASELINE_SCANS} that set the limits."
    # Agreeing with scans from before a failure is a success, even while limits are being set.
    start = series.baseline[0].record.number if series.baseline else point.record.number
    recovered = failures and all(each.record > start for each in failures)
    outcome = CheckOutcome.PASS if recovered else CheckOutcome.BASELINE
    return outcome, [*reasons, Reason("baseline", note)], baseline


def _agreeing_run(model: Model, point: Point, series: Series) -> list[Point]:
    """Return the failed checks just before this one that agree with it."""
    run: list[Point] = []
    for earlier in reversed(series.recent[1 - _TO_OUTVOTE_FIRST :]):
        disputed = any(reason.code == _UNLIKE_FIRST for reason in earlier.record.reasons)
        if not (disputed and earlier.values) or _differences(model, point, [earlier]):
            break
        run.insert(0, earlier)
    return run


def _differences(model: Model, point: Point, baseline: Sequence[Point]) -> list[Reason]:
    """Say how a scan is grossly unlike the baseline, whose limits it would make too wide."""
    if not baseline:
        return []
    if _is_new_outlier(point, baseline):
        return [Reason("unlike-baseline", f"The spectrum is unlike the first ones. {_SUDDEN}")]
    found = []
    for name, margin in margins(model).items():
        value, centre = point.values[name], statistics.fmean(each.values[name] for each in baseline)
        if margin and abs(value - centre) > _MAX_BASELINE_GAP * margin:
            text = f"The {name} reads {value:.4g}, far from the earlier {centre:.4g}. {_SUDDEN}"
            found.append(Reason("unlike-baseline", text))
    return found


def _is_new_outlier(point: Point, baseline: Sequence[Point]) -> bool:
    return point.status != Status.OK and {each.status for each in baseline} == {Status.OK}


def _unlike_other_product(other: str, product: str) -> Reason:
    text = (
        f"It was held to the chart of {other}. If {product} has a check sample of its own, start "
        f"a new chart for it, then pass a check of {other}."
    )
    return Reason("unlike-other-product", text)


def _still_blocked(details: CheckDetails, failure: Failure) -> CheckDetails:
    """Add what it will take to clear a failure that this success has left standing."""
    text = f"Verdicts are still withheld, because of the failed check in record {failure.record}. "
    needed = None
    if failure.product is None:
        text += "A pass on any chart that has limits clears it."
    elif details.baseline_scan:
        needed = BASELINE_SCANS + 1 - details.baseline_scan
        text += f"On this chart that takes {needed} more: the last of them must pass."
    else:
        text += f"Check the sample {failure.sample!r} to clear it."
    reasons = [*details.reasons, Reason("still-blocked", text)]
    return details._replace(reasons=reasons, checks_needed=needed)
