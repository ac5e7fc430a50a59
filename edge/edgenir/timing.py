"""Timing that is fair on a busy machine."""

from collections.abc import Callable, Sequence
from time import perf_counter

_ROUNDS = 10


def interleaved_seconds(
    calls: Sequence[Callable[[], object]], seconds_each: float = 0.1
) -> list[list[float]]:
    """The time of every call made. The calls take turns, so a slow spell falls on all alike."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(_ROUNDS):
        for call, record in zip(calls, times, strict=True):
            call()  # warms the caches that the others have just used
            end = finished = perf_counter()
            end += seconds_each / _ROUNDS
            while finished < end:
                started = perf_counter()
                call()
                finished = perf_counter()
                record.append(finished - started)
    return times
