"""Proves that a small box holds exactly one fixed point of an update, and finds its stability.

Existence is a contraction argument on the simplified Newton map, as in Krawczyk's test (1969).
Stability is the Routh–Hurwitz test. `decide` first proves bounds on the update and its Jacobian. A
new symbol then ranges within each bound, so the other claims are about small polynomials.

>>> from symgrad.algebra.scalars import Scalars
>>> from symgrad.syntax.interval import REALS
>>> model, numbers = blank_model({"x": REALS}, ("x",)), Scalars({"x": REALS})
>>> field = VectorField([numbers.field.number(2) - numbers.evaluate(nodes.symbol("x")) ** 2], ["x"])
>>> near = field.polished([1.4])
>>> behaviour(model, field, isolated(model, field, near), near).name
'ATTRACTS'
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from symgrad.algebra.signs import line
from symgrad.algebra.signs.isolation import Box, VectorField
from symgrad.checks.unknowns.confirming import (
    Unconfirmed,
    confirm_claims,
    holds,
    in_algebra,
    membership_claims,
    require,
)
from symgrad.mdp.model import Model, blank_model
from symgrad.results.findings import Behaviour
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import Interval, Ranges
from symgrad.syntax.node import ZERO, Node

_RADIUS = Fraction(1, 2**128)
# How much wider the bounds on a formula may be than the box that they hold on.
_SLACK = 2**32

Matrix = list[list[Node]]


def _around(centre: Fraction, radius: Fraction) -> Interval:
    return Interval(nodes.number(centre - radius), nodes.number(centre + radius), True, True)


def _bounds(
    model: Model, box: Ranges, formula: Node, guess: Fraction | None, radius: Fraction
) -> Interval:
    if guess is None:
        raise Unconfirmed
    span = _around(guess, _SLACK * radius * (1 + int(abs(guess))))
    confirm_claims(in_algebra(model, box, *model.parameters), membership_claims(formula, span))
    return span


def _jacobian(model: Model, field: VectorField, box: Ranges, near: Box) -> tuple[Matrix, Ranges]:
    """Return symbols for the Jacobian's entries, and ranges that hold them throughout the box."""
    names, ranges = model.parameters, {}
    for (i, value), (j, name) in itertools.product(enumerate(field.values), enumerate(names)):
        guess = near.middle(field.slopes[i][j])
        ranges[f"a{i}{j}"] = _bounds(model, box, nodes.partial(value, name), guess, _RADIUS)
    count = range(len(names))
    return [[nodes.symbol(f"a{i}{j}") for j in count] for i in count], ranges


def _sum(row: Sequence[Node], column: Sequence[Node]) -> Node:
    return nodes.add(*map(nodes.mul, row, column))


def isolated(model: Model, field: VectorField, near: Box) -> Ranges | None:
    """A box around the guess with exactly one zero of the field in it, or None.

    With C about the inverse Jacobian, θ − C·F(θ) moves the centre by half the radius at most,
    and at least halves all distances. So it has one fixed point there, and C is invertible.
    """
    centre, inverse = near.centre(), field.inverse(near)
    if centre is None or inverse is None:
        return None
    box, tiny = ({n: _around(x, r) for n, x in centre.items()} for r in (_RADIUS, _RADIUS**2))
    try:
        require(all(line.intersect(span, model.ranges[n]) == span for n, span in box.items()))
        slopes, ranges = _jacobian(model, field, box, near)
        for k, value in enumerate(field.values):
            ranges[f"f{k}"] = _bounds(model, tiny, value, near.middle(value), _RADIUS**2)
        values = [nodes.symbol(f"f{k}") for k in range(len(box))]
        claims = []
        for i, row in enumerate(inverse):
            claims += membership_claims(_sum(row, values), _around(Fraction(0), _RADIUS / 2))
            for j, column in enumerate(zip(*slopes, strict=True)):
                allowed = _around(Fraction(i == j), Fraction(1, 2 * len(box)))
                claims += membership_claims(_sum(row, column), allowed)
        confirm_claims(blank_model(ranges, ()), claims)
    except Unconfirmed:
        return None
    return box


def behaviour(model: Model, field: VectorField, box: Ranges, near: Box) -> Behaviour | None:
    """The stability of the box's fixed point by Routh–Hurwitz, or None if that is open."""
    for name, span in box.items():
        inside = replace(model.ranges[name], low_closed=False, high_closed=False)
        if line.intersect(span, inside) != span:
            return None
    try:
        slopes, ranges = _jacobian(model, field, box, near)
    except Unconfirmed:
        return None
    plain, size = blank_model(ranges, ()), len(slopes)

    def sign(formula: Node) -> int:
        return holds(plain, formula, ">", ZERO) or -holds(plain, formula, "<", ZERO)

    # The sums of products of one, two and three eigenvalues.
    sums = [
        nodes.add(*(_minor(slopes, rows, rows) for rows in itertools.combinations(range(size), k)))
        for k in range(1, size + 1)
    ]
    trace, determinant = sign(sums[0]), sign(sums[-1])
    if size == 2 and determinant < 0:
        return Behaviour.SADDLE
    # The product of the sums of two eigenvalues, which is 0 if a pair is imaginary.
    pairs = sign(nodes.sub(nodes.mul(sums[0], sums[1]), sums[2])) if size == 3 else trace
    if not determinant or not pairs:
        return None
    if size == 2 or trace == determinant == pairs:
        return Behaviour.REPELS if trace > 0 else Behaviour.ATTRACTS
    return Behaviour.SADDLE if trace or determinant != pairs else None


def _minor(matrix: Matrix, rows: Sequence[int], columns: Sequence[int]) -> Node:
    if not rows:
        return nodes.ONE
    terms = (
        nodes.mul(
            nodes.number((-1) ** k),
            matrix[rows[0]][column],
            _minor(matrix, rows[1:], [other for other in columns if other != column]),
        )
        for k, column in enumerate(columns)
    )
    return nodes.add(*terms)
