"""Consequences of polynomial equations, each with the identity that derives it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from symgrad.algebra.field import polynomials
from symgrad.algebra.field.elements import Element
from symgrad.runtime.caches import cached_property

Powers = tuple[tuple[Element, int], ...]


@dataclass(frozen=True, eq=False)
class Assumed:
    value: Element


@dataclass(frozen=True, eq=False)
class Combined:
    """The value is the sum of these multiples of other consequences."""

    value: Element
    terms: tuple[tuple[Element, "Consequence"], ...]


@dataclass(frozen=True, eq=False)
class Factored:
    """The source is the unit, which is never 0, times the divisors and the factors.

    So one of the factors is 0, unless a divisor is.
    """

    source: "Consequence"
    unit: Element
    divisors: Powers
    factors: Powers

    @cached_property
    def value(self) -> Element:
        return math.prod((factor for factor, _ in self.factors), start=self.unit.field.one)


Consequence = Assumed | Combined | Factored


def factored(
    source: Consequence,
    may_vanish: Callable[[Element], bool],
    is_divisor: Callable[[Element], bool] = lambda _: False,
) -> Factored:
    field = source.value.field
    unit = source.value.top
    divisors: list[tuple[Element, int]] = []
    factors: list[tuple[Element, int]] = []
    for poly, power in polynomials.factor(unit)[1]:
        if may_vanish(factor := field.element(poly)):
            unit = field.current(unit) / field.current(poly) ** power
            (divisors if is_divisor(factor) else factors).append((factor, power))
    rest = field.element(unit, source.value.bottom)
    return Factored(source, rest, tuple(divisors), tuple(factors))
