"""A change of variable from a symbol to an increasing function of it, such as σ(θ)."""

from dataclasses import dataclass

from flint import fmpq

from symgrad.algebra.field import polynomials
from symgrad.algebra.field.elements import Element, Generator
from symgrad.algebra.field.polynomials import Poly
from symgrad.algebra.signs.constants import constant
from symgrad.algebra.signs.on_ranges import signs
from symgrad.algebra.signs.signed import SignedEvaluator
from symgrad.algebra.signs.zeros import coordinate_of, inverted
from symgrad.errors import Undecided
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import Interval
from symgrad.syntax.names import pretty_name
from symgrad.syntax.node import Node


@dataclass(frozen=True)
class Coordinate:
    name: str
    index: int
    generator: Generator

    @staticmethod
    def of(name: str, *elements: Element) -> "Coordinate":
        """The one generator through which these elements of one field depend on the symbol."""
        field = elements[0].field
        used = {k for each in elements for k in each.used() if name in field.generators[k].symbols}
        if not used:
            field.adjoin(Generator(nodes.symbol(name), lambda _: field.one))
            used = {k for k, g in enumerate(field.generators) if g.node is nodes.symbol(name)}
        generator = field.generators[min(used)]
        slope = (generator.exponent or {}).get(nodes.symbol(name), fmpq(1))
        if len(used) > 1 or coordinate_of(generator) != name or slope < 0:
            shown = pretty_name(name)
            raise Undecided(
                f"the closed form is no rational function of {shown}, or of one sigmoid or "
                f"exponential that rises with {shown}"
            )
        return Coordinate(name, min(used), generator)

    @property
    def node(self) -> Node:
        return self.generator.node

    def at(self, value: Node) -> Node:
        """The coordinate's value where the symbol has this constant value."""
        return constant(nodes.substitute(self.node, {nodes.symbol(self.name): value})).node()

    def over(self, span: Interval) -> Interval:
        """The image of this range of the symbol."""
        op = self.node.op
        widest = Interval(
            None if op == "symbol" else nodes.ZERO, nodes.ONE if op == "sigmoid" else None
        )
        low = widest.low if span.low is None else self.at(span.low)
        high = widest.high if span.high is None else self.at(span.high)
        return Interval(low, high, span.low_closed, span.high_closed)

    def symbol_at(self, value: Node) -> Node:
        """The symbol's value where the coordinate has this one, which must be in its range."""
        if "symbol" not in value.ops:
            found = inverted(self.generator, self.name, value)
            assert found is not None
            return found
        exponent = self.generator.exponent
        if exponent is None:
            return value
        if self.node.op == "sigmoid":
            value = nodes.div(value, nodes.sub(nodes.ONE, value))
        shift = polynomials.to_number(exponent.get(nodes.ONE, fmpq(0)))
        slope = polynomials.to_number(exponent[nodes.symbol(self.name)])
        return nodes.div(nodes.sub(nodes.call("log", value), shift), slope)


def leading_term(element: Element, name: str, upper: bool) -> tuple[int, Element]:
    """k and c, such that the element is about c·t^k near one end of a symbol's range.

    t is the coordinate's distance from that end, or 1 over its size if the end is infinite.
    """
    field, coordinate = element.field, Coordinate.of(name, element)
    span = coordinate.over(field.ranges[name])
    end = span.high if upper else span.low
    numbers = SignedEvaluator(field.ranges, as_written=True)

    def leading(poly: Poly) -> tuple[int, Element]:
        parts = polynomials.coefficients_in(poly, coordinate.index)
        powers = [numbers.adopt(field.element(part)) for part in parts]
        if end is None:
            degree = len(powers) - 1
            return -degree, powers[-1] if upper else powers[-1].times((-1) ** degree)
        for order in range(len(powers)):
            # Division by x − end leaves the next Taylor coefficient.
            for k in reversed(range(order, len(powers) - 1)):
                powers[k] += powers[k + 1] * numbers.evaluate(end)
            if powers[order]:
                return order, powers[order].times((-1) ** order) if upper else powers[order]
        raise RuntimeError("a polynomial that is not 0 has no leading term")

    order, value = leading(element.top)
    for poly, power in element.bottom_factors():
        below, scale = leading(poly)
        if 0 in signs(scale):
            raise Undecided(f"no limit was found at an end of {field.ranges[name].describe(name)}")
        order, value = order - power * below, value / scale**power
    return order, value
