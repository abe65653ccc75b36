"""Reads terms with the tracer's exact arithmetic, to hold a rule against a framework."""

import math
from fractions import Fraction

import numpy as np

from symgrad.algebra.scalars import Scalars
from symgrad.tracing import terms
from symgrad.tracing.arithmetic import SPECIALS, Arithmetic
from symgrad.tracing.failures import CannotFollow, cannot_follow
from symgrad.tracing.floats import as_float

# Ties, zeros and both signs are likely, and every float format holds these unrounded.
FLOATS = [-2, -1, -0.5, 0, 0, 0.5, 1, 1, 1.5, 2, 3]
NOT_FINITE = [math.nan, math.inf, -math.inf]


def drawn_values(draw, shape, kind, wild=False):
    """Return an array for a type whose NumPy `kind` is given. `wild` ones overflow, or are NaN."""
    pool = {
        "b": [False, True],
        "u": [0, 1, 2, 3] + [200] * wild,
        "i": [-2, -1, 0, 1, 2, 3] + [100] * wild,
        "f": FLOATS + NOT_FINITE * wild,
    }[kind]
    return np.array(draw.choices(pool, k=math.prod(shape))).reshape(shape)


class Reading:
    """The values of terms, where each input is an entry of these arrays."""

    def __init__(self, arrays):
        self._arrays, self._values = arrays, {}
        self._exact = Arithmetic(Scalars({}))

    def _leaf(self, term):
        if term.op == "unknown":
            return cannot_follow(term.data)
        value = float(term.data) if term.op == "special" else term.data
        if term.op == "input":
            value = np.asarray(self._arrays[term.data[0]])[term.data[1]].item()
        if isinstance(value, float) and not math.isfinite(value):
            return SPECIALS[str(value)]
        return self._exact.number(Fraction(value))

    def value(self, root):
        """Return a float, or None if the tracer would refuse to say."""
        for term in terms.in_order(root, self._values):
            args = [self._values[arg] for arg in term.args]
            self._values[term] = self._exact.call(term.op, *args) if args else self._leaf(term)
        try:
            found = self._exact.settled(self._values[root])
        except CannotFollow:
            return None
        return found if isinstance(found, float) else as_float(found.node(), {})

    def holds(self, trace):
        return all(self.value(guard.term) == guard.value for _, guard in trace.guards)

    def count_agreeing(self, found, expected, context):
        """Assert that each term with a value has the expected one, and return how many do."""
        assert found.shape == expected.shape, context
        pairs = [(self.value(x), y) for x, y in zip(found.flat, expected.flat, strict=True)]
        known = np.array([pair for pair in pairs if pair[0] is not None], float).reshape(-1, 2)
        # Overflow is left out, as rounding is.
        known = np.clip(known, -1e30, 1e30)
        if self._exact.divided_by_zero:
            # The sign of a zero is not followed. Such batches are always run in floats too.
            known = np.where(abs(known) == 1e30, 1e30, known)
        np.testing.assert_allclose(*known.T, rtol=1e-5, atol=1e-5, err_msg=str(context))
        return len(known)


def trace_of(recorder, results):
    """Return a trace whose guards are those that these arrays of terms rest on."""
    row = terms.shaped([x for part in results for x in part.flat], [sum(x.size for x in results)])
    return recorder.trace(row[None, None], np.full((1, 1), terms.ZERO))
