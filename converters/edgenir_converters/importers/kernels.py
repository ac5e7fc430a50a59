"""Kernel ridge, support vector machines and Gaussian processes, as a kernel and its weights."""

from itertools import combinations
from typing import Any

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVC, SVR, NuSVC, NuSVR

from edgenir.operators import Affine, Dense, Kernel, Operator
from edgenir.operators.kernel import KERNEL_FUNCTIONS
from edgenir_devices.errors import ModelError
from edgenir_devices.signals import Floats

KERNEL_REGRESSORS = (KernelRidge, SVR, NuSVR, GaussianProcessRegressor)
KERNEL_CLASSIFIERS = (SVC, NuSVC)
_STEEP = 1e12  # makes tanh a sign
_GENTLE = 1e-3  # keeps tanh straight, and far below one vote


def lower_kernel_regressor(model: Any) -> list[Operator]:
    if isinstance(model, GaussianProcessRegressor):
        return _gaussian_process(model)
    if isinstance(model, KernelRidge):
        weights = model.dual_coef_.reshape(len(model.X_fit_), -1)
        gamma = 1 / model.n_features_in_ if model.gamma is None else model.gamma
        return [_kernel(model, model.X_fit_, gamma), Dense(weights, np.zeros(weights.shape[1]))]
    return _machine(model, model.dual_coef_.T)


def lower_kernel_classifier(model: Any) -> list[Operator]:
    """Gives the decision for two classes, and each class's votes for more."""
    if len(model.classes_) == 2:
        return _machine(model, model.dual_coef_.T)
    pairs = list(combinations(range(len(model.classes_)), 2))
    owners = np.repeat(np.arange(len(model.classes_)), model.n_support_)
    weights = np.zeros((len(owners), len(pairs)))
    votes = np.zeros((len(pairs), len(model.classes_)))
    for pair, (first, second) in enumerate(pairs):
        # libsvm gives each support vector a weight against every class but its own.
        weights[owners == first, pair] = model.dual_coef_[second - 1, owners == first]
        weights[owners == second, pair] = model.dual_coef_[first, owners == second]
        votes[pair, [first, second]] = 1, -1
    slopes = np.eye(len(pairs))
    if model.break_ties:  # by the sum of the decisions themselves
        slopes, votes = np.vstack([slopes, slopes * _GENTLE / _STEEP]), np.vstack([votes, votes])
    signs = Kernel("sigmoid", slopes, _STEEP)
    return [*_machine(model, weights), signs, Dense(votes, np.zeros(votes.shape[1]))]


def _machine(model: Any, weights: Floats) -> list[Operator]:
    if model.kernel == "linear":
        return [Dense(model.support_vectors_.T @ weights, model.intercept_)]
    return [_kernel(model, model.support_vectors_, model._gamma), Dense(weights, model.intercept_)]


def _kernel(model: Any, references: Floats, gamma: float) -> Kernel:
    function = "poly" if model.kernel == "polynomial" else model.kernel
    if function not in KERNEL_FUNCTIONS:
        raise _unsupported(model, model.kernel)
    return Kernel(function, np.asarray(references), gamma, model.coef0, model.degree)


def _gaussian_process(model: Any) -> list[Operator]:
    parts = [model.kernel_, *model.kernel_.get_params().values()]
    plain = (kernels.Sum, kernels.Product, kernels.ConstantKernel, kernels.WhiteKernel)
    curved = [part for part in parts if isinstance(part, kernels.Kernel)]
    curved = [part for part in curved if type(part) not in plain]
    if [type(part) for part in curved] != [kernels.RBF]:
        raise _unsupported(model, model.kernel_)
    references = np.asarray(model.X_train_, dtype=np.float64)
    scale = 1 / np.atleast_1d(curved[0].length_scale)
    # Constants and noise leave the kernel a straight line in the RBF: read it at 1 and at 0.
    near, far = model.kernel_(references[:1], references[:1] + np.array([[0], [100]]) / scale)[0]
    alpha = model.alpha_.reshape(len(references), -1) * model._y_train_std
    weights = Dense((near - far) * alpha, far * alpha.sum(axis=0) + model._y_train_mean)
    return [Affine(scale, np.zeros(1)), Kernel("rbf", references * scale, 0.5), weights]


def _unsupported(model: Any, kernel: object) -> ModelError:
    return ModelError(
        f"The kernel {kernel} of {type(model).__name__} cannot be converted. "
        f"Linear, {', '.join(KERNEL_FUNCTIONS)} kernels can; a Gaussian process takes one RBF."
    )
