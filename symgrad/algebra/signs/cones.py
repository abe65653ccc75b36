"""Certificates that a polynomial is non-negative on a product of simplices.

The method is successive difference substitution (Yang 2005). In barycentric coordinates the
polynomial is homogeneous, and if no coefficient is negative, that is the certificate. Otherwise a
simplex is cut where two coordinates are equal, and the larger is replaced by their difference.

>>> (x,) = fmpq_mpoly_ctx.get(("x",), "lex").gens()
>>> unit = interval(0, Coordinate(x, strict=True), Coordinate(1 - x, strict=True))
>>> reason_for_sign(1 - x**2, True, [unit])  # 1 − x² = 2·x·(1 − x) + (1 − x)²
Combination(scale=1, coordinates=(x, -x + 1), terms={(1, 1): 2, (0, 2): 1})
"""

import itertools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from flint import fmpq, fmpq_mpoly_ctx

from symgrad.algebra.field import polynomials
from symgrad.algebra.field.polynomials import Poly, to_fmpq
from symgrad.runtime.work import STEP, charge

_MOST_CUTS = 10
_MOST_COEFFICIENTS = 30_000


class Coordinate(NamedTuple):
    """A polynomial that is known to be at least 0, or above 0 if strict."""

    poly: Poly
    strict: bool


class Simplex(NamedTuple):
    coordinates: tuple[Coordinate, ...]
    # The number 1, and each of the simplex's variables, as a combination of its coordinates.
    unit: tuple[Fraction, ...]
    variables: dict[int, tuple[Fraction, ...]]


class Combination(NamedTuple):
    """`scale` times the polynomial is the sum of these monomials in the coordinates."""

    scale: int
    coordinates: tuple[Poly, ...]
    terms: dict[tuple[int, ...], int]


class Cut(NamedTuple):
    at: Poly
    # The reasons where that is above 0, and where it is not.
    above: "Reason"
    below: "Reason"


class Either(NamedTuple):
    """A case split on a closed interval: x − a > 0 or b − x > 0, since their sum is positive."""

    ends: tuple[Poly, Poly]
    reasons: tuple["Reason", "Reason"]


Reason: TypeAlias = Combination | Cut | Either


def interval(variable: int, low: Coordinate, high: Coordinate) -> Simplex:
    """The interval from a to b as a simplex, given its coordinates x − a and b − x."""
    origin = [0] * low.poly.context().nvars()
    a, b = (polynomials.to_fraction(end(*origin)) for end in (-low.poly, high.poly))
    return Simplex((low, high), (1 / (b - a),) * 2, {variable: (b / (b - a), a / (b - a))})


def reason_for_sign(
    poly: Poly, strict: bool, simplices: Sequence[Simplex], facts: Sequence[Coordinate] = ()
) -> Reason | None:
    """Return why the polynomial is above 0, or at least 0, or None if no reason was found."""
    for fact in facts:
        ratio = poly.leading_coefficient() / fact.poly.leading_coefficient()
        if ratio > 0 and poly == fact.poly * ratio and fact.strict >= strict:
            return Combination(int(ratio.q), (fact.poly,), {(1,): int(ratio.p)})
    present = set(polynomials.variables(poly))
    used = [simplex for simplex in simplices if present & simplex.variables.keys()]
    form = _as_form(poly, used)
    if form is None:
        return None
    numbers = itertools.count()
    blocks = [[next(numbers) for _ in simplex.coordinates] for simplex in used]
    coordinates = [coordinate for simplex in used for coordinate in simplex.coordinates]
    return _Search(blocks, strict).from_the_ends(form, coordinates)


def _as_form(poly: Poly, simplices: Sequence[Simplex]) -> Poly | None:
    """Return the polynomial in the coordinates, homogeneous in those of each simplex."""
    terms = [(tuple(map(int, powers)), coefficient) for powers, coefficient in poly.terms()]

    def degree(simplex: Simplex, powers: tuple[int, ...]) -> int:
        return sum(powers[variable] for variable in simplex.variables)

    degrees = [max(degree(simplex, powers) for powers, _ in terms) for simplex in simplices]
    count = math.prod(
        math.comb(most + len(simplex.variables), most)
        for simplex, most in zip(simplices, degrees, strict=True)
    )
    if count > _MOST_COEFFICIENTS:
        return None
    charge(STEP * (count + len(terms)))
    size = max(1, sum(len(simplex.coordinates) for simplex in simplices))
    ring = fmpq_mpoly_ctx.get(("c", size), "lex")
    if not simplices:
        return ring.constant(poly.leading_coefficient())

    # Each simplex's first place stands for its unit, and pads the terms of lower degree.
    padded = {}
    for powers, coefficient in terms:
        row: list[int] = []
        for simplex, most in zip(simplices, degrees, strict=True):
            row += [most - degree(simplex, powers), *(powers[k] for k in simplex.variables)]
        padded[tuple(row)] = coefficient
    images, unused = [], iter(ring.gens())
    for simplex in simplices:
        own = [next(unused) for _ in simplex.coordinates]
        for weights in (simplex.unit, *simplex.variables.values()):
            parts = (x * to_fmpq(weight) for x, weight in zip(own, weights, strict=True))
            images.append(sum(parts, ring.constant(0)))
    return ring.from_dict(padded).compose(*images)


class _Search:
    def __init__(self, blocks: list[list[int]], strict: bool) -> None:
        self._blocks, self._strict = blocks, strict
        self._pairs = [pair for block in blocks for pair in itertools.combinations(block, 2)]
        self._coefficients_left = _MOST_COEFFICIENTS

    def from_the_ends(self, form: Poly, coordinates: list[Coordinate]) -> Reason | None:
        """Return a reason, with a strict coordinate in each simplex if the sign is to be strict."""
        closed = [b for b in self._blocks if not any(coordinates[k].strict for k in b)]
        if not self._strict or not closed:
            return self._by_cuts(form, coordinates, 0)
        reasons = []
        for end in closed[0]:
            away = _replaced(coordinates, end, Coordinate(coordinates[end].poly, True))
            reason = self.from_the_ends(form, away)
            if reason is None:
                return None
            reasons.append(reason)
        low, high = (coordinates[end].poly for end in closed[0])
        return Either((low, high), (reasons[0], reasons[1]))

    def _by_cuts(self, form: Poly, coordinates: list[Coordinate], cuts: int) -> Reason | None:
        charge(STEP * len(form))
        self._coefficients_left -= len(form)
        coefficients = form.coeffs()
        if min(coefficients) > 0:
            return self._combination(form, coordinates)
        fails_at_the_centre = sum(coefficients, fmpq(0)) < 0
        if fails_at_the_centre or cuts == _MOST_CUTS or self._coefficients_left < 0:
            return None
        # The second of the pair must be able to keep its simplex away from the origin.
        pair = self._pairs[cuts % len(self._pairs)]
        first, second = sorted(pair, key=lambda k: coordinates[k].strict)
        gap = coordinates[second].poly - coordinates[first].poly
        reasons = []
        for larger, smaller, new in (
            (second, first, Coordinate(gap, True)),
            (first, second, Coordinate(-gap, False)),
        ):
            images = list(form.context().gens())
            images[larger] += images[smaller]
            narrower = _replaced(coordinates, larger, new)
            reason = self._by_cuts(form.compose(*images), narrower, cuts + 1)
            if reason is None:
                return None
            reasons.append(reason)
        return Cut(gap, *reasons)

    def _combination(self, form: Poly, coordinates: list[Coordinate]) -> Combination | None:
        scale = math.lcm(*(int(coefficient.q) for coefficient in form.coeffs()))
        terms = {
            tuple(map(int, powers[: len(coordinates)])): int((coefficient * scale).p)
            for powers, coefficient in form.terms()
        }
        loose = [k for k, coordinate in enumerate(coordinates) if not coordinate.strict]
        if self._strict and all(any(powers[k] for k in loose) for powers in terms):
            return None
        return Combination(scale, tuple(coordinate.poly for coordinate in coordinates), terms)


def _replaced(coordinates: list[Coordinate], place: int, new: Coordinate) -> list[Coordinate]:
    return [*coordinates[:place], new, *coordinates[place + 1 :]]
