import numpy as np
import pytest
from sklearn.linear_model import RidgeCV

from edgenir_models.methods.auto.bayesian import bayesian_ridge
from edgenir_models.methods.examples import Examples


def fitted(features, y, groups=None):
    groups = np.arange(len(y)) if groups is None else groups
    return bayesian_ridge(Examples(features, y[:, None], groups, False, 0))


def one_band(points=140):
    random = np.random.default_rng(0)
    features = random.normal(size=(540, points))
    return features, features[:, points // 2 :][:, :5].sum(axis=1) + random.normal(0, 0.05, 540)


def test_few_samples_find_the_one_band_that_matters():
    features, y = one_band()
    ours = fitted(features[:40], y[:40])(features[40:])[:, 0]
    ridge = RidgeCV(np.logspace(-3, 3)).fit(features[:40], y[:40]).predict(features[40:])
    assert np.std(ours - y[40:]) < 0.2 * np.std(ridge - y[40:])


def test_units_do_not_matter():
    features, y = one_band()
    scaled = fitted(features * 1e4, y / 1e3)(features * 1e4) * 1e3
    np.testing.assert_allclose(scaled, fitted(features, y)(features), atol=1e-6)


@pytest.mark.parametrize("points", [1, 3, 30, 60])
def test_an_exact_line_is_found_on_a_short_axis(points):
    features = np.random.default_rng(0).normal(size=(200, points))
    y = 3 + features.sum(axis=1)
    np.testing.assert_allclose(fitted(features, y)(features)[:, 0], y, atol=0.01)


def test_equal_references_give_that_value():
    features, _ = one_band()
    np.testing.assert_allclose(fitted(features, np.full(540, 2.0))(features), 2)
