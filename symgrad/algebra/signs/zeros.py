"""The exact zeros of factors that depend on one symbol."""

import math
from fractions import Fraction

from flint import fmpq

from symgrad.algebra.field import polynomials
from symgrad.algebra.field.elements import Element, Field, Generator
from symgrad.algebra.field.polynomials import Poly
from symgrad.algebra.signs import enclosure
from symgrad.algebra.signs.constants import constant, constant_sign
from symgrad.algebra.signs.line import contains
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import Interval, folded
from symgrad.syntax.node import Node

_HIGHEST_DEGREE = 200


def coordinate_of(generator: Generator) -> str | None:
    """The symbol of which this generator is a strictly monotone function that we can invert."""
    if generator.node.op == "symbol":
        return generator.node.name
    keys = [key for key in generator.exponent or () if key is not nodes.ONE]
    return keys[0].name if len(keys) == 1 and keys[0].op == "symbol" else None


def factor_zeros(poly: Poly, field: Field) -> tuple[str, list[Node]] | None:
    """A symbol and all the zeros in its range, if an irreducible factor depends on just it."""
    moving = [index for index in polynomials.variables(poly) if field.generators[index].symbols]
    generator = field.generators[moving[0]] if len(moving) == 1 else None
    if generator is None or (name := coordinate_of(generator)) is None:
        return None
    coefficients = [field.element(part) for part in polynomials.coefficients_in(poly, moving[0])]
    numbers = [c.rational for c in coefficients if c.rational is not None]
    if len(coefficients) == 2 and constant_sign(coefficients[1]):
        roots = [(-coefficients[0] / coefficients[1]).node()]
    elif len(numbers) == len(coefficients) <= _HIGHEST_DEGREE:
        roots = irrational_roots(numbers)
    else:
        return None
    zeros = (inverted(generator, name, root) for root in roots)
    return name, [zero for zero in zeros if zero is not None and contains(field.ranges[name], zero)]


def irrational_roots(numbers: list[fmpq]) -> list[Node]:
    """The real roots, in order, of an irreducible polynomial of degree 2 or more."""
    scale = math.lcm(*(int(number.q) for number in numbers))
    integers = [int((number * scale).p) for number in numbers]
    common = math.gcd(*integers) * (1 if integers[-1] > 0 else -1)
    integers = [integer // common for integer in integers]
    if len(integers) > 3:
        count = len(enclosure.real_roots(integers))
        return [Node("root", data=nodes.Root(tuple(integers), index)) for index in range(count)]
    c, b, a = integers
    if b * b < 4 * a * c:
        return []
    spread = nodes.call("sqrt", nodes.number(Fraction(b * b - 4 * a * c, 4 * a * a)))
    centre = nodes.number(Fraction(-b, 2 * a))
    return [constant(join(centre, spread)).node() for join in (nodes.sub, nodes.add)]


def inverted(generator: Generator, name: str, value: Node) -> Node | None:
    """The symbol's value at which its coordinate has this one, or None if there is none."""
    if generator.exponent is None:
        return value
    is_sigmoid = generator.node.op == "sigmoid"
    if not contains(Interval(nodes.ZERO, nodes.ONE if is_sigmoid else None), value):
        return None
    odds = constant(nodes.div(value, nodes.sub(nodes.ONE, value)) if is_sigmoid else value).node()
    logit = nodes.ZERO if odds is nodes.ONE else nodes.call("log", odds)
    shift = polynomials.to_number(generator.exponent.get(nodes.ONE, fmpq(0)))
    slope = polynomials.to_number(generator.exponent[nodes.symbol(name)])
    return folded(nodes.div(nodes.sub(logit, shift), slope))


def breakpoints(element: Element) -> dict[str, list[Node]]:
    """The zeros of each factor that depends on one symbol."""
    found: dict[str, list[Node]] = {}
    if element.rational is None:
        for poly, _ in polynomials.factor(element.top)[1]:
            name, zeros = factor_zeros(poly, element.field) or ("", [])
            if zeros:
                found.setdefault(name, []).extend(zeros)
    return found
