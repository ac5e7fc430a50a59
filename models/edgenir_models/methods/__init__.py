"""The registry of training methods. Each is imported only when it is chosen."""

from functools import partial
from importlib import import_module
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

from edgenir_devices.errors import InputError

if TYPE_CHECKING:  # the names must be readable without the desk's libraries
    from edgenir_models.methods.base import Method

NETWORK_METHODS = (
    *("cnn", "cnn-puree", "cnn-coconut", "cnn-sap", "cnn-rice", "dnn", "alexnet", "s-alexnet"),
    *("resnet", "googlenet", "mobilenet-v2", "efficientnet-b0", "resnext", "deepspectra"),
    *("spectra-vgg", "multi-block", "single-block", "cnn-2d", "alexnet-2d", "resnet-2d"),
)
CLASSIFIERS = (
    *("knn", "decision-tree", "random-forest", "extra-trees", "adaboost", "gradient-boosting"),
    *("xgboost", "svm", "bagging", "boosting", "stacking"),
)
DEFAULT_CLASSIFIER = "random-forest"

# For spectra. Each is `module:function`, with the module relative to this package.
METHODS = {
    "auto": "auto.method:fit",
    "pls": "pls:fit",
    "pls-da": "pls:fit",
    "pls-2d": "pls:fit_on_cwt",
    "knn": "knn:fit",
    "knn-2d": "knn:fit_on_cwt",
    "ann": "mlp:fit",
    "ann-2d": "mlp:fit_on_cwt",
    "simca": "simca:fit",
    **dict.fromkeys(NETWORK_METHODS, ".networks.method:fit"),
}
# For named features.
FEATURE_METHODS = {
    "pls": "pls:fit",
    "pls-da": "pls:fit",
    **dict.fromkeys(CLASSIFIERS, "classifiers:fit"),
}


def find_method(method: Any, features: bool = False) -> "Method":
    """Return the fit function for a method's name, or for a scikit-learn estimator.

    A name that edgenir lacks is sought among the entry points of the group `edgenir.methods`.
    Each of those is a fit function, an estimator, or an estimator's class.
    """
    if isinstance(method, str):
        method = method_name(method, features)
        known, plugins = (
            FEATURE_METHODS if features else METHODS,
            entry_points(group="edgenir.methods"),
        )
        if method in known:
            module, function = known[method].split(":")
            method = getattr(import_module(f".{module}", __name__), function)
        elif method in plugins.names:
            try:
                method = plugins[method].load()
            except (ImportError, AttributeError) as error:
                raise InputError(
                    f"Cannot load the method {method!r} from {plugins[method].value}: {error}. "
                    "Check the package that adds it."
                ) from error
        else:
            kind = " for named features" if features else ""
            names = ", ".join([*known, *sorted(plugins.names)])
            raise InputError(f"There is no method {method!r}{kind}. The methods are: {names}.")
    if hasattr(method, "fit"):
        from edgenir_models.methods.estimator import fit

        return partial(fit, method() if isinstance(method, type) else method)
    if not callable(method):
        raise InputError(f"The method is a name or a scikit-learn estimator, not {method!r}.")
    found: Method = method
    return found


def method_name(method: Any, features: bool = False) -> str:
    """Return the name that a method goes by on the model card."""
    if not isinstance(method, str):
        return str(getattr(method, "__name__", type(method).__name__))
    name = method.strip().lower()
    return DEFAULT_CLASSIFIER if features and name == "auto" else name


def classifies(method: Any, features: bool = False) -> bool:
    """Return whether a method takes classes alone, so that numbers must be read as labels."""
    if isinstance(method, str):
        name = method_name(method, features)
        return name == "pls-da" or (name in CLASSIFIERS and (features or name not in METHODS))
    from sklearn.base import BaseEstimator, is_classifier

    return isinstance(method, BaseEstimator) and bool(is_classifier(method))
