"""Exact operations on intervals of the real line: intersection, cutting and union."""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cmp_to_key

from symgrad.algebra.field import polynomials
from symgrad.algebra.signs import enclosure
from symgrad.algebra.signs.constants import compare
from symgrad.errors import Undecided
from symgrad.runtime.caches import job_cache
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import Interval
from symgrad.syntax.node import Node


def contains(interval: Interval, value: Node) -> bool:
    def in_order(smaller: Node, larger: Node, may_be_equal: bool) -> bool:
        order = compare(larger, smaller)
        return order > 0 or (order == 0 and may_be_equal)

    low, high = interval.low, interval.high
    return (low is None or in_order(low, value, interval.low_closed)) and (
        high is None or in_order(value, high, interval.high_closed)
    )


def intersect(first: Interval, second: Interval) -> Interval | None:
    """The common part, or None if it is empty. A single point comes back with identical ends."""

    def tighter(ends: list[tuple[Node | None, bool]], inward: int) -> tuple[Node | None, bool]:
        (one, one_closed), (other, other_closed) = ends
        if one is None or other is None:
            return ends[1] if one is None else ends[0]
        order = compare(one, other) * inward
        if order == 0:
            return one, one_closed and other_closed
        return ends[0] if order > 0 else ends[1]

    low, low_closed = tighter([(i.low, i.low_closed) for i in (first, second)], 1)
    high, high_closed = tighter([(i.high, i.high_closed) for i in (first, second)], -1)
    if low is not None and high is not None and (order := compare(low, high)) >= 0:
        return Interval.only(low) if order == 0 and low_closed and high_closed else None
    return Interval(low, high, low_closed, high_closed)


def same_interval(first: Interval, second: Interval) -> bool:
    """Whether they are equal, even if their ends are written differently."""
    ends = ((first.low, second.low), (first.high, second.high))
    alike = all(a is b or (a is not None and b is not None and not compare(a, b)) for a, b in ends)
    return alike and (first.low_closed, first.high_closed) == (
        second.low_closed,
        second.high_closed,
    )


def cut(interval: Interval, points: list[Node]) -> list[Interval]:
    """Partition the interval into these points and the intervals between them, in order."""
    pieces: list[Interval | None] = []
    low = None
    for point in sorted(points, key=cmp_to_key(compare)):
        if low is None or compare(low, point):
            pieces += [
                intersect(interval, Interval(low, point)),
                intersect(interval, Interval.only(point)),
            ]
            low = point
    pieces.append(intersect(interval, Interval(low, None)))
    return [piece for piece in pieces if piece is not None]


def joined(pieces: Sequence[Interval]) -> tuple[Interval, ...]:
    """Merge the intervals that touch. They must be given in order."""
    merged: list[Interval] = []
    for piece in pieces:
        last = merged[-1] if merged else None
        if (
            last
            and last.high
            and piece.low
            and not compare(last.high, piece.low)
            and (last.high_closed or piece.low_closed)
        ):
            merged[-1] = replace(last, high=piece.high, high_closed=piece.high_closed)
        else:
            merged.append(piece)
    return tuple(merged)


def outside(whole: Interval, parts: Sequence[Interval]) -> tuple[Interval, ...]:
    """What is left of an interval without these parts, in order."""
    left = [whole]
    for part in parts:
        sides = []
        if part.low is not None:
            sides.append(Interval(None, part.low, high_closed=not part.low_closed))
        if part.high is not None:
            sides.append(Interval(part.high, None, low_closed=not part.high_closed))
        left = [both for piece in left for side in sides if (both := intersect(piece, side))]
    return tuple(left)


@job_cache(maxsize=4096)
def inner_point(interval: Interval) -> Node:
    """A simple rational inside, or the one point of a fixed range."""
    if interval.point is not None:
        return interval.point
    for precision in (64, 1024, 16384):
        low = -math.inf if interval.low is None else _near(interval.low, precision, 1)
        high = math.inf if interval.high is None else _near(interval.high, precision, 0)
        if low is not None and high is not None and low < high:
            return nodes.number(_simplest_between(low, high))
    raise Undecided(f"no rational was found in {interval.pretty()}")


def _near(end: Node, precision: int, side: int) -> Fraction | None:
    if end.op == "number":
        return end.value
    found = enclosure.bounds(end, precision)
    return None if found is None else polynomials.to_fraction(found[side])


def _simplest_between(low: Fraction | float, high: Fraction | float) -> Fraction:
    if low < 0 < high:
        return Fraction(0)
    if high <= 0:
        return -_simplest_between(-high, -low)
    wholes = []
    while (whole := math.floor(low)) + 1 >= high:
        wholes.append(whole)
        low, high = 1 / (high - whole), (1 / (low - whole) if low > whole else math.inf)
    value = Fraction(whole + 1)
    for whole in reversed(wholes):
        value = whole + 1 / value
    return value
