"""Verifies the cylindrical decomposition that `algebra/signs/curves.py` proposes, through `decide`.

At one y of each slice, it proves the zeros and the signs between them. Over the whole slice, it
proves that no zero is repeated, meets another or reaches an end of the range. Simple zeros move
continuously, so the sign pattern is the same throughout (delineability).
"""

import itertools
from collections.abc import Iterable, Sequence

from symgrad.algebra.bezout import combination
from symgrad.algebra.field.polynomials import Poly
from symgrad.algebra.signs import line
from symgrad.algebra.signs.algebraic import X
from symgrad.algebra.signs.curves import Branch, Curves, Slice
from symgrad.checks.unknowns.confirming import (
    RELATION_OF_SIGN,
    confirm,
    confirm_claims,
    confirm_no_other_zero,
    holds,
    in_algebra,
    membership_claims,
    new_symbol,
    require,
)
from symgrad.mdp.model import Model
from symgrad.runtime.caches import cached_property
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import REALS, Interval
from symgrad.syntax.node import ZERO, Node


class Decomposition:
    """A verified decomposition. Each method returns what is proved, or raises Unconfirmed."""

    def __init__(self, model: Model, formula: Node, curves: Curves) -> None:
        self.curves, self.y = curves, curves.y
        self.x = new_symbol("x", model.ranges)
        # x is a plain symbol here, which stands for the coordinate.
        self.plane = in_algebra(model, {self.x.name: REALS}, self.x.name, self.y.name)
        self._plain = in_algebra(model, {})
        self.factors = [self.tree(poly) for poly in curves.factors]
        powers = map(nodes.power, map(curves.tree, curves.factors), curves.multiplicities)
        self._closed = nodes.mul(curves.rest, *powers)
        confirm(model, formula, "==", self._closed)
        if curves.rest is not ZERO:
            confirm(self._plain, curves.rest, "!=", ZERO)
        self._zeros: dict[tuple[int, Node], list[Node]] = {}
        self._signed: set[Slice] = set()

    def tree(self, poly: Poly) -> Node:
        return self.curves.tree(poly, self.x)

    def on(self, where: Interval) -> Model:
        """A model with no states, for claims about y in this range."""
        return self._plain.restricted({self.y.name: where})

    def _at(self, tree: Node, x: Node) -> Node:
        return nodes.substitute(tree, {self.x: x})

    def _across(self, y: Node, span: Interval) -> Model:
        """A model with no states, for claims about x in this range at one y."""
        return in_algebra(self._plain, {self.y.name: Interval.only(y), self.x.name: span})

    def slices(self, marks: Sequence[Node] = (), cuts: Iterable[Poly] = ()) -> list[Slice]:
        """The slices of `Curves.slices`, each one verified."""
        found = self.curves.slices(marks, cuts)
        covered = line.joined([each.where for each in found])
        require(len(covered) == 1 and line.same_interval(covered[0], self.curves.y_range))
        for each in found:
            require(line.contains(each.where, each.y))
            if [part.sign for part in each.parts] == [0]:
                confirm(self.on(each.where), self._closed, "==", ZERO)
                continue
            if each not in self._signed:
                self._confirm_parts(each)
                self._signed.add(each)
            if each.where.point is None:
                self._confirm_steady(each.where, marks)
        return found

    def _confirm_parts(self, checked: Slice) -> None:
        coordinate, there = self.curves.x, self.on(Interval.only(checked.y))
        zeros = [part.span.point for part in checked.parts if part.span.point]
        require([part.span for part in checked.parts] == line.cut(self.curves.x_range, zeros))
        pieces = line.cut(there.ranges[coordinate.name], [*map(coordinate.symbol_at, zeros)])
        for piece, (span, sign, branch) in zip(pieces, checked.parts, strict=True):
            if branch is None:
                stretch = there.restricted({coordinate.name: piece})
                confirm(stretch, self._closed, RELATION_OF_SIGN[sign], ZERO)
            else:
                ranked = self.zeros(branch.factor, checked.y)[branch.rank :]
                require(not sign and ranked and ranked[0] is span.point)

    def zeros(self, factor: int, y: Node) -> list[Node]:
        """All of a factor's zeros in the range of x, in order."""
        if (factor, y) not in self._zeros:
            span, tree = self.curves.x_range, self.factors[factor]
            pieces = line.cut(span, self.curves.zeros_of(factor, y))
            zeros = [piece.point for piece in pieces if piece.point]
            confirm_no_other_zero(self._across(y, span), tree, self.x.name, zeros)
            for k, piece in enumerate(pieces):
                if piece.point is None:
                    continue
                if "number" in (y.op, piece.point.op):
                    confirm(self._across(y, piece), tree, "==", ZERO)
                else:
                    self._confirm_a_zero(factor, y, pieces[k - 1], pieces[k + 1])
            self._zeros[factor, y] = zeros
        return self._zeros[factor, y]

    def _confirm_a_zero(self, factor: int, y: Node, below: Interval, above: Interval) -> None:
        """A divisor changes sign between the stretches. The checker cannot put in an irrational x
        and an irrational y and see 0, since it knows of no relation between them."""
        divisor, quotient = map(self.tree, self.curves.simple_divisor(factor, y))
        there = self._across(y, REALS)
        confirm(there, self.factors[factor], "==", nodes.mul(divisor, quotient))
        sides = (self._at(divisor, line.inner_point(side)) for side in (below, above))
        confirm(there, nodes.mul(*sides), "<", ZERO)

    def eliminated(self, factor: int, other: Node, hint: Poly) -> Node:
        """A polynomial in y that is 0 wherever the factor and `other` are. `hint` is the latter."""
        found, first, second = map(self.tree, combination(self.curves.factors[factor], hint, X))
        require(self.x.name not in nodes.names_in("symbol", found))
        total = nodes.add(nodes.mul(first, self.factors[factor]), nodes.mul(second, other))
        confirm(self.plane, total, "==", found)
        return found

    @cached_property
    def _moving(self) -> list[int]:
        """The factors that have x."""
        return [k for k, tree in enumerate(self.factors) if self.x in nodes.walk(tree)]

    @cached_property
    def _changes(self) -> list[Node]:
        """Polynomials in y. One is 0 wherever zeros meet, go to infinity or fill the range."""
        polys, span = self.curves.factors, self.curves.x_range
        found = [tree for k, tree in enumerate(self.factors) if k not in self._moving]
        for k in self._moving:
            slope = nodes.partial(self.factors[k], self.x.name)
            found.append(self.eliminated(k, slope, polys[k].derivative(X)))
            if span.low is None or span.high is None:
                powers = self.curves.powers(k)
                terms = (nodes.mul(c, nodes.power(self.x, n)) for n, c in enumerate(powers) if n)
                confirm(self.plane, self.factors[k], "==", nodes.add(powers[0], *terms))
                found.append(powers[-1])
        for first, second in itertools.combinations(self._moving, 2):
            found.append(self.eliminated(first, self.factors[second], polys[second]))
        return found

    def _confirm_steady(self, where: Interval, marks: Sequence[Node]) -> None:
        there, span = self.on(where), self.curves.x_range
        for polynomial in self._changes:
            confirm(there, polynomial, "!=", ZERO)
        for k, x in itertools.product(self._moving, (span.low, span.high, *marks)):
            # A simple zero that stays at x keeps all the others away from it.
            if x is not None and not holds(there, self._at(self.factors[k], x), "!=", ZERO):
                confirm(there, self._at(self.factors[k], x), "==", ZERO)

    def confirm_form(self, form: Node, branch: Branch, slices: Sequence[Slice]) -> None:
        """Confirm that a formula in y is the branch's x on each of these slices."""
        for each in slices:
            confirm(self.on(each.where), self._at(self.factors[branch.factor], form), "==", ZERO)
            zeros = self.zeros(branch.factor, each.y)
            between = (line.inner_point(Interval(*two)) for two in itertools.pairwise(zeros))
            low, high = [None, *between, None][branch.rank : branch.rank + 2]
            alone = line.intersect(self.curves.x_range, Interval(low, high))
            assert alone is not None
            confirm_claims(self.on(Interval.only(each.y)), membership_claims(form, alone))

    def limit(self, cell: Slice, branch: Branch, upper: bool) -> Node | None:
        """The x that a branch tends to at an end of an open slice, or None if none was found."""
        found = self.curves.limit(cell, branch, upper)
        if found is None:
            return None
        tree, end = self.factors[branch.factor], cell.where.high if upper else cell.where.low
        assert end is not None and found.fences.low and found.fences.high
        # The branch starts between the fences, never meets one, and can tend only to a zero.
        require(line.contains(cell.where, found.start))
        require(line.contains(found.fences, self.zeros(branch.factor, found.start)[branch.rank]))
        ends = (found.start, end, True, False) if upper else (end, found.start, False, True)
        for fence in (found.fences.low, found.fences.high):
            confirm(self.on(Interval(*ends)), self._at(tree, fence), "!=", ZERO)
        closed = Interval(found.fences.low, found.fences.high, True, True)
        confirm_no_other_zero(self._across(end, closed), tree, self.x.name, [found.x])
        return found.x
