"""Locks that a forked child never inherits in the hands of a thread that it does not have."""

import os
import threading


class ForkSafeLock:
    """A reentrant lock, for the life of the process. In a forked child it starts free."""

    def __init__(self) -> None:
        self._renew()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._renew)

    def _renew(self) -> None:
        self._lock = threading.RLock()

    def __call__(self) -> "threading.RLock":
        """Return the lock to use in a `with`, which then releases the one that it took."""
        return self._lock


# Held while a setting that a library keeps for the whole process is changed, used and put back.
# It is one lock for all of them, so that no two can be taken in opposite orders.
changing_settings = ForkSafeLock()
