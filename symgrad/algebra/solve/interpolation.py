"""Multivariate Newton interpolation on a lower set (Dyn and Floater 2014).

The exponents that may occur form a lower set: lowering any entry of a member gives a member.
Read as points, the members determine such a polynomial, and Newton's differences find it one
variable at a time. The values are themselves polynomials, in one more variable.

>>> values = {(k,): fmpz_poly([1 + k * k]) for k in range(3)}
>>> interpolate(values)
>>> values  # 1 + 0·x + 1·x²
{(0,): 1, (1,): 0, (2,): 1}
"""

import math
from typing import NamedTuple

from flint import fmpz_poly

from symgrad.runtime.work import STEP, charge

Powers = tuple[int, ...]


class Group(NamedTuple):
    """Consecutive variables, with a bound on the degree in each and in all of them together."""

    each: tuple[int, ...]
    together: int


class LowerSet(NamedTuple):
    groups: list[Group]
    total: int

    def most_members(self) -> int:
        count = sum(len(group.each) for group in self.groups)
        by_group = math.prod(
            min(math.prod(most + 1 for most in each), math.comb(together + len(each), together))
            for each, together in self.groups
        )
        return min(by_group, math.comb(self.total + count, count))

    def members(self) -> list[Powers]:
        """In lexicographic order."""
        found: list[Powers] = [()]
        for each, together in self.groups:
            first = len(found[0])
            for most in each:
                found = [
                    (*head, power)
                    for head in found
                    for power in range(
                        1 + min(most, together - sum(head[first:]), self.total - sum(head))
                    )
                ]
        return found


def interpolate(values: dict[Powers, fmpz_poly]) -> None:
    """Replace the value at each member, given in order, by the coefficient of that monomial."""
    points, listed = list(values), list(values.values())
    axes = range(len(points[0]))
    # On a lower set, every axis must be differenced before any is expanded.
    # Two points need no expanding, since the Newton and monomial bases both start with 1, x.
    for transform, shortest in ((_divide_differences, 2), (_expand, 3)):
        for axis in axes:
            if max(point[axis] for point in points) + 1 < shortest:
                continue
            lines = _lines(points, axis, shortest)
            charge(sum(len(line) ** 2 for line in lines) * (STEP // 4 + 2 * len(listed[-1])))
            for line in lines:
                column = [listed[place] for place in line]
                transform(column)
                for place, value in zip(line, column, strict=True):
                    listed[place] = value
    values.update(zip(points, listed, strict=True))


def _lines(points: list[Powers], axis: int, shortest: int) -> list[list[int]]:
    """The places in the list of each run of points that differ only on this axis."""
    lines: dict[Powers, list[int]] = {}
    for place, point in enumerate(points):
        lines.setdefault(point[:axis] + point[axis + 1 :], []).append(place)
    return [line for line in lines.values() if len(line) >= shortest]


def _divide_differences(column: list[fmpz_poly]) -> None:
    """From values at 0, 1, 2, … to coefficients of 1, x, x(x − 1), …"""
    for order in range(1, len(column)):
        for place in range(len(column) - 1, order - 1, -1):
            column[place] -= column[place - 1]
    for order in range(2, len(column)):
        column[order] /= math.factorial(order)


def _expand(column: list[fmpz_poly]) -> None:
    """From coefficients of 1, x, x(x − 1), … to those of 1, x, x², …"""
    for node in range(len(column) - 2, 0, -1):
        for place in range(node, len(column) - 1):
            column[place] -= column[place + 1] * node
