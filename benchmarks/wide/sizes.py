"""The sizes that are tried, and the table row that sums a feature up over them."""

import statistics
import sys
from collections import Counter

from benchmarks import common

LENGTHS = (88, 228, 700, 2001, 4096)
# Spectra and points. 100,000 long spectra would take gigabytes in each process.
SIZES = (*((count, points) for count in (1, 1000) for points in LENGTHS), (100_000, 88))


def chosen(rows, words):
    """With words, only the rows whose title holds one of them."""
    return [row for row in rows.items() if not words or any(word in row[0] for word in words)]


def sweep(race_at, peers, tried=SIZES):
    """A batch is not given to a peer that was far behind on fewer spectra of that length."""
    outcomes, contenders = {}, {}
    for count, points in tried:
        outcomes[count, points] = race_at(contenders.get(points, peers), count, points)
        if count > 4:
            contenders[points] = outcomes[count, points].contenders
    return outcomes


def print_header(first):
    common.print_header(first, "Fastest peer", "Median", "Worst", "At", "Best", "edgenir")


def print_summary(title, outcomes):
    """`outcomes` by spectra and points. The time is that of the first. Details go to stderr."""
    ratios = {size: outcome.ratio for size, outcome in outcomes.items()}
    details = (f"{_size(size)} {ratio:.2f}" for size, ratio in ratios.items())
    print(f"{title}: {', '.join(details)}", file=sys.stderr)
    worst, first = min(ratios, key=ratios.get), next(iter(outcomes))
    fastest = Counter(outcome.fastest for outcome in outcomes.values()).most_common(1)[0][0]
    common.print_row(
        title,
        fastest,
        *map(common.times, (statistics.median(ratios.values()), ratios[worst])),
        _size(worst),
        common.times(max(ratios.values())),
        f"{common.duration(outcomes[first].ours)} at {_size(first)}",
    )


def _size(size):
    return "{:,} x {}".format(*size)
