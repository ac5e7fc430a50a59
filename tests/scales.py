"""Stand-ins for scales, written from the kernel's interface and from makers' line formats."""

import os
import tty
from contextlib import contextmanager, suppress
from itertools import cycle
from threading import Event, Thread


class LoadCell:
    """An IIO device's folder."""

    def __init__(self, folder, per_gram=420):
        self.folder, self.uri, self._per_gram = folder, f"hx711:{folder}", per_gram
        folder.mkdir()
        (folder / "name").write_text("hx711\n")
        self.load(0)

    def load(self, grams):
        self.show(8_400_000 + round(self._per_gram * grams))

    def show(self, counts):
        (self.folder / "in_voltage0_raw").write_text(f"{counts}\n")


@contextmanager
def serial_scale(*lines, request=None):
    """The URI of a pty that prints these lines over and over, or one for each `request`."""
    near, far = os.openpty()
    tty.setraw(far)
    os.set_blocking(near, False)
    stop, replies = Event(), cycle(lines)

    def run():
        while not stop.wait(0.002):
            with suppress(BlockingIOError):
                if request is None or request in os.read(near, 100):
                    os.write(near, next(replies))

    thread = Thread(target=run)
    thread.start()
    try:
        yield f"serial:{os.ttyname(far)}"
    finally:
        stop.set()
        thread.join()
        os.close(near)
        os.close(far)
