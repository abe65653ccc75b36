"""Proves a limit at an end of a range, even an infinite one, by claims about the distance to it."""

from symgrad.algebra.field.elements import Element
from symgrad.algebra.signs import line
from symgrad.algebra.signs.coordinates import Coordinate, leading_term
from symgrad.algebra.signs.on_ranges import signs
from symgrad.checks.unknowns.confirming import (
    RELATION_OF_SIGN,
    confirm,
    in_algebra,
    new_symbol,
    require,
)
from symgrad.errors import Undecided
from symgrad.mdp.model import Model
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import Interval
from symgrad.syntax.node import Node


def limit_at_end(model: Model, value: Element, name: str, upper: bool) -> Node | int:
    """What a closed form tends to at one end of a symbol's range, for all values of the others.

    An infinite limit is given as its sign.
    """
    if name not in value.symbols():
        return value.node()
    order, scale = leading_term(value, name, upper)
    coordinate, distance = Coordinate.of(name, value), new_symbol("u", model.ranges)
    span = coordinate.over(model.ranges[name])
    end, inner = span.high if upper else span.low, line.inner_point(span)
    if end is None:
        x = (nodes.add if upper else nodes.sub)(inner, nodes.div(nodes.ONE, distance))
    else:
        x = nodes.add(end, nodes.mul(distance, nodes.sub(inner, end)))
    near = nodes.substitute(value.node(), {coordinate.node: x})
    require(name not in nodes.names_in("symbol", near))
    plain = in_algebra(model, {distance.name: Interval(nodes.ZERO, nodes.ONE)})
    if order >= 0:
        found = nodes.ZERO if order else scale.node()
        confirm(plain, nodes.call("limit", near, distance, nodes.ZERO), "==", found)
        return found
    sign, *others = signs(scale)
    if others or not sign:
        raise Undecided(f"no limit was found at an end of {model.ranges[name].describe(name)}")
    tamed = nodes.mul(near, nodes.power(distance, -order))
    limit = nodes.call("limit", tamed, distance, nodes.ZERO)
    confirm(plain, limit, RELATION_OF_SIGN[sign], nodes.ZERO)
    return sign
