"""Bounds on a formula from its form alone, by interval arithmetic (Moore 1966).

They start from facts such as 0 < π ≤ 1, and hold wherever the formula is defined.

>>> print(Extents({}, nodes.ONE, starts_alive=True).of(nodes.mean(Node("pi"))).interval.text())
(0, 1]
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

from symgrad.syntax import node as nodes
from symgrad.syntax.interval import Interval, Ranges
from symgrad.syntax.node import Node, Sampling

_HIGHEST_POWER = 64


class End(NamedTuple):
    # A float only if it is infinite.
    value: Fraction | float
    closed: bool


class Extent(NamedTuple):
    low: End
    high: End

    @property
    def interval(self) -> Interval:
        low, high = (nodes.number(x) if isinstance(x, Fraction) else None for x, _ in self)
        return Interval(low, high, self.low.closed, self.high.closed)


_ZERO, _ONE = End(Fraction(0), True), End(Fraction(1), True)
_NEAR_ZERO, _NEAR_ONE = End(Fraction(0), False), End(Fraction(1), False)
_BOTTOM, _TOP = End(-math.inf, False), End(math.inf, False)
_ANY, _NOT_NEGATIVE = Extent(_BOTTOM, _TOP), Extent(_ZERO, _TOP)


def _hull(ends: Iterable[End]) -> Extent:
    listed = list(ends)
    return Extent(min(listed, key=lambda end: (end.value, not end.closed)), max(listed))


def _sum(left: Extent, right: Extent) -> Extent:
    low, high = (
        End(a.value + b.value, a.closed and b.closed) for a, b in zip(left, right, strict=True)
    )
    return Extent(low, high)


def _product(left: Extent, right: Extent) -> Extent:
    def corner(a: End, b: End) -> End:
        if not a.value or not b.value:
            return _ZERO if _ZERO in (a, b) else _NEAR_ZERO
        return End(a.value * b.value, a.closed and b.closed)

    return _hull(itertools.starmap(corner, itertools.product(left, right)))


def _negated(extent: Extent) -> Extent:
    return _hull(End(-end.value, end.closed) for end in extent)


def _size(extent: Extent) -> Extent:
    ends = [End(max(end.value, -end.value), end.closed) for end in extent]
    return _hull([*ends, _ZERO] if extent.low.value < 0 < extent.high.value else ends)


def _power(base: Extent, exponent: int) -> Extent:
    if not 0 < exponent <= _HIGHEST_POWER:
        return _ANY if exponent % 2 else _NOT_NEGATIVE
    ends = base if exponent % 2 else _size(base)
    return _hull(end._replace(value=end.value**exponent) for end in ends)


def _logarithm(extent: Extent) -> Extent:
    """Bound a logarithm by its sign alone, since its ends would be irrational."""
    low, high = extent
    return Extent(
        End(Fraction(0), low == _ONE) if low.value >= 1 else _BOTTOM,
        End(Fraction(0), high == _ONE) if high.value <= 1 else _TOP,
    )


class Extents:
    """Bounds trees with no defined operation and no remark. A vector is bounded by component."""

    def __init__(self, ranges: Ranges, discount: Node, starts_alive: bool) -> None:
        self._ranges, self._discount, self._starts_alive = ranges, discount, starts_alive
        self._known: dict[Node, Extent] = {}

    def of(self, node: Node) -> Extent:
        if node not in self._known:
            self._known[node] = self._found(node)
        return self._known[node]

    def _symbol(self, name: str) -> Extent:
        span = self._ranges[name]
        low = (
            End(span.low.value, span.low_closed)
            if span.low and span.low.op == "number"
            else _BOTTOM
        )
        high = (
            End(span.high.value, span.high_closed)
            if span.high and span.high.op == "number"
            else _TOP
        )
        return Extent(low, high)

    def _found(self, node: Node) -> Extent:
        args = node.args
        match node.op:
            case "number":
                return _hull([End(node.value, True)])
            case "symbol" if node is nodes.GAMMA and self._discount is not node:
                return self.of(self._discount)
            case "symbol":
                return self._symbol(node.name)
            case "pi":
                # An action that is taken has a positive probability.
                return Extent(_NEAR_ZERO, _ONE)
            case "add":
                return reduce(_sum, map(self.of, args))
            case "neg":
                return _negated(self.of(args[0]))
            case "mul":
                return reduce(_product, (_power(self.of(x), k) for x, k in Counter(args).items()))
            case "pow":
                return _power(self.of(args[0]), node.exponent)
            case "div" if args[1].op == "number" and args[1].value:
                return _product(self.of(args[0]), _hull([End(1 / args[1].value, True)]))
            case "div" if self.of(args[1]).low.value >= 0:
                return _product(self.of(args[0]), Extent(_NEAR_ZERO, _TOP))
            case "abs":
                return _size(self.of(args[0]))
            case "min" | "max":
                choose = min if node.op == "min" else max
                pairs = zip(*map(self.of, args), strict=True)
                ends = (choose(a.value, b.value) for a, b in pairs)
                return _hull(End(value, isinstance(value, Fraction)) for value in ends)
            case "log":
                return _logarithm(self.of(args[0]))
            case "exp":
                return Extent(_NEAR_ZERO, _TOP)
            case "sigmoid":
                return Extent(_NEAR_ZERO, _NEAR_ONE)
            case "sqrt" | "Var":
                return _NOT_NEGATIVE
            case "dot" if args[0] is args[1]:
                return _NOT_NEGATIVE
            case "ahead":
                return _hull([*self.of(args[0]), _ZERO])
            case "discounted" if self.of(args[1]).low.value >= 0:
                low, high = self.of(args[0])
                return Extent(low if low.value >= 0 else _BOTTOM, high if high.value <= 0 else _TOP)
            case "E" if node.sampling == Sampling():
                # An episode that starts in a terminal state counts as 0.
                return self.of(args[0]) if self._starts_alive else _hull([*self.of(args[0]), _ZERO])
        return _ANY
