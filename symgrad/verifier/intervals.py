"""Interval arithmetic with rational ends, each of which may be open or infinite."""

import itertools
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

from symgrad.verifier.refusals import DIGITS, within
from symgrad.verifier.signs import Signs


class End(NamedTuple):
    # −1 or 1 for an infinite end, whose value is its sign too. So ends compare as tuples.
    infinite: int
    value: Fraction
    closed: bool


def end(value: int | Fraction, closed: bool = True) -> End:
    return End(0, Fraction(value), closed)


def _infinite(sign: int | Fraction) -> End:
    side = 1 if sign > 0 else -1
    return End(side, Fraction(side), False)


BOTTOM, TOP = _infinite(-1), _infinite(1)


class Interval(NamedTuple):
    low: End = BOTTOM
    high: End = TOP

    def signs(self) -> Signs:
        low, high = self
        has = {
            -1: low.value < 0,
            0: low.value < 0 < high.value or end(0) in self,
            1: high.value > 0,
        }
        return Signs(sign for sign, is_in in has.items() if is_in)


def hull(ends: Iterable[End]) -> Interval:
    """Return the least interval with these ends in it, or at its edge if they are open."""
    listed = list(ends)
    return Interval(min(listed, key=lambda x: (x.infinite, x.value, not x.closed)), max(listed))


def add(x: Interval, y: Interval) -> Interval:
    def added(a: End, b: End) -> End:
        if a.infinite or b.infinite:
            return a if a.infinite else b
        return end(a.value + b.value, a.closed and b.closed)

    return Interval(added(x.low, y.low), added(x.high, y.high))


def multiply(x: Interval, y: Interval) -> Interval:
    return hull(itertools.starmap(_corner, itertools.product(x, y)))


def _corner(a: End, b: End) -> End:
    if not a.value or not b.value:
        # A factor that is 0 makes the product 0, whatever the other is.
        return end(0, end(0) in (a, b))
    if a.infinite or b.infinite:
        return _infinite(a.value * b.value)
    return end(a.value * b.value, a.closed and b.closed)


def size(x: Interval) -> Interval:
    """Return the interval of |x|."""
    ends = [End(abs(a.infinite), abs(a.value), a.closed) for a in x]
    return hull([*ends, end(0)] if 0 in x.signs() else ends)


def power(x: Interval, exponent: int) -> Interval:
    """Return the interval of a whole power, wherever that is defined."""
    if exponent == 0:
        return hull([end(1)])
    if exponent % 2 == 0:
        x = size(x)
    if exponent < 0:
        x = _reciprocal(x)
    bits = max(max(abs(a.value.numerator), a.value.denominator).bit_length() for a in x)
    # Ten bits are about three digits.
    within(bits * abs(exponent) * 3 // 10, DIGITS, "the number of digits")
    return hull(a._replace(value=a.value ** abs(exponent)) for a in x)


def _reciprocal(x: Interval) -> Interval:
    sides = x.signs() - {0}
    if len(sides) != 1:
        return Interval()

    def inverted(a: End) -> End:
        if a.infinite:
            return end(0, closed=False)
        return end(1 / a.value, a.closed) if a.value else _infinite(*sides)

    return hull(map(inverted, x))


def larger(x: Interval, y: Interval) -> Interval:
    """Return the interval of max(x, y)."""
    # At the same value an open lower end is the higher of the two.
    low = max(x.low, y.low, key=lambda a: (a.infinite, a.value, not a.closed))
    return Interval(low, max(x.high, y.high))


def smaller(x: Interval, y: Interval) -> Interval:
    """Return the interval of min(x, y)."""
    minus = hull([end(-1)])
    return multiply(minus, larger(multiply(minus, x), multiply(minus, y)))
