import os
import subprocess
import sys
import time

import pytest
from joblib import Parallel, delayed

from edgenir_models.methods import parallel
from edgenir_models.training import train
from tests.helpers import mixtures


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr(parallel, "_MIN_SECONDS", -1)
    monkeypatch.setattr(parallel, "cpu_count", lambda: 2)


def test_the_file_is_the_same_on_one_core_and_on_two(two_cores, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    shared = train(mixtures(40), "fat", candidates=8)
    monkeypatch.setattr(parallel, "cpu_count", lambda: 1)
    assert train(mixtures(40), "fat", candidates=8).content == shared.content


def test_by_default_the_clock_decides_nothing(monkeypatch):
    hours = iter(range(3600, 10**9, 3600))
    monkeypatch.setattr(parallel, "cpu_count", lambda: 1)
    monkeypatch.setattr(time, "monotonic", lambda: float(next(hours)))
    assert train(mixtures(20), "fat", steps="snv").manifest.origin["candidates"] == 32


def test_results_keep_their_order_and_a_workers_failure_is_repeated_here(two_cores):
    here = os.getpid()
    assert len(set(parallel.parallel_map(lambda _: os.getpid(), range(6), 6))) == 2
    results = parallel.parallel_map(lambda at: at / (os.getpid() == here), range(6), 6)
    assert list(results) == [0, 1, 2, 3, 4, 5]


def test_a_worker_of_joblib_starts_no_workers():
    assert Parallel(2)([delayed(parallel._spare_cores)()]) == [0]


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from edgenir_models.methods import parallel\n"
        "parallel._MIN_SECONDS, parallel.cpu_count = -1, lambda: 2\n"
        "print(list(parallel.parallel_map(abs, [-1, -2, -3], 3)))\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("[1, 2, 3]\n", "")
