"""A sealed sample, scanned day after day and held to the limits that its first scans set."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

from edgenir.inference.result import Result
from edgenir.model import Model
from edgenir.quality import rules
from edgenir.quality.qc_status import BASELINE, FAIL, PASS, Judgement
from edgenir.records import Record
from edgenir_devices.spectra import Reason

BASELINE_SCANS = 10

# In margins of the model's 95 % interval. Scans taken back to back can agree so closely that
# drift of no consequence would stop all work; this least spread adds 2 % to the model's error.
_LEAST_SD = 0.1
_MOST_BASELINE_GAP = 1.5
_DISTANCE_MARGIN = 0.5  # stands in for the margin where distances are charted
_ADVICE = "Clean the window, take a new white reference and check again."
_BROKEN = {
    "action-limit": "is beyond its action limit",
    "two-of-three": "is beyond the same warning limit for the second time in three checks",
    "run-of-nine": "has been on one side of its centre for nine checks running",
}


def judge(model: Model, result: Result, earlier: Sequence[Record], began_failed: bool) -> Judgement:
    """`earlier` is the series so far. With none, this check starts a new one.

    `began_failed` says that a failure stood when the series began.
    """
    values, margins = _charted(model, result)
    past = [record.details["check"] for record in earlier]
    accepted = [record.details["check"] for record in earlier if record.outcome != FAIL]
    baseline = accepted[:BASELINE_SCANS]
    limits = _limits(baseline, margins) if len(baseline) == BASELINE_SCANS else {}
    facts = {"first": not earlier, "status": result.status, "values": values, "limits": limits}

    if not values:
        return Judgement(FAIL, result.reasons, facts)
    if result.status != "ok" and {check["status"] for check in baseline} == {"ok"}:
        text = f"The spectrum is unlike the first ones. Make sure of the sample. {_ADVICE}"
        return Judgement(FAIL, [Reason("unlike-baseline", text)], facts)
    if limits:
        return _against_limits(values, limits, past, facts)
    if strays := _strays(values, baseline, margins):
        return Judgement(FAIL, strays, facts)
    count = len(baseline) + 1
    note = Reason("baseline", f"Scan {count} of the {BASELINE_SCANS} that set the limits.")
    # Agreeing with scans from before a failure is a success, even while limits are being set.
    recovered = baseline and earlier[-1].outcome == FAIL and not began_failed
    return Judgement(PASS if recovered else BASELINE, [note], {**facts, "baseline_scan": count})


def chart(series: Sequence[Record], most_points: int = 40) -> list[dict[str, Any]]:
    """For each charted quantity, its centre and standard deviation, if set, and its last points."""
    shown = series[-most_points:]
    names = dict.fromkeys(name for record in shown for name in record.details["check"]["values"])
    return [
        {
            "name": name,
            "limits": shown[-1].details["check"]["limits"].get(name),
            "points": [
                {
                    "record": record.number,
                    "time": record.time,
                    "outcome": record.outcome,
                    "value": record.details["check"]["values"].get(name),
                }
                for record in shown
            ],
        }
        for name in names
    ]


def _charted(model: Model, result: Result) -> tuple[dict[str, float], dict[str, float]]:
    """Unchecked outputs, since a stable standard need not be like the product."""
    numbers = [target for target in model.targets if not target.classes and not target.screen]
    values: dict[str, Any]
    if numbers:
        values = {target.name: result.predictions[target.name].raw for target in numbers}
        margins = {each.name: each.interval.margin if each.interval else 0 for each in numbers}
    else:
        values = {name: ratio and math.sqrt(abs(ratio)) for name, ratio in result.checks.items()}
        margins = dict.fromkeys(values, _DISTANCE_MARGIN)
    return ({} if None in values.values() else values), margins


def _limits(baseline: list[Any], margins: dict[str, float]) -> dict[str, dict[str, float]]:
    limits = {}
    for name, margin in margins.items():
        values = [check["values"][name] for check in baseline]
        centre = statistics.fmean(values)
        spread = max(statistics.stdev(values), _LEAST_SD * margin, 1e-6 * abs(centre), 1e-12)
        limits[name] = {"centre": centre, "sd": spread}
    return limits


def _strays(
    values: dict[str, float], baseline: list[Any], margins: dict[str, float]
) -> list[Reason]:
    """A wrong sample among the first scans would make the limits too wide to catch anything."""
    found = []
    for name, value in values.items() if baseline else ():
        centre = statistics.fmean(check["values"][name] for check in baseline)
        if margins[name] and abs(value - centre) > _MOST_BASELINE_GAP * margins[name]:
            text = (
                f"The {name} reads {value:.4g}, far from the {centre:.4g} of the earlier scans. "
                f"Make sure that it is the check sample. {_ADVICE}"
            )
            found.append(Reason("unlike-baseline", text))
    return found


def _against_limits(
    values: dict[str, float], limits: dict[str, Any], past: list[Any], facts: dict[str, Any]
) -> Judgement:
    judged = [check["values"] for check in past if check["limits"] and check["values"]]
    failures, warnings = [], []
    for name, value in values.items():
        centre, spread = limits[name]["centre"], limits[name]["sd"]
        scores = [(each[name] - centre) / spread for each in (*judged[-rules.RUN :], values)]
        reading = f"The {name} reads {value:.4g} against {centre:.4g}, and"
        if rule := rules.broken_rule(scores):
            failures.append(Reason(rule, f"{reading} {_BROKEN[rule]}. {_ADVICE}"))
        elif abs(scores[-1]) > rules.WARNING:
            text = f"{reading} is beyond its warning limit. Check again soon."
            warnings.append(Reason("warning-limit", text))
    return Judgement(FAIL if failures else PASS, failures + warnings, facts)
