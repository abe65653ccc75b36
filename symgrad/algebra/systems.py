"""Solves polynomial equations for some symbols, by factoring, case splits and substitution.

The result is a tree of cases with the identity behind each, so that it can be checked.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from symgrad.algebra.consequences import Assumed, Combined, Consequence, Factored, factored
from symgrad.algebra.failures import NeedsCases
from symgrad.algebra.field import polynomials
from symgrad.algebra.field.elements import Element
from symgrad.algebra.field.polynomials import Poly
from symgrad.algebra.scalars import Scalars
from symgrad.algebra.sign_sets import NEGATIVE
from symgrad.algebra.signs.zeros import factor_zeros
from symgrad.errors import InputError, Undecided
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import Point
from symgrad.syntax.node import Node


class AtValues(NamedTuple):
    """The factor is 0 at just these values of one symbol."""

    name: str
    branches: tuple[tuple[Node, "Split | None"], ...]


class AtQuotients(NamedTuple):
    """The factor's roots are top/bottom: scale·factor is the product of bottom·unknown − top."""

    unknown: Element
    scale: Element
    bottom: Element
    if_zero: "Split | None"
    branches: tuple[tuple[Element, "Split | None"], ...]


class NoRoot(NamedTuple):
    """scale·factor = base² − discriminant, and the discriminant is negative."""

    scale: Element
    base: Element
    discriminant: Element


# None is a factor that could not be solved.
Case = AtValues | AtQuotients | NoRoot | None


class Split(NamedTuple):
    """A case for each factor of an equation. Where no equation is left, None replaces the split."""

    equation: Factored
    cases: tuple[Case, ...]


@dataclass(frozen=True)
class Solved:
    # If a candidate gives no value for an unknown, that unknown is free.
    candidates: tuple[Point, ...]
    # How they were found, from which a checker can see whether there are others.
    argument: Split | None
    # All that was divided by, though it may be 0.
    divisors: tuple[Node, ...]


def solve(numbers: Scalars, equations: Sequence[Element], unknowns: Sequence[str]) -> Solved:
    """The values of the unknowns at which all of these elements may be 0."""
    solver = _Solver(numbers, unknowns)
    argument = solver.split([*map(Assumed, equations)])
    return Solved(tuple(_candidates(argument)), argument, tuple(solver.divisors))


def _candidates(split: Split | None) -> Iterator[Point]:
    if split is None:
        yield {}
        return
    for case in split.cases:
        if isinstance(case, AtValues):
            for value, rest in case.branches:
                yield from ({**later, case.name: value} for later in _candidates(rest))
        elif isinstance(case, AtQuotients):
            yield from _candidates(case.if_zero)
            for top, rest in case.branches:
                for later in _candidates(rest):
                    known = {nodes.symbol(name): each for name, each in later.items()}
                    value = nodes.substitute(top.over(case.bottom), known)
                    yield {**later, case.unknown.node().name: value}


def terms(element: Element, generators: Sequence[int]) -> dict[tuple[int, ...], Element]:
    """The numerator's non-zero coefficients as a polynomial in these generators, by exponents."""
    parts: dict[tuple[int, ...], Poly] = {(): element.top}
    for index in generators:
        parts = {
            (*powers, power): coefficient
            for powers, part in parts.items()
            for power, coefficient in enumerate(polynomials.coefficients_in(part, index))
            if coefficient
        }
    return {powers: element.field.element(part) for powers, part in parts.items()}


def powers_of(element: Element, index: int) -> list[Element]:
    """The numerator's coefficients in one generator, from the constant up."""
    return [element.field.element(c) for c in polynomials.coefficients_in(element.top, index)]


def substituted(numbers: Scalars, element: Element, point: Point) -> Element:
    """The element with expressions in place of some symbols. They must lie in those ranges."""
    values = {nodes.symbol(name): value for name, value in point.items()}
    generators = element.field.generators
    return element.mapped(
        numbers.field,
        lambda index: numbers.evaluate(nodes.substitute(generators[index].node, values)),
    )


class _Solver:
    def __init__(self, numbers: Scalars, unknowns: Sequence[str]) -> None:
        self.numbers, self.field, self.unknowns = numbers, numbers.field, unknowns
        self.divisors: dict[Node, None] = {}

    def split(self, equations: Sequence[Consequence]) -> Split | None:
        distinct = {each.value.key(): each for each in equations if each.value}
        if not distinct:
            return None
        simplest, *rest = sorted(map(self._factored, distinct.values()), key=_difficulty)
        return Split(simplest, tuple(self._case(factor, rest) for factor, _ in simplest.factors))

    def _has_unknown(self, element: Element) -> bool:
        return not element.symbols().isdisjoint(self.unknowns)

    def _factored(self, equation: Consequence) -> Factored:
        """Factor the equation, and keep apart the factors that an unknown could make 0."""
        found = factored(
            equation,
            may_vanish=lambda part: bool(part.symbols()) and 0 in self.numbers.signs(part),
            is_divisor=lambda part: not self._has_unknown(part),
        )
        self.divisors |= dict.fromkeys(divisor.node() for divisor, _ in found.divisors)
        return found

    def _case(self, factor: Element, rest: list[Factored]) -> Case:
        if (zeros := factor_zeros(factor.top, self.field)) is not None:
            name, values = zeros
            return AtValues(name, tuple((x, self._at({name: x}, rest)) for x in values))
        plain = self._plain_unknowns(factor, [each.value for each in rest])
        if not plain:
            return None
        index = min(plain, key=lambda k: self._cost(powers_of(factor, k)))
        unknown, powers, one = self.field.generator(index), powers_of(factor, index), self.field.one
        if len(powers) == 2:
            return self._quotients(factor, index, one, powers[1], [-powers[0]], rest)
        if len(powers) > 3:
            return None
        c, b, a = powers
        discriminant = b * b - (a * c).times(4)
        if self.numbers.signs(discriminant) == NEGATIVE:
            return NoRoot(a.times(4), a.times(2) * unknown + b, discriminant)
        if self._has_unknown(discriminant):
            return None
        try:
            root = self.numbers.evaluate(nodes.call("sqrt", discriminant.node()))
        except (InputError, Undecided, NeedsCases):
            return None
        return self._quotients(factor, index, a.times(4), a.times(2), [-b - root, root - b], rest)

    def _at(self, point: Point, equations: list[Factored]) -> Split | None:
        one = self.field.one
        return self.split(
            [Combined(substituted(self.numbers, x.value, point), ((one, x),)) for x in equations]
        )

    def _quotients(
        self,
        factor: Element,
        index: int,
        scale: Element,
        bottom: Element,
        tops: list[Element],
        rest: list[Factored],
    ) -> AtQuotients:
        unknown, degree, vanishing = self.field.generator(index), len(tops), Assumed(bottom)
        if_zero: list[Consequence] = [vanishing]
        if self._factored(vanishing).factors:
            # The factor's leading coefficient is bottom over its degree.
            highest = unknown**degree / self.field.number(degree)
            parts = ((self.field.one, Assumed(factor)), (-highest, vanishing))
            if_zero += [Combined(factor - highest * bottom, parts), *rest]
        branches = (
            (top, self.split([_at_quotient(each, index, top, bottom) for each in rest]))
            for top in tops
        )
        return AtQuotients(unknown, scale, bottom, self.split(if_zero), tuple(branches))

    def _plain_unknowns(self, factor: Element, rest: list[Element]) -> list[int]:
        """The factor's generators that are unknowns and stand in no function, the last first."""
        used = [self.field.generators[k] for each in (factor, *rest) for k in each.used()]
        inside = {name for g in used if g.node.op != "symbol" for name in g.symbols}
        plain = (name for name in reversed(self.unknowns) if name not in inside)
        indices = (self.field.index(nodes.symbol(name)) for name in plain)
        return [index for index in indices if index is not None and index in factor.used()]

    def _cost(self, powers: list[Element]) -> tuple[int, bool, bool, bool]:
        """It is best to solve a linear equation, and to divide by a number."""
        leading = powers[-1]
        may_vanish = 0 in self.numbers.signs(leading)
        return len(powers), may_vanish, self._has_unknown(leading), leading.rational is None


def _difficulty(equation: Factored) -> tuple[int, int, int]:
    factors = [factor.top for factor, _ in equation.factors]
    degree = max((int(factor.total_degree()) for factor in factors), default=0)
    return degree, len(factors), sum(map(len, factors))


def _at_quotient(equation: Factored, index: int, top: Element, bottom: Element) -> Consequence:
    """An equation with top/bottom for one generator, times the power of bottom that clears it."""
    field, powers = top.field, powers_of(equation.value, index)
    degree, scaled = len(powers) - 1, bottom * field.generator(index)
    if not degree:
        return equation
    cleared = [c * bottom ** (degree - k) for k, c in enumerate(powers)]
    # scaled^k − top^k is a multiple of scaled − top.
    multiple = field.sum(
        c * scaled**j * top ** (k - 1 - j) for k, c in enumerate(cleared) for j in range(k)
    )
    value = field.sum(c * top**k for k, c in enumerate(cleared))
    return Combined(value, ((bottom**degree, equation), (-multiple, Assumed(scaled - top))))
