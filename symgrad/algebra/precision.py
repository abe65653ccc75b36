"""The precision of FLINT's balls, which is one setting for the whole process."""

from collections.abc import Iterator
from contextlib import contextmanager

import flint

from symgrad.runtime.locks import changing_settings


@contextmanager
def working_precision(bits: int) -> Iterator[None]:
    """Compute balls with this many bits in the block, whatever other threads ask for."""
    with changing_settings(), flint.ctx.workprec(bits):
        yield
