"""A clock for budgets that a test sets, so that no test waits for a real one or races it."""

import mmap
import struct
import threading
import time


class Clock:
    def __init__(self):
        self.speed = 0
        self._started = time.monotonic()
        # Forked children share this memory.
        self._skipped = mmap.mmap(-1, 8)

    def now(self):
        (skipped,) = struct.unpack_from("d", self._skipped)
        return skipped + self.speed * (time.monotonic() - self._started)

    def skip(self, seconds):
        (skipped,) = struct.unpack_from("d", self._skipped)
        self._skipped[:] = struct.pack("d", skipped + seconds)

    def hang_after(self, seconds):
        """Be a call that has taken this long, and that neither ends nor reads the meter."""
        self.skip(seconds)
        threading.Event().wait()
