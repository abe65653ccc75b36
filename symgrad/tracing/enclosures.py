"""Signs by interval arithmetic, for conditions such as log σ(θ) > −20 that a safety clamp sets.

The ends are fractions, and FLINT's balls bound exp, log and roots. mpmath's intervals can miss.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from types import SimpleNamespace

from symgrad.algebra.field.polynomials import to_fraction
from symgrad.algebra.signs import enclosure
from symgrad.engine.interpreters.floats import numerically
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import Ranges
from symgrad.syntax.node import Node

_MOST_BOXES = 64

# The only floats are the two infinities.
End = Fraction | float


def _is_infinite(end: End) -> bool:
    return isinstance(end, float)


def _sum(left: End, right: End) -> End:
    return next(filter(_is_infinite, (left, right)), None) or left + right


def _product(left: End, right: End) -> End:
    if not left or not right:
        return Fraction(0)
    if _is_infinite(left) or _is_infinite(right):
        return math.inf if (left > 0) == (right > 0) else -math.inf
    return left * right


@dataclass(frozen=True)
class _Span:
    low: End = -math.inf
    high: End = math.inf

    @staticmethod
    def of(value: "_Span | Fraction | int") -> "_Span":
        return value if isinstance(value, _Span) else _Span(Fraction(value), Fraction(value))

    def __add__(self, other: "_Span | int") -> "_Span":
        other = _Span.of(other)
        return _Span(_sum(self.low, other.low), _sum(self.high, other.high))

    def __mul__(self, other: "_Span | int") -> "_Span":
        other = _Span.of(other)
        ends = [_product(x, y) for x in (self.low, self.high) for y in (other.low, other.high)]
        return _Span(min(ends), max(ends))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "_Span":
        return _Span(-self.high, -self.low)

    def __sub__(self, other: "_Span") -> "_Span":
        return self + -other

    def __truediv__(self, other: "_Span") -> "_Span":
        return self * (1 / other)

    def __rtruediv__(self, top: int) -> "_Span":
        if self.low <= 0 <= self.high:
            return _Span()
        low, high = (Fraction(0) if _is_infinite(x) else 1 / x for x in (self.high, self.low))
        return _Span(low, high) * top

    def __pow__(self, exponent: int) -> "_Span":
        if exponent <= 0:
            return 1 / self**-exponent if exponent else _Span.of(1)
        low, high = sorted(end**exponent for end in (self.low, self.high))
        if exponent % 2 == 0 and self.low < 0 < self.high:
            low = Fraction(0)
        return _Span(low, high)


def _around(constant: Node) -> _Span:
    if constant.op == "number":
        return _Span.of(constant.value)
    ends = enclosure.bounds(constant)
    return _Span() if ends is None else _Span(*map(to_fraction, ends))


def _increasing(op: str, least: End, operand: _Span) -> _Span:
    """Return bounds on an increasing function that is never below `least`."""
    low, high = (
        _Span() if isinstance(end, float) else _around(nodes.call(op, nodes.number(end)))
        for end in (operand.low, operand.high)
    )
    return _Span(max(low.low, least), high.high)


_FUNCTIONS = SimpleNamespace(
    exp=partial(_increasing, "exp", Fraction(0)),
    sqrt=partial(_increasing, "sqrt", Fraction(0)),
    log=partial(_increasing, "log", -math.inf),
)


def enclosed_sign(node: Node, ranges: Ranges) -> int | None:
    """Return 1 or −1 if a closed form is proved to have that sign on all of the ranges."""
    # An algebraic number would be rounded, and not enclosed.
    if "root" in node.ops:
        return None
    whole = {}
    for name in nodes.names_in("symbol", node):
        low, high = ranges[name].low, ranges[name].high
        whole[name] = _Span(
            -math.inf if low is None else _around(low).low,
            math.inf if high is None else _around(high).high,
        )
    pending, found = [whole], set()
    for _ in range(_MOST_BOXES):
        box = pending.pop()
        value = numerically(node, box, _FUNCTIONS, _Span.of)
        if value.low > 0 or value.high < 0:
            found.add(1 if value.low > 0 else -1)
        else:
            widths = {name: _sum(span.high, -span.low) for name, span in box.items()}
            if not widths or not 0 < max(widths.values()) < math.inf:
                return None
            widest = max(widths, key=widths.__getitem__)
            span = box[widest]
            middle = (span.low + span.high) / 2
            halves = _Span(span.low, middle), _Span(middle, span.high)
            pending += [{**box, widest: half} for half in halves]
        if not pending:
            return found.pop() if len(found) == 1 else None
    return None
