"""Whether intervals and verdicts stay true on later samples, other instruments and faults."""

import argparse
import logging
from collections import defaultdict

from benchmarks import common  # isort: skip

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from benchmarks.field_cases import faults, field_cases, ordinary_cases, table
from edgenir import Model
from edgenir_converters.building.intervals import regression_interval
from edgenir_models import Calibrator

FOREIGN = (
    *("tecator", "corn", "coffee-cup-ftnir", "mango-ftnir", "milk-weeks", "grain-micronir"),
    *("wheat-idrc2016", "sugarcane-micronir", "milk-coconut-powder", "olive-oil-screening"),
    *("mixtures-temperature", "oregano-authenticity", "cassava-portable"),
)
PRODUCTS = {
    "grain-flamenir": "grain-micronir",
    "sugarcane-nirscan-nano": "sugarcane-micronir",
    # Wheat, and a grain that is probably wheat.
    "wheat-idrc2016": "grain-micronir",
}


def fixed_width(model):
    """The same model with one width for every scan, which T² and Q alone guard."""
    checks = model.checks._replace(monitor=None)
    return Model.of(model.manifest._replace(checks=checks))


def answers(model, spectra, references):
    """The errors, half-widths and values of the scans that get a value, and which those are."""
    (target,) = model.targets
    results = model.predict(spectra)
    ok = results.trusted(target)
    columns = results.columns()
    values = results.raw[ok, 0]
    return np.abs(values - references[ok]), columns[f"{target.name}_high"][ok] - values, values, ok


def percent(share):
    return f"{100 * share:.1f} %"


def later_samples(fit):
    header = (
        "Trained, then asked later",
        "Scans",
        "Missed",
        "Refused",
        "Width",
        "Missed at one width",
    )
    common.print_header(*header)
    shares = {}
    for case in field_cases():
        model = fit(case)
        errors, widths, _, ok = answers(model, case.test, case.references)
        before, fixed, *_ = answers(fixed_width(model), case.test, case.references)
        width = f"{np.median(widths) / model.targets[0].interval.margin:.1f}x" if ok.any() else "-"
        common.print_row(
            f"{case.name}, {case.target}",
            len(ok),
            percent(np.sum(errors > widths) / len(ok)),
            percent(1 - ok.mean()),
            width,
            percent(np.sum(before > fixed) / len(ok)),
        )
        counts = np.sum(before > fixed), np.sum(errors > widths), np.sum(~ok)
        shares[f"{case.name}, {case.target.replace('_', ' ')}"] = 100 * np.array(counts) / len(ok)
    return shares


def draw(shares):
    """The README's picture."""
    fixed, own, refused = np.array(list(shares.values())).T
    rows = np.arange(len(shares))
    with matplotlib.rc_context({"svg.hashsalt": "field", "svg.fonttype": "none", "font.size": 9}):
        figure = Figure((7, 3.5), layout="constrained")
        missed, withheld = figure.subplots(1, 2, sharey=True, width_ratios=[2.4, 1])
        for offset, values, colour, name in [
            (-0.2, fixed, "#d1600a", "one width, with T² and Q"),
            (0.2, own, "#14608f", "edgenir"),
        ]:
            bars = missed.barh(rows + offset, values, 0.38, color=colour, label=name)
            missed.bar_label(bars, fmt="%.0f", padding=2, size=8)
        withheld.bar_label(
            withheld.barh(rows, refused, 0.5, color="#8a96a1"), fmt="%.0f", padding=2, size=8
        )
        missed.set_yticks(rows, list(shares))
        missed.invert_yaxis()
        missed.legend(frameon=False, loc="lower right")
        missed.set_xlabel("Later scans whose 95 % interval misses, %")
        withheld.set(xlabel="Refused by edgenir, %", xlim=(0, 118))
        for axes in (missed, withheld):
            axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(
            common.ROOT / "docs/images/field.svg", metadata={"Date": None, "Creator": None}
        )


def fault_counts(model, spectra, references, limit):
    """Scans, values, values over two half-widths off, and false passes of either side's limit."""
    errors, widths, values, ok = answers(model, spectra, references)
    true = references[ok]
    false = ((values + widths <= limit) & (true > limit)) | (
        (values - widths >= limit) & (true < limit)
    )
    return np.array([len(ok), ok.sum(), np.sum(errors > 2 * widths), false.sum()])


def ordinary_and_faulty(fit, folds):
    clean, by_kind, foreign = defaultdict(list), defaultdict(int), np.zeros(2, int)
    for case in ordinary_cases(folds):
        model, limit = fit(case), np.median(case.references)
        errors, widths, _, ok = answers(model, case.test, case.references)
        clean[f"{case.name}, {case.target}"].append(
            [len(ok), ok.sum(), np.sum(errors <= widths), widths.sum(), ok.sum() * model.one_width]
        )
        for kind, spectra in faults(case.test):
            both = model, fixed_width(model)
            by_kind[kind] += np.array(
                [fault_counts(m, spectra, case.references, limit) for m in both]
            )
        own = PRODUCTS.get(case.name, case.name)
        for name in (name for name in FOREIGN if PRODUCTS.get(name, name) != own):
            statuses = model.predict(table(name).replace(instruments=None)).statuses
            foreign += len(statuses), np.sum(statuses == "ok")

    common.print_header("Ordinary held-out scans", "Scans", "Covered", "Refused", "Width")
    totals = {name: np.sum(rows, axis=0) for name, rows in clean.items()}
    ratios = {name: each[3] / each[4] for name, each in totals.items()}
    totals["All"], ratios["All"] = sum(totals.values()), np.mean(list(ratios.values()))
    for name, (scans, accepted, covered, *_) in totals.items():
        shares = covered / accepted, 1 - accepted / scans
        common.print_row(name, int(scans), *map(percent, shares), f"{ratios[name]:.2f}x")

    print()
    header = "Simulated fault", "Scans", "Refused", "Over 2 half-widths off", "at one width"
    common.print_header(*header, "False passes", "at one width")
    for kind, (now, fixed) in {**by_kind, "All": sum(by_kind.values())}.items():
        off = (f"{100 * each[2] / max(each[1], 1):.2f} %" for each in (now, fixed))
        common.print_row(kind, now[0], percent(1 - now[1] / now[0]), *off, now[3], fixed[3])
    print(f"\nScans of other products that were accepted: {foreign[1]} of {foreign[0]:,}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="pls")
    parser.add_argument("--candidates", type=int)
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--folds", type=int, default=4)
    options = vars(parser.parse_args())
    folds = options.pop("folds")
    logging.disable(logging.WARNING)

    def fit(case):
        calibration = Calibrator(**options).fit(case.train, case.target).calibration_
        held_out, model = calibration.held_out, calibration.model
        errors = held_out.outputs[:, 0] - held_out.data.references[:, 0]
        model.one_width = regression_interval(errors, held_out.data.groups).margin
        return model

    shares = later_samples(fit)
    if options["method"] == "pls":
        draw(shares)
    print()
    ordinary_and_faulty(fit, folds)


if __name__ == "__main__":
    main()
