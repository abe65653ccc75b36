"""A rational function as a result: detached from its field, picklable, and printed on request."""

import string
from functools import cache
from typing import Any

from flint import fmpq, fmpq_mpoly_ctx

from symgrad.algebra.field import polynomials
from symgrad.algebra.field.elements import Element
from symgrad.algebra.field.polynomials import Factors, Poly
from symgrad.runtime.budgets import before_sending
from symgrad.runtime.caches import cached_property
from symgrad.runtime.work import STEP, charge
from symgrad.syntax import node as nodes
from symgrad.syntax.node import Node
from symgrad.syntax.text import ATOM, Printer, text

# Beyond this nobody reads a result, so it is printed without being factored.
FACTORED_TERMS = 1_000
# FLINT can take minutes to factor a few hundred terms in hundreds of variables.
_FACTORED_VARIABLES = 40
_SECONDS_TO_SEND_AN_EXPONENT = 1e-6


class ClosedForm:
    def __init__(self, generators: list[Node], top: Poly, bottom: Factors) -> None:
        self._generators, self._top, self._bottom = generators, top, bottom

    @staticmethod
    def of(element: Element) -> "ClosedForm":
        generators = [] if element.rational is not None else element.field.generator_nodes()
        return ClosedForm(generators, element.top, element.bottom_factors())

    @property
    def _polys(self) -> list[Poly]:
        return [self._top, *(poly for poly, _ in self._bottom)]

    @property
    def terms(self) -> int:
        return sum(map(len, self._polys))

    @property
    def size(self) -> int:
        """Roughly the machine words that it takes."""
        return sum(map(polynomials.size, self._polys))

    @property
    def is_constant(self) -> bool:
        used = (k for poly in self._polys for k in polynomials.variables(poly))
        return not any("symbol" in self._generators[k].ops for k in used)

    @property
    def is_zero(self) -> bool:
        return not self._top

    @cached_property
    def _is_factored(self) -> bool:
        return self.terms <= FACTORED_TERMS and all(
            len(poly) <= _FACTORED_VARIABLES
            or len(polynomials.variables(poly)) <= _FACTORED_VARIABLES
            for poly in self._polys
        )

    @cached_property
    def node(self) -> Node:
        if self.is_zero:
            return nodes.ZERO
        if self._is_factored:
            return polynomials.factored([(self._top, 1)], self._bottom, self._generators)
        below = (
            nodes.power(polynomials.expanded(poly, self._generators), power)
            for poly, power in self._bottom
        )
        return nodes.div(polynomials.expanded(self._top, self._generators), nodes.mul(*below))

    def text(self) -> str:
        if self._is_factored:
            return text(self.node)
        charge(self.terms * STEP + 16 * sum(map(polynomials.size, self._polys)))
        names = {str(k): Printer().show(node, ATOM) for k, node in enumerate(self._generators)}

        @cache
        def named(piece: str) -> str:
            rest = piece.lstrip(string.digits)
            return names[piece.removesuffix(rest)] + rest

        def written(poly: Poly) -> str:
            # FLINT writes generator 7 as x7. Its `repr` would depend on a global setting.
            first, *pieces = poly.str().replace("^", "**").split("x")
            return "(" + first + "".join(map(named, pieces)) + ")"

        below = (
            written(poly) + (f"**{power}" if power > 1 else "") for poly, power in self._bottom
        )
        return "/".join([written(self._top), *below])

    def __reduce__(self) -> tuple[Any, ...]:
        # FLINT's polynomials cannot be pickled, and its parser can take minutes on a long one.
        count = self._top.context().nvars()
        before_sending(self.terms * count * _SECONDS_TO_SEND_AN_EXPONENT)
        tables = [
            {tuple(map(int, powers)): coefficient for powers, coefficient in poly.terms()}
            for poly in self._polys
        ]
        powers = [power for _, power in self._bottom]
        return _restore, (self._generators, count, tables, powers)


def _restore(
    generators: list[Node], count: int, tables: list[dict[tuple[int, ...], fmpq]], powers: list[int]
) -> ClosedForm:
    top, *bottom = map(fmpq_mpoly_ctx.get(("x", count), "lex").from_dict, tables)
    return ClosedForm(generators, top, list(zip(bottom, powers, strict=True)))
