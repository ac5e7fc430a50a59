"""Finds samples that were scanned again: on a later day, as check samples are, or elsewhere.

Counted apart, a sample's scans would predict each other's errors. The correction would learn those
few samples by heart, and give their small error as the interval. So only an instrument's latest
scans count, and the correction is told which instruments share a sample.
"""

from collections import Counter
from zlib import crc32

import numpy as np
from scipy.spatial.distance import cdist

from edgenir.modelfile.manifest import History
from edgenir.operators import Snv
from edgenir_converters.building.repeats import GAP
from edgenir_converters.building.samples import Indices, sample_means

NO_CODE = -1
_STORED_CODES = 256  # so few that a guessed name cannot be confirmed


def name_code(name: str) -> int:
    """Return a hash of a sample's name. It lies above every stored code."""
    return _STORED_CODES + crc32(name.strip().casefold().encode(errors="replace"))


def without_names(history: History) -> History:
    """Return the history with one byte of a hash in place of each name.

    The file goes to every station, and a sample's name may tell of a supplier or a customer.
    """
    codes = (code if code == NO_CODE else code % _STORED_CODES for code in history.name_codes)
    return history._replace(names=("",) * len(history.names), name_codes=tuple(codes))


def latest_by_name(history: History) -> Indices:
    """Return the samples whose name, instrument and values no later one has."""
    keys, kept = _keys(history), []
    later: set[tuple[str, bytes, int]] = set()
    for at, code in reversed(list(enumerate(history.name_codes))):
        if (*keys[at], code) not in later:
            kept.append(at)
        if code >= _STORED_CODES:
            later |= {(*keys[at], code), (*keys[at], code % _STORED_CODES)}
    return np.array(kept[::-1])


def latest_by_spectrum(history: History) -> Indices:
    """Return the samples that no later one matches in instrument, values and, closely, spectrum."""
    keys, kept = _keys(history), np.ones(len(history.names), bool)
    means = sample_means(Snv()(history.scans.astype(float)), history.samples)
    for instrument in set(history.instruments):
        own = np.flatnonzero(np.array(history.instruments) == instrument)
        if len(own) < 3:  # no third sample shows what is near
            continue
        distances = cdist(means[own], means[own])
        np.fill_diagonal(distances, np.inf)
        for at, apart in zip(own, distances, strict=True):
            nearest, second = np.argsort(apart)[:2]
            if keys[at] == keys[own[nearest]] and apart[nearest] < GAP * apart[second]:
                kept[min(at, own[nearest])] = False
    return np.flatnonzero(kept)


def across_instruments(history: History) -> Indices:
    """Number the physical samples. One that several instruments scanned has one number."""
    seen: Counter[tuple[str, bytes, int]] = Counter()
    numbers: dict[tuple[bytes, int, int], int] = {}
    found = []
    for (instrument, values), code in zip(_keys(history), history.name_codes, strict=True):
        # Two samples of one instrument are distinct by now, even if their short codes agree.
        seen[key := (instrument, values, code % _STORED_CODES)] += 1
        found.append(numbers.setdefault((*key[1:], seen[key]), len(numbers)))
    return np.array(found)


def _keys(history: History) -> list[tuple[str, bytes]]:
    values = (np.nan_to_num(row, nan=np.inf).tobytes() for row in history.references)
    return list(zip(history.instruments, values, strict=True))
