"""Where an update in one parameter ends for each discount, and which discount is best for J."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

from symgrad.algebra.failures import NeedsCases
from symgrad.algebra.field.elements import Element
from symgrad.algebra.field.polynomials import Poly, exact_quotient
from symgrad.algebra.scalars import Scalars
from symgrad.algebra.signs import line
from symgrad.algebra.signs.constants import compare, constant
from symgrad.algebra.signs.curves import Branch, Part, Slice
from symgrad.algebra.signs.enclosure import decimal
from symgrad.checks.unknowns.confirming import confirm, require
from symgrad.checks.unknowns.decompositions import Decomposition
from symgrad.checks.unknowns.limits import limit_at_end
from symgrad.checks.unknowns.moving_points import place_of
from symgrad.errors import InputError, Undecided
from symgrad.mdp.model import Model
from symgrad.results.answers import BestDiscount, Ending, Place
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import Interval
from symgrad.syntax.node import Node

_PLOTTED = 48


class _Level(NamedTuple):
    """A value that J's limit has for all discounts in `where`, or only tends to at that one."""

    value: Node
    where: Interval
    is_reached: bool


class Endings:
    """The flow from a rational value of the coordinate. It stands in for that of `first`, the
    parameter's true start, which is where the flow is said to stay if the update is 0."""

    def __init__(
        self,
        model: Model,
        decomposition: Decomposition,
        objective: Element,
        start: Node,
        first: Node,
    ) -> None:
        self._model, self._decomposition, self._curves = model, decomposition, decomposition.curves
        self._objective, self._start, self._first = objective, start, first
        self._symbol = str(model.discount_symbol)
        # This refuses a J with other symbols in it.
        self._top, self._bottom = map(decomposition.tree, self._curves.in_plane(objective))
        for closed in (objective.node(), self._value(self._curves.x.node, decomposition.y)):
            confirm(model, Node("J"), "==", closed)

    def _end(self, each: Slice) -> Part | int:
        """The zero that the flow tends to, or the side of the range that it runs to."""
        position = next(
            k for k, part in enumerate(each.parts) if line.contains(part.span, self._start)
        )
        part = each.parts[position]
        if not part.sign:
            return part if part.branch else Part(Interval.only(self._start), 0)
        following = position + part.sign
        return each.parts[following] if 0 <= following < len(each.parts) else part.sign

    def _kind(self, each: Slice) -> Branch | int | None:
        """A key for the flow's limit on the slice. None is the start, where the update is 0."""
        end = self._end(each)
        return end if isinstance(end, int) else end.branch

    def _at_the_side(self, side: int, where: Interval) -> Node | int:
        """J's limit at one end of the parameter's range, or its sign if it is infinite."""
        numbers = Scalars({**self._model.ranges, self._symbol: where}, as_written=True)
        value, name = numbers.adopt(self._objective), self._curves.x.name
        return limit_at_end(self._decomposition.on(where), value, name, side > 0)

    def _value(self, x: Node, y: Node) -> Node:
        """J's closed form, with these in place of the coordinate and the discount."""
        quotient = nodes.div(self._top, self._bottom)
        return nodes.substitute(quotient, {self._decomposition.x: x, self._decomposition.y: y})

    def listed(self) -> list[Ending]:
        slices = self._decomposition.slices([self._start])
        found = []
        for _, run in itertools.groupby(slices, key=self._kind):
            alike = list(run)
            (where,) = line.joined([each.where for each in alike])
            found.append(self._ending(alike, where))
        return found

    def _ending(self, slices: list[Slice], where: Interval) -> Ending:
        end = self._end(slices[0])
        if isinstance(end, int):
            limit = self._at_the_side(end, where)
            return Ending(where, end, limit, self._curve(where, limit, None))
        if end.branch is None:
            place = Place(self._first, self._curves.x.at(self._first))
        else:
            place = place_of(self._decomposition, slices, where, end)
        value = None
        if place.coordinate is not None:
            value = self._value(place.coordinate, where.point or nodes.symbol(self._symbol))
            with suppress(InputError, Undecided, NeedsCases):
                shorter = Scalars({self._symbol: where}).evaluate(value).node()
                confirm(self._decomposition.on(where), value, "==", shorter)
                value = shorter
        elif self._curves.x.name not in self._objective.symbols():
            value = self._objective.node()
        return Ending(where, place, value, self._curve(where, value, end.branch))

    def _curve(
        self, where: Interval, value: Node | int | None, branch: Branch | None
    ) -> tuple[tuple[float, float], ...]:
        if isinstance(value, int):
            return ()
        assert where.low is not None and where.high is not None
        low, high = decimal(where.low), decimal(where.high)
        fractions = [1e-4, *(k / _PLOTTED for k in range(1, _PLOTTED)), 1 - 1e-4]
        inner = (
            Fraction(low + (high - low) * fraction).limit_denominator(10**6)
            for fraction in fractions
        )
        discounts = [y for y in map(nodes.number, inner) if line.contains(where, y)]
        points = []
        for y in [where.point] if where.point else discounts:
            if value is not None:
                there = nodes.substitute(value, {nodes.symbol(self._symbol): y})
            else:
                assert branch is not None
                there = self._value(self._curves.zero_on(branch, y), y)
            points.append((decimal(y), decimal(there)))
        return tuple(points)

    def best(self, endings: list[Ending]) -> BestDiscount:
        """The best discount. J's limit is monotone between the cuts, so only those are compared."""
        if any(isinstance(ending.objective, int) for ending in endings):
            raise Undecided("J has no finite limit for some discounts")
        turns = {
            kind: self._turns(kind) for kind in map(self._kind, self._curves.slices([self._start]))
        }
        ends = (
            self._in_plane(nodes.sub(nodes.symbol(self._symbol), end))
            for end in self._curves.y_range.closed_ends
        )
        cuts = [*map(self._in_plane, turns.values()), *ends]
        slices = self._decomposition.slices([self._start], cuts)
        levels = [level for each in slices for level in self._levels(each, turns)]
        top = levels[0].value
        for level in levels:
            if compare(level.value, top) > 0:
                top = level.value
        highest = [level for level in levels if not compare(level.value, top)]
        for level in levels:
            confirm(self._model, level.value, "==" if level in highest else "<", top)
        require(highest)
        reached = line.joined([level.where for level in highest if level.is_reached])
        return BestDiscount(reached, top, None if reached else highest[0].where.point)

    def _in_plane(self, tree: Node) -> Poly:
        """The numerator of a rational function of the discount."""
        return self._curves.in_y(Scalars({self._symbol: self._curves.y_range}).evaluate(tree))

    def _turns(self, kind: Branch | int | None) -> Node:
        """A function of the discount. J's limit is strictly monotone on a slice where that is
        never 0, and constant if it is the number 0."""
        decomposition = self._decomposition
        if not isinstance(kind, Branch):
            limit = self._without_branch(kind)
            numbers = Scalars({self._symbol: self._curves.y_range})
            found = numbers.evaluate(limit).diff(self._symbol).node()
            confirm(decomposition.plane, nodes.partial(limit, self._symbol), "==", found)
            return found
        curve, top, bottom = decomposition.factors[kind.factor], self._top, self._bottom

        def along(tree: Node) -> Node:
            x, y = decomposition.x.name, self._symbol
            return nodes.sub(
                nodes.mul(nodes.partial(tree, y), nodes.partial(curve, x)),
                nodes.mul(nodes.partial(tree, x), nodes.partial(curve, y)),
            )

        slope = nodes.sub(nodes.mul(along(top), bottom), nodes.mul(top, along(bottom)))
        hint = self._curves.slope_along(kind.factor, self._objective)
        multiple = exact_quotient(hint, self._curves.factors[kind.factor])
        if multiple is None:
            return decomposition.eliminated(kind.factor, slope, hint)
        confirm(decomposition.plane, slope, "==", nodes.mul(decomposition.tree(multiple), curve))
        return nodes.ZERO

    def _without_branch(self, side: int | None) -> Node:
        """J at the start or at a side, as a function of the discount on all of its range."""
        if side is None:
            return self._value(self._curves.x.at(self._first), nodes.symbol(self._symbol))
        limit = self._at_the_side(side, self._curves.y_range)
        if isinstance(limit, int):
            raise Undecided("J has no finite limit for some discounts")
        return limit

    def _levels(self, each: Slice, turns: dict[Branch | int | None, Node]) -> Iterator[_Level]:
        end, kind, symbol = self._end(each), self._kind(each), nodes.symbol(self._symbol)

        def level(y: Node, x: Node | None) -> Node:
            if isinstance(kind, Branch):
                return self._limit(x, y)
            return self._simplest(nodes.substitute(self._without_branch(kind), {symbol: y}))

        if each.where.point is not None or turns[kind] is nodes.ZERO:
            yield _Level(
                level(each.y, None if isinstance(end, int) else end.span.point), each.where, True
            )
            return
        confirm(self._decomposition.on(each.where), turns[kind], "!=", nodes.ZERO)
        for upper, y in ((False, each.where.low), (True, each.where.high)):
            assert y is not None
            x = self._decomposition.limit(each, kind, upper) if isinstance(kind, Branch) else None
            yield _Level(level(y, x), Interval.only(y), False)

    def _limit(self, x: Node | None, y: Node) -> Node:
        """What J tends to at a point of the plane, which may be on the edge of the ranges."""
        if x is not None:
            with suppress(InputError):
                return self._simplest(self._value(x, y))
        raise Undecided("no limit of J was found where a fixed point leaves the range")

    def _simplest(self, value: Node) -> Node:
        shorter = constant(value).node()
        confirm(self._model, value, "==", shorter)
        return shorter
