"""Fused heads give what the same heads give one by one."""

import numpy as np
import pytest

from edgenir.inference.ensemble import Ensemble
from edgenir.inference.fusion import Screens, fuse
from edgenir.modelfile.manifest import Head
from edgenir.operators import (
    ConvertSignal,
    Dense,
    Exp,
    Filter,
    Kernel,
    Resample,
    Screen,
    Snv,
    Softmax,
    run,
)

POINTS, WIDTH = 40, 3


def random_screen(random, points):
    components = np.linalg.qr(random.normal(size=(points, 3)))[0].T
    return Screen(random.normal(size=points), components, random.random(3), 0.3, 7.0)


def random_head(random):
    def dense(inputs, outputs):
        matrix = random.normal(size=(inputs, outputs)) / inputs
        return Dense(matrix.astype(random.choice(["f4", "f8"])), random.normal(size=outputs))

    def sometimes(share=0.5):
        return random.random() < share

    chain, points = [], POINTS
    if sometimes(0.3):
        chain.append(ConvertSignal("reflectance", "absorbance"))
    if sometimes():
        chain.append(Filter(random.normal(size=(random.choice([3, 5, 11]),) * 2)))
    if sometimes():
        first, points = random.integers(10), random.integers(12, 31)
        chain.append(Resample(np.arange(first, first + points)[None], np.ones((1, points))))
    if sometimes():
        chain.append(Snv())
    if sometimes(0.25):
        return Head((*chain, random_screen(random, points)), (1, 2), random.random())
    columns = tuple(random.permutation(WIDTH)[: random.integers(1, WIDTH + 1)].tolist())
    if sometimes():
        scores, stored = random.integers(1, 9), random.integers(2, 30)
        function = "rbf" if sometimes(0.8) else "sigmoid"
        kernel = Kernel(function, random.normal(size=(stored, scores)), random.random())
        chain += [dense(points, scores), kernel]
        points = stored
    chain.append(dense(points, len(columns)))
    if sometimes(0.3):
        chain.append(Softmax() if sometimes() else Exp())
    return Head(tuple(chain), columns, random.random())


def outputs_of(heads, rows):
    outputs = np.zeros((len(rows), WIDTH))
    for chain, columns, weight in heads:
        outputs[:, columns] += weight * run(chain, rows)
    return outputs


@pytest.mark.parametrize("seed", range(40))
def test_fused_heads_agree_with_the_heads_one_by_one(seed):
    random = np.random.default_rng(seed)
    heads = [random_head(random) for _ in range(random.integers(6, 12))]
    fused = fuse(heads, POINTS)
    assert any(isinstance(head.chain[-1], Ensemble) for head in fused)
    for count in (1, 2, 700):
        rows = random.uniform(0.2, 0.9, (count, POINTS))
        np.testing.assert_allclose(outputs_of(fused, rows), outputs_of(heads, rows), 1e-9, 1e-9)


def test_screens_after_the_same_steps_become_one_head():
    random = np.random.default_rng(0)
    pick = Dense(np.eye(2, 1), np.array([0.5]))
    heads = [Head((Snv(), random_screen(random, POINTS), pick), (at,)) for at in range(WIDTH)]
    heads.append(Head((Snv(), random_screen(random, POINTS)), (2, 0), 0.5))
    (fused,) = fuse(heads, POINTS)
    assert isinstance(fused.chain[-1], Screens)
    rows = random.random((5, POINTS))
    np.testing.assert_allclose(outputs_of([fused], rows), outputs_of(heads, rows), 1e-12)


def test_a_missing_value_spoils_only_its_own_scan():
    random = np.random.default_rng(0)
    heads = [random_head(random) for _ in range(10)]
    rows = random.uniform(0.2, 0.9, (3, POINTS))
    rows[1, 20] = np.nan
    outputs = outputs_of(fuse(heads, POINTS), rows)
    assert np.isnan(outputs[1]).all()
    np.testing.assert_allclose(outputs[::2], outputs_of(heads, rows[::2]))
