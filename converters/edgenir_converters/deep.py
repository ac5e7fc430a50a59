"""TensorFlow and Keras, imported once and without their start-up chatter."""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from edgenir_devices.errors import needs_extra
from edgenir_devices.stderr import native_stderr_silenced

__all__ = ["keras", "quiet", "tf"]


@contextmanager
def quiet() -> Iterator[None]:
    """TensorFlow's native code writes to standard error whatever its log level."""
    with native_stderr_silenced(), redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Rounding follows how an operation is split among threads, so the cores must not decide that.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "2")
os.environ["KERAS_BACKEND"] = "tensorflow"
with needs_extra("deep", "A neural network"), quiet():
    import keras
    import tensorflow as tf

    tf.config.list_physical_devices()  # reports a missing GPU, on the first call only
    tf.get_logger().setLevel("ERROR")
