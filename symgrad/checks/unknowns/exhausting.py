"""Proves that a system has no other solutions, by checking each step of `algebra/systems.py`."""

from collections.abc import Iterable, Iterator
from typing import assert_never

from symgrad.algebra import systems
from symgrad.algebra.consequences import Assumed, Combined, Consequence, Factored
from symgrad.algebra.field import polynomials
from symgrad.algebra.field.elements import Element
from symgrad.checks.unknowns.confirming import (
    Unconfirmed,
    confirm,
    confirm_no_other_zero,
    require,
)
from symgrad.checks.unknowns.naming import put_in
from symgrad.mdp.model import Model
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import Point, pinned
from symgrad.syntax.node import ZERO, Node


def written(value: Element) -> Node:
    """An element as a tree. Unlike `node`, this does not factor a polynomial."""
    if value.bottom:
        return value.node()
    return polynomials.expanded(value.top, value.field.generator_nodes())


class Assumptions:
    """Some equations, on a model's ranges. What cannot be proved from them raises Unconfirmed."""

    def __init__(
        self, model: Model, equations: Iterable[Element], outer: "Assumptions | None" = None
    ) -> None:
        self._model = model
        self._equations: set[Node] = {
            *map(written, equations),
            *(outer._equations if outer else ()),
        }
        self._proved: set[Consequence] = set(outer._proved if outer else ())
        # All that is proved holds only where none of these is 0.
        self.divisors: dict[Node, None] = outer.divisors if outer else {}

    def confirm(self, zero: Consequence) -> None:
        if zero in self._proved:
            return
        match zero:
            case Assumed():
                require(written(zero.value) in self._equations)
            case Combined():
                terms = []
                for multiple, source in zero.terms:
                    self.confirm(source)
                    terms.append(nodes.mul(written(multiple), written(source.value)))
                confirm(self._model, written(zero.value), "==", nodes.add(*terms))
            case Factored():
                self.confirm(zero.source)
                parts = (*zero.divisors, *zero.factors)
                powers = (nodes.power(written(part), power) for part, power in parts)
                product = nodes.mul(written(zero.unit), *powers)
                confirm(self._model, written(zero.source.value), "==", product)
                confirm(self._model, written(zero.unit), "!=", ZERO)
                self.divisors |= dict.fromkeys(divisor.node() for divisor, _ in zero.divisors)
            case _:
                assert_never(zero)
        self._proved.add(zero)

    def solutions(self, split: systems.Split | None) -> Iterator[Point]:
        """Values for some of the symbols. Each solution of the equations has those of one."""
        if split is None:
            yield {}
            return
        self.confirm(split.equation)
        require(len(split.cases) == len(split.equation.factors))
        for (factor, _), case in zip(split.equation.factors, split.cases, strict=True):
            yield from Assumptions(self._model, [factor], self)._where_zero(factor, case)

    def _where_zero(self, factor: Element, case: systems.Case) -> Iterator[Point]:
        model, tree = self._model, written(factor)
        match case:
            case None:
                raise Unconfirmed
            case systems.AtValues(name, branches):
                confirm_no_other_zero(model, tree, name, [value for value, _ in branches])
                for value, split in branches:
                    there = Assumptions(model.restricted(pinned({name: value})), [], self)
                    yield from ({**later, name: value} for later in there.solutions(split))
            case systems.NoRoot(scale, base, discriminant):
                square = nodes.sub(nodes.power(written(base), 2), written(discriminant))
                confirm(model, nodes.mul(written(scale), tree), "==", square)
                confirm(model, written(discriminant), "<", ZERO)
            case systems.AtQuotients(unknown, scale, bottom, if_zero, quotients):
                require(written(unknown).op == "symbol")
                linear = [bottom * unknown - top for top, _ in quotients]
                product = nodes.mul(*map(written, linear))
                confirm(model, nodes.mul(written(scale), tree), "==", product)
                yield from Assumptions(model, [bottom], self).solutions(if_zero)
                for equation, (top, split) in zip(linear, quotients, strict=True):
                    for later in Assumptions(model, [equation], self).solutions(split):
                        yield {**later, written(unknown).name: put_in(top.over(bottom), later)}
            case _:
                assert_never(case)
