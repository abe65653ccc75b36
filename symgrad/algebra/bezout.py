"""Eliminates a variable from two polynomials, by the extended Euclidean algorithm.

It uses pseudo-division, and keeps the cofactors so that the result can be checked by multiplying
out (Geddes, Czapor and Labahn, Algorithms for Computer Algebra, 1992).

>>> from flint import fmpq_mpoly_ctx
>>> x, y = fmpq_mpoly_ctx.get(("x", "y"), "lex").gens()
>>> r, a, b = combination(x**2 + y**2 - 1, x - y, variable=0)
>>> r, r == a * (x**2 + y**2 - 1) + b * (x - y)
(2*y^2 - 1, True)
"""

from functools import reduce

from symgrad.algebra.field.polynomials import Poly, coefficients_in, multiply, size
from symgrad.runtime.work import STEP, charge


def combination(first: Poly, second: Poly, variable: int) -> tuple[Poly, Poly, Poly]:
    """Return r, a and b with r = a·first + b·second, where r is free of the variable.

    It divides the resultant, and is 0 only if they have a common factor with the variable.
    """
    context = first.context()
    one, zero = context.constant(1), context.constant(0)
    upper, lower = [first, one, zero], [second, zero, one]
    while lower[0].degrees()[variable] > 0:
        leading = coefficients_in(lower[0], variable)[-1]
        while (excess := upper[0].degrees()[variable] - lower[0].degrees()[variable]) >= 0:
            scale = coefficients_in(upper[0], variable)[-1] * context.gen(variable) ** excess
            upper = [
                multiply(above, leading) - multiply(below, scale)
                for above, below in zip(upper, lower, strict=True)
            ]
        parts = [part for each in upper[1:] for part in coefficients_in(each, variable) if part]
        common = reduce(_gcd, sorted(parts, key=len), zero) * parts[0].leading_coefficient()
        upper, lower = lower, [each / common for each in upper]
    return lower[0], lower[1], lower[2]


def _gcd(first: Poly, second: Poly) -> Poly:
    charge(STEP + size(first) * len(second))
    return first.gcd(second)
