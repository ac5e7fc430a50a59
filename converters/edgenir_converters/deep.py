"""TensorFlow and Keras, imported once and without their start-up chatter."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from edgenir_devices.errors import needs_extra

__all__ = ["keras", "quiet", "tf"]


@contextmanager
def quiet() -> Iterator[None]:
    """TensorFlow's native code writes to standard error whatever its log level."""
    sys.stderr.flush()
    saved = os.dup(2)
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"
with needs_extra("deep", "A neural network"), quiet():
    import keras
    import tensorflow as tf

    tf.config.list_physical_devices()  # reports a missing GPU, on the first call only
    tf.get_logger().setLevel("ERROR")
