"""Runs in a contestant's environment, and makes and times calls when the race asks.

A contestant is a module with a function for each task. Given a job, the function returns a call
for each of its ways of doing it, by name. Whatever it does before that is not timed.
"""

import os
import pickle
import sys
import time
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np

_COMPARED_NUMBERS = 5000


class Worker:
    def __init__(self, contestant):
        self._module = import_module(f"benchmarks.peers.{contestant}")
        self._calls = {}

    def prepare(self, task, path):
        """Each way's answer, thinned to evenly spaced rows."""
        self._calls = {}
        self._calls = getattr(self._module, task)(_load(path))
        answers = ((name, np.atleast_1d(call())) for name, call in self._calls.items())
        return {name: rows[:: rows.size // _COMPARED_NUMBERS + 1].copy() for name, rows in answers}

    def save(self, path):
        self._module.save(_load(path))

    def seconds(self, name, duration):
        """Processor time for one call."""
        call, calls = self._calls[name], 0
        started, end = time.process_time(), time.perf_counter() + duration
        while not calls or time.perf_counter() < end:
            call()
            calls += 1
        return (time.process_time() - started) / calls


def _load(path):
    job = SimpleNamespace(**pickle.loads(Path(path).read_bytes()))
    if hasattr(job, "rows"):
        job.rows = np.resize(job.rows, (job.count, job.rows.shape[1]))
    return job


def main(contestant):
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not mix with the replies
    worker = Worker(contestant)
    while sys.stdin.buffer.peek(1):
        method, *arguments = pickle.load(sys.stdin.buffer)
        pickle.dump(getattr(worker, method)(*arguments), replies)
        replies.flush()


if __name__ == "__main__":
    main(sys.argv[1])
