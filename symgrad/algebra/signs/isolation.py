"""The common zeros of a few elements: candidates by elimination, refined by Newton's method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from flint import arb, arb_mat

from symgrad.algebra.bezout import combination
from symgrad.algebra.consequences import Assumed, Combined, Consequence, Factored, factored
from symgrad.algebra.field import polynomials
from symgrad.algebra.field.elements import Element
from symgrad.algebra.precision import working_precision
from symgrad.algebra.signs.coordinates import Coordinate
from symgrad.algebra.signs.enclosure import ball
from symgrad.algebra.signs.on_ranges import signs
from symgrad.algebra.signs.zeros import factor_zeros
from symgrad.errors import Undecided
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import Point
from symgrad.syntax.node import Node

_PRECISION, _NEWTON_STEPS = 384, 6


class Confined(NamedTuple):
    """An equation in one symbol that holds at every common zero, and its solutions."""

    equation: Factored
    values: list[Node]


def possible_values(elements: Sequence[Element], names: Sequence[str]) -> dict[str, Confined]:
    """The candidates for each symbol. Raises Undecided if the zeros may form a curve."""
    field = elements[0].field
    indices = {name: Coordinate.of(name, *elements).index for name in names}
    if any(index not in indices.values() for element in elements for index in element.used()):
        raise Undecided("the closed forms are no quotients of polynomials over the rationals")
    not_isolated = Undecided("the fixed points may not be isolated")

    def trimmed(equation: Consequence) -> Factored:
        if not equation.value:
            raise not_isolated
        return factored(equation, lambda part: 0 in signs(part))

    def without(index: int, first: Factored, second: Factored) -> Factored:
        rest, a, b = map(field.element, combination(first.value.top, second.value.top, index))
        return trimmed(Combined(rest, ((a, first), (b, second))))

    def size(equation: Factored) -> int:
        return len(equation.value.top)

    found, given = {}, [trimmed(Assumed(element)) for element in elements]
    for name, kept in indices.items():
        left = given
        for index in indices.values():
            having = sorted((each for each in left if index in each.value.used()), key=size)
            if index != kept and having:
                left = [each for each in left if each not in having]
                left += [without(index, having[0], other) for other in having[1:]]
        if not left:
            raise not_isolated
        found[name] = Confined(min(left, key=size), [])
        for part, _ in found[name].equation.factors:
            zeros = factor_zeros(part.top, field)
            if zeros is None:
                raise Undecided("a resultant's degree is too high")
            found[name].values.extend(zeros[1])
    return found


@dataclass(frozen=True)
class Box:
    """Balls around a point, by symbol."""

    balls: dict[str, arb]

    def middle(self, tree: Node) -> Fraction | None:
        """A rational near the tree's value."""
        with working_precision(_PRECISION):
            return _middle(ball(tree, self.balls))

    def centre(self) -> dict[str, Fraction] | None:
        found = {name: self.middle(nodes.symbol(name)) for name in self.balls}
        known = {name: value for name, value in found.items() if value is not None}
        return known if len(known) == len(found) else None

    def decimal(self, tree: Node) -> float | None:
        """The tree's value on the box, if its ball is narrow enough to fix a float."""
        with working_precision(_PRECISION):
            value = ball(tree, self.balls)
            if not value.is_finite() or not value.rad() < (1 + abs(value)) * 2.0**-64:
                return None
            return 0.0 if value.contains(0) else float(value.mid())


class VectorField:
    """A square system, with one element for each symbol. Each is smooth inside the ranges."""

    def __init__(self, elements: Sequence[Element], names: Sequence[str]) -> None:
        self._names = names
        self.values = [element.node() for element in elements]
        self.slopes = [[element.diff(name).node() for name in names] for element in elements]

    def around(self, point: Point) -> Box:
        with working_precision(_PRECISION):
            return Box({name: ball(point[name], {}) for name in self._names})

    def far_from_zero(self, box: Box) -> int | None:
        """The index of a component whose ball on the box excludes 0, if there is one."""
        with working_precision(_PRECISION):
            values = (ball(value, box.balls) for value in self.values)
            return next((k for k, value in enumerate(values) if value > 0 or value < 0), None)

    def _column(self, balls: Mapping[str, arb]) -> arb_mat:
        return arb_mat([[ball(value, balls)] for value in self.values])

    def _jacobian(self, balls: Mapping[str, arb]) -> arb_mat:
        return arb_mat([[ball(slope, balls) for slope in row] for row in self.slopes])

    def polished(self, guess: Sequence[float]) -> Box:
        """The point that Newton's method reaches from a guess. It proves nothing."""
        exact = (nodes.number(Fraction(value)) for value in guess)
        balls = self.around(dict(zip(self._names, exact, strict=True))).balls
        with working_precision(_PRECISION):
            for _ in range(_NEWTON_STEPS):
                step = self._jacobian(balls).solve(self._column(balls), nonstop=True)
                balls = {n: (balls[n] - step[k, 0]).mid() for k, n in enumerate(self._names)}
        return Box(balls)

    def inverse(self, near: Box) -> list[list[Node]] | None:
        """Rationals near the inverse of the Jacobian, if it seems to have one."""
        count = range(len(self._names))
        with working_precision(_PRECISION):
            unit = arb_mat([[int(i == j) for j in count] for i in count])
            found = self._jacobian(near.balls).solve(unit, nonstop=True)
            rows = [[_middle(found[i, j]) for j in count] for i in count]
        if any(None in row for row in rows):
            return None
        return [[nodes.number(entry or 0) for entry in row] for row in rows]


def _middle(value: arb) -> Fraction | None:
    """The ball's midpoint as a rational, or None unless it is finite and of a moderate size."""
    if not value.is_finite() or not abs(value) < 2**_PRECISION:
        return None
    scaled = (value.mid() * 2**_PRECISION).floor().mid()
    return polynomials.to_fraction(scaled.fmpq()) / (1 << _PRECISION)
