"""How often `validate` fails a model, and how often a station raises its two alarms."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import stats

from benchmarks.common import print_header, print_row
from benchmarks.field_cases import Case, field_cases, ordinary_cases
from edgenir.quality import performance
from edgenir.records import Records
from edgenir.station import Label, Station
from edgenir_models import train
from edgenir_models.evaluation import agreement

ROUNDS = 2000
MAX_REPLAYED = 150
CALIBRATION_SAMPLES = 60


def validation_fails(
    samples: int, bias: float = 0, scale: float = 1, freedom: float = 1e6, rounds: int = ROUNDS
) -> float:
    """Simulate a calibration and a validation, with Student's errors and 3 % of scans refused."""
    random, failed = np.random.default_rng(0), 0
    for _ in range(rounds):
        own, errors = (random.standard_t(freedom, n) for n in (CALIBRATION_SAMPLES, samples))
        figures = {"rmse": np.sqrt(np.mean(own**2)), "sep": own.std(ddof=1), "samples": len(own)}
        predicted, groups = random.normal(0, 5, samples), np.arange(samples)
        # A sound model still has the bias and slope that chance gave its calibration.
        errors = scale * errors + bias - own.mean() * (1 + predicted / 5 * random.choice([-1, 1]))
        tests = agreement.number_tests(predicted - errors, predicted, groups, figures)
        tests.append(agreement.refusal_test(1.0 * (random.random(samples) < 0.03), groups))
        failed += not all(test.passed for test in tests)
    return failed / rounds


def validation() -> None:
    counts = (20, 50, 200)
    print_header("Share that fails, simulated", *(f"{count} samples" for count in counts))
    for name, fault in {
        "sound": {},
        "sound, with heavy-tailed errors (t, 5 degrees)": {"freedom": 5},
        "a bias of 1 SEP": {"bias": 1},
        "twice the SEP": {"scale": 2},
    }.items():
        print_row(name, *(f"{validation_fails(count, **fault):.1%}" for count in counts))


def _alarms(rate: float, looks: int, rules: tuple[tuple[int, int], ...]) -> np.ndarray:
    """Return whether the alarm stands after each new sample, for each simulated station."""
    events = np.random.default_rng(0).random((10 * ROUNDS, looks)) < rate
    total = events.cumsum(axis=1, dtype=np.int16)
    earlier = (np.pad(total, ((0, 0), (n, 0)))[:, :looks] for _, n in rules)
    return np.any([total - each >= k for each, (k, _) in zip(earlier, rules, strict=True)], axis=0)


def laboratory() -> None:
    print_header(
        "The interval truly holds, simulated",
        *("At one look", "Ever, in 100 values", "Ever, in 500", "Median values until it"),
    )
    for name, held in {
        "95 %": 0.95,
        "90 %": 0.9,
        "83 %: a bias of 1 SEP": np.diff(stats.norm.cdf([-1.96, 1.96], 1))[0],
        "48 %: a bias of 2 SEP": np.diff(stats.norm.cdf([-1.96, 1.96], 2))[0],
        "never": 0,
    }.items():
        alarms = _alarms(1 - held, 500, performance.MAX_MISSES)
        ever = np.maximum.accumulate(alarms, axis=1).mean(axis=0)
        median = 1 + np.argmax(ever >= 0.5) if ever[-1] >= 0.5 else "over 500"
        print_row(
            name, f"{alarms[:, 50:].mean():.2%}", f"{ever[99]:.1%}", f"{ever[-1]:.1%}", median
        )


def _drift(history: list) -> performance.Drift:
    return performance.drift(filter(None, map(performance.drift_point, history)))


def drift() -> None:
    print_header("Share of unusual samples, simulated", "Ever, in 30 samples", "Ever, in 1000")
    for rate in (0.05, 0.1, 0.2, 0.7):
        alarms = _alarms(rate, 1000, ((performance.MOVED, performance.DRIFT_SAMPLES),))
        print_row(f"{rate:.0%}", *(f"{alarms[:, :n].any(axis=1).mean():.2%}" for n in (30, 1000)))


def _replay(case: Case) -> list[object]:
    """Scan each test sample once, in order, and attach its laboratory value at once."""
    model = train(case.train, case.target, method="pls")
    first = np.sort(np.unique(case.test.columns["sample_id"], return_index=True)[1])[:MAX_REPLAYED]
    history, since, unusual, held = [], {}, [], []
    with TemporaryDirectory() as folder, Records(Path(folder) / "records.sqlite") as records:
        for count, row in enumerate(first.tolist(), 1):
            record = Station(records).evaluate(model, [case.test[row]], Label(str(row))).record
            reference = case.references[row]
            history.insert(0, record._replace(laboratory={case.target: str(reference)}))
            unusual.append(_drift(history[:1]).unusual)
            if found := performance.compare(record.predictions[case.target], reference):
                held.append(not found.missed)
            if any(each.alarm for each in performance.agreements(history)):
                since.setdefault("laboratory", count)
            if _drift(history).moved:
                since.setdefault("drift", count)
    return [
        len(first),
        f"{np.mean(held):.0%}" if held else "all refused",
        since.get("laboratory", "never"),
        f"{np.mean(unusual):.0%}",
        since.get("drift", "never"),
    ]


def replay() -> None:
    print_header(
        *("Public set, with `pls`", "Samples", "Interval held", "Laboratory alarm after"),
        *("Unusual", "Moved after"),
    )
    for kind, cases in (("held out at random", ordinary_cases()), ("changed", field_cases())):
        for case in cases:
            print_row(f"{case.name}, {case.target}, {kind}", *_replay(case))


if __name__ == "__main__":
    {each.__name__: each for each in (validation, laboratory, drift, replay)}[sys.argv[1]]()
