"""Checks that the contestants agree, and then times them in turns."""

import pickle
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from typing import NamedTuple

from benchmarks import common  # isort: skip

import numpy as np

from benchmarks.peers.environments import python_of

OURS = "edgenir"
_TURN_SECONDS = 0.004
_HOPELESS = 3  # times the fastest peer


class Outcome(NamedTuple):
    """Seconds for one call. `contenders` are the peers that came near the fastest."""

    ours: float
    peers: dict[str, float]
    contenders: tuple[str, ...] = ()

    @property
    def fastest(self):
        return min(self.peers, key=self.peers.get)

    @property
    def ratio(self):
        return self.peers[self.fastest] / self.ours


def race(task, peers, job, *, tolerance=1e-5, seconds=0.1):
    """Calls in workers. `tolerance` is a share of the largest number in edgenir's answer."""
    answers, timers, owners = {}, {}, {}
    for contestant, replies in _give(peers, job, "prepare", task).items():
        for name, answer in replies.items():
            answers[name], owners[name] = answer, contestant
            timers[name] = partial(_ask, contestant, "seconds", name, _TURN_SECONDS)
    _check_agreement(answers, tolerance)
    outcome = _take_turns(timers, {name: timer() for name, timer in timers.items()}, seconds)
    close = (name for name, taken in outcome.peers.items() if taken < _bar(outcome.peers))
    return outcome._replace(contenders=tuple({owners[name] for name in close}))


def save_models(peers, job):
    """Each contestant writes its model into the job's folder."""
    _give(peers, job, "save")


def race_commands(commands, *, tolerance=1e-5, seconds=0.0):
    """Whole processes, by the wall clock. Each name has a command and a reader of its output."""
    outputs = {}

    def run(name):
        started = time.perf_counter()
        outputs[name] = common.run_quietly(*commands[name][0])
        return time.perf_counter() - started

    first = {name: run(name) for name in commands}
    _check_agreement({name: read(outputs[name]) for name, (_, read) in commands.items()}, tolerance)
    return _take_turns({name: partial(run, name) for name in commands}, first, seconds)


def _take_turns(timers, best, seconds):
    """Each one's best turn. There is one more round, and then others until the time is up."""
    end = time.perf_counter() + seconds
    while True:
        bar = _bar(best)
        for name, timer in timers.items():
            if name == OURS or best[name] < bar:
                best[name] = min(best[name], timer())
        if time.perf_counter() > end:
            return Outcome(best.pop(OURS), best)


def _bar(seconds):
    """A peer that takes longer than this is timed no further."""
    return _HOPELESS * min(taken for name, taken in seconds.items() if name != OURS)


def _check_agreement(answers, tolerance):
    ours = np.ravel(answers[OURS])
    given = ~np.isnan(ours)  # edgenir's table shows no value for a flagged scan
    assert given.mean() > 0.9, "edgenir refused too many scans"
    allowed = tolerance * np.abs(ours[given]).max()
    for name, answer in answers.items():
        np.testing.assert_allclose(np.ravel(answer)[given], ours[given], 0, allowed, err_msg=name)


@cache
def _worker(contestant):
    """It ends when this process does, and its input closes."""
    python = sys.executable if contestant == "ours" else python_of(contestant)
    command = [python, "-m", "benchmarks.peers.worker", contestant]
    return subprocess.Popen(command, cwd=common.ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def _give(peers, job, *request):
    """In a file, since megabytes are slow to go through a pipe."""
    with tempfile.NamedTemporaryFile() as file:
        pickle.dump(job, file, protocol=5)
        file.flush()
        return {each: _ask(each, *request, file.name) for each in ("ours", *peers)}


def _ask(contestant, *request):
    worker = _worker(contestant)
    pickle.dump(request, worker.stdin)
    worker.stdin.flush()
    return pickle.load(worker.stdout)
