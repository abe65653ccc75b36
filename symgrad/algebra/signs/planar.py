"""Exact signs in two symbols, by cylindrical decomposition, where a box is too coarse."""

from collections.abc import Iterator

from symgrad.algebra.field import polynomials
from symgrad.algebra.field.elements import Element
from symgrad.algebra.sign_sets import Signs, product_signs
from symgrad.algebra.signs.curves import Curves, Slice
from symgrad.algebra.signs.on_ranges import signs
from symgrad.errors import OutOfBudget, Undecided
from symgrad.runtime.work import attempt
from symgrad.syntax.node import Node

_WORK = 200_000_000


def _slices(factor: Element, y_name: str) -> list[Slice] | None:
    if len(factor.used()) != 2 or len(factor.symbols()) != 2 or y_name not in factor.symbols():
        return None
    (x_name,) = factor.symbols() - {y_name}
    try:
        return attempt(_WORK, lambda: Curves(factor, x_name, y_name).slices())
    except OutOfBudget:
        raise
    except Undecided:
        return None


def planar_signs(element: Element) -> Signs:
    """A set with every sign that the element takes on its field's ranges."""
    if element.rational is not None:
        return signs(element)
    field = element.field
    constant, factors = polynomials.factor(element.top)
    found = signs(field.element(field.one.top * constant, element.bottom))
    for poly, power in factors:
        factor = field.element(poly)
        own = signs(factor)
        for name in sorted(factor.symbols()) if len(own) > 1 else ():
            if slices := _slices(factor, name):
                own = frozenset(part.sign for each in slices for part in each.parts)
                break
        found = product_signs(found, frozenset(sign**power for sign in own))
    return found


def critical_values(element: Element, name: str) -> Iterator[Node]:
    """The values of a symbol at which the zeros of a factor in one other symbol change."""
    for poly, _ in polynomials.factor(element.top)[1] if name in element.symbols() else ():
        factor = element.field.element(poly)
        if 0 in signs(factor):
            slices = _slices(factor, name) or ()
            yield from (each.where.point for each in slices if each.where.point is not None)


def breaks_along(element: Element, allowed: Signs, name: str) -> str | None:
    """Return another symbol that can make the sign wrong at every value of `name`, or None."""
    field = element.field
    moving, rest = field.one, field.element(field.one.top, element.bottom)
    constant, factors = polynomials.factor(element.top)
    for poly, power in factors:
        factor = field.element(poly)
        if 0 in signs(factor):
            moving *= factor**power
        else:
            rest *= factor**power
    scale, slices = signs(rest.times(constant)), _slices(moving, name)
    breaks = slices is not None and all(
        any(not product_signs(scale, frozenset({part.sign})) & allowed for part in each.parts)
        for each in slices
    )
    return min(moving.symbols() - {name}) if breaks else None
