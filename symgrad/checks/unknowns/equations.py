"""Equations in the unknowns, by comparing coefficients in an identity in the parameters."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from symgrad.algebra import systems
from symgrad.algebra.field.elements import Element
from symgrad.algebra.scalars import Scalars
from symgrad.algebra.signs import witness
from symgrad.algebra.signs.constants import constant_sign
from symgrad.algebra.solve.matrices import dot
from symgrad.checks.unknowns.confirming import in_algebra
from symgrad.checks.unknowns.exhausting import written
from symgrad.errors import InputError
from symgrad.kernel.comparisons import Comparison
from symgrad.mdp.model import Model
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import pinned
from symgrad.syntax.node import ZERO, Node

_SPARE_POINTS = 6

Claims = list[tuple[Model, Node]]


class Implied(NamedTuple):
    equations: list[Element]
    # They follow from the comparison if these claims are proved, each on its model.
    claims: Claims


def implied(
    model: Model, numbers: Scalars, compared: Comparison, difference: Element, count: int
) -> Implied:
    """Return enough equations for `count` unknowns, as elements of `numbers`."""
    field, parameters = difference.field, model.parameters
    top, scale = field.element(difference.top), field.element(field.one.top, difference.bottom)
    moving = [k for k in top.used() if not field.generators[k].symbols.isdisjoint(parameters)]
    claims = _independence(model, [field.generator(k) for k in moving])
    if claims is not None:
        # A polynomial that is 0 on an open set has no coefficient but 0.
        terms = {powers: numbers.adopt(c) for powers, c in systems.terms(top, moving).items()}
        bases = [field.generators[k].node for k in moving]
        products = (nodes.mul(written(c), *map(nodes.power, bases, n)) for n, c in terms.items())
        numerator, equations = nodes.add(*products), list(terms.values())
    else:
        options = {name: each for name, each in witness.choices(top).items() if name in parameters}
        points = list(itertools.islice(witness.sample_points(options), 2 * count + _SPARE_POINTS))
        numerator = written(top)
        equations = [numbers.adopt(witness.value_at(top, point)) for point in points]
        claims = [
            (in_algebra(model, pinned(point)), nodes.call("==", numerator, written(value)))
            for point, value in zip(points, equations, strict=True)
        ]
    closed = nodes.mul(scale.node(), numerator)
    claims.append((model, nodes.call("==", nodes.sub(compared.left, compared.right), closed)))
    claims.append((model, nodes.call("!=", scale.node(), ZERO)))
    return Implied(equations, claims)


def _independence(model: Model, generators: Sequence[Element]) -> Claims | None:
    """Claims that their values fill an open set: at one point, each rises in a direction in which
    those before it are level. None if no such directions were found."""
    if not generators:
        return []
    names = sorted(frozenset[str]().union(*(generator.symbols() for generator in generators)))
    if len(generators) > len(names) or not set(names) <= set(model.parameters):
        return None
    point = pinned(witness.complete({}, {name: model.ranges[name] for name in names}))
    numbers, there = Scalars(point), in_algebra(model, point, *names)
    try:
        rows = [[numbers.adopt(each.diff(name)) for name in names] for each in generators]
    except InputError:
        return None
    directions: list[list[Element]] = []
    claims: Claims = []
    for count, row in enumerate(rows, 1):
        for other in directions:
            projection = dot(row, other) / dot(other, other)
            row = [a - projection * b for a, b in zip(row, other, strict=True)]
        if not constant_sign(dot(row, row)):
            return None
        directions.append(row)
        steps = [(name, step.node()) for name, step in zip(names, row, strict=True) if step]
        *level, rising = (
            nodes.add(*(nodes.mul(step, nodes.partial(each.node(), name)) for name, step in steps))
            for each in generators[:count]
        )
        squares = nodes.add(*(nodes.power(slope, 2) for slope in level))
        claims += [(there, nodes.call("==", squares, ZERO)), (there, nodes.call(">", rising, ZERO))]
    return claims
