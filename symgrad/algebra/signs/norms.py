"""Signs of a factor in one symbol whose coefficients are algebraic numbers."""

from symgrad.algebra.field import polynomials
from symgrad.algebra.field.elements import Field
from symgrad.algebra.field.polynomials import Poly
from symgrad.algebra.sign_sets import Signs
from symgrad.algebra.signs import algebraic, enclosure, line
from symgrad.algebra.signs.zeros import coordinate_of, inverted
from symgrad.syntax.interval import Ranges

# Each multiplies the degree of the norm by its own.
_MOST_NUMBERS = 3


def signs_by_norm(poly: Poly, field: Field, ranges: Ranges, moving: int) -> Signs | None:
    """Sample between the zeros of the factor's norm, the rational product of its conjugates.

    `moving` is its one generator that has a symbol. None if the method does not apply.
    """
    generator, norm = field.generators[moving], field.current(poly)
    numbers, name = set(polynomials.variables(poly)) - {moving}, coordinate_of(generator)
    if name is None or not 0 < len(numbers) <= _MOST_NUMBERS or numbers - field.relations.keys():
        return None
    for index, (degree, value) in reversed(field.relations.items()):
        if norm.degrees()[index] > 0:
            relation = field.context.gen(index) ** degree - field.current(value)
            norm = algebraic.resultant(norm, relation, index)
    if polynomials.variables(norm) != [moving]:
        return None
    roots = algebraic.real_zeros(algebraic.univariate(norm, moving))
    zeros = (inverted(generator, name, root.node) for root in roots)
    inside = [zero for zero in zeros if zero is not None and line.contains(ranges[name], zero)]
    found = set()
    for piece in line.cut(ranges[name], inside):
        sign = enclosure.sign_at(poly, field, {name: line.inner_point(piece)})
        if sign is None and (piece.point is None or ranges[name].point is not None):
            return None
        # A value that cannot be told from 0 is 0, or has the sign of the stretch beside it.
        found.add(sign or 0)
    return frozenset(found)
