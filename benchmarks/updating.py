"""Replays later samples in order, with one in ten sent to the laboratory and used at once."""

import argparse
import logging
from contextlib import suppress

from benchmarks import common  # isort: skip

import numpy as np

from benchmarks.field_cases import field_cases, table
from edgenir.inference.batch import half_widths
from edgenir_devices.errors import InputError
from edgenir_models import train, update

EVERY = 10
HEADER = (
    *("Later samples", "Values", "Frozen", "Usual practice", "Updated", "Ratio", "Covered"),
    *("Width", "Refused", "After ten values"),
)


def with_instruments(case):
    """A station knows which instrument it has, so the names are put back."""
    names = table(case.name).instruments
    if not names:
        return case.test
    by_scan = dict(zip(map(bytes, table(case.name).values), names, strict=True))
    return case.test.replace(instruments=[by_scan[bytes(row)] for row in case.test.values])


def replay(model, pls, scans, references, first):
    """Yield a row for each scan that the laboratory did not get, after its first value."""
    names = np.array(scans.columns["sample_id"])
    instruments = np.array(scans.instruments or [""] * len(scans))
    samples = np.cumsum(np.append(False, names[1:] != names[:-1]))
    frozen, usual = (each.predict(scans).raw[:, 0] - references for each in (model, pls))
    sent = []
    for count, sample in enumerate(range(first, samples[-1], EVERY), 1):
        rows = np.flatnonzero(samples == sample)
        sent.append((instruments[rows[0]], usual[rows].mean()))
        with suppress(InputError):  # a first value that is not believed alone awaits the second
            model = update(model, scans[(samples <= sample) & (samples % EVERY == first)])
        later = np.flatnonzero((samples > sample) & (samples < sample + EVERY))
        results = model.predict(scans[later])
        (updated,) = model.targets
        errors = results.raw[:, 0] - references[later]
        widths = half_widths(updated, results.raw[:, 0], results.widening)
        for row, error, accepted, width in zip(
            later, errors, results.trusted(updated), widths, strict=True
        ):
            own = [each for name, each in sent if name == instruments[row]]
            bias = np.mean((own or [each for _, each in sent])[-10:])
            yield count, frozen[row], usual[row] - bias, error, accepted, width


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="pls", help="of the model that is updated")
    method = parser.parse_args().method
    logging.disable(logging.WARNING)
    common.print_header(*HEADER)
    ratios = []
    for case in field_cases():
        pls = train(case.train, case.target, method="pls")
        model = pls if method == "pls" else train(case.train, case.target, method=method)
        scans = with_instruments(case)
        # A short stream is replayed from three starts, since its luck counts for so much.
        starts = (0,) if len(set(scans.columns["sample_id"])) > 200 else (0, 3, 6)
        rows = [row for at in starts for row in replay(model, pls, scans, case.references, at)]
        count, *errors, accepted, widths = np.transpose(rows)
        misses, widths = np.abs(errors[-1][accepted > 0]), widths[accepted > 0]
        frozen, usual, updated = np.sqrt(np.mean(np.square(errors), axis=1))
        ratios.append(updated / usual)
        late = accepted[count >= 10]
        common.print_row(
            f"{case.name}, {case.target}",
            f"{count.max():.0f}",
            *(f"{each:.3g}" for each in (frozen, usual, updated)),
            f"{ratios[-1]:.2f}",
            f"{np.mean(misses <= widths):.0%}",
            f"{np.median(widths) / np.quantile(misses, 0.95):.2f}",
            f"{1 - accepted.mean():.0%}",
            f"{1 - late.mean():.0%}" if len(late) else "",
        )
    print(f"\nGeometric mean of the ratios: {np.exp(np.mean(np.log(ratios))):.2f}")


if __name__ == "__main__":
    main()
