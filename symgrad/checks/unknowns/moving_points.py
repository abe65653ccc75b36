"""The fixed points of an update in one parameter, as the discount moves."""

import math
from collections.abc import Iterator
from fractions import Fraction

from symgrad.algebra.failures import NeedsCases
from symgrad.algebra.field import polynomials
from symgrad.algebra.field.closed_form import ClosedForm
from symgrad.algebra.field.elements import Element
from symgrad.algebra.scalars import Scalars
from symgrad.algebra.signs import line
from symgrad.algebra.signs.curves import Branch, Curves, Part, Slice, merged
from symgrad.algebra.signs.enclosure import decimal
from symgrad.checks.unknowns.confirming import holds
from symgrad.checks.unknowns.decompositions import Decomposition
from symgrad.checks.unknowns.flows import behaviour_between
from symgrad.errors import InputError, Undecided
from symgrad.mdp.model import Model
from symgrad.results.answers import FlowByDiscount, FlowCase, MovingPoint, Place
from symgrad.results.statements import Scope
from symgrad.runtime.work import progress
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import Interval
from symgrad.syntax.node import Node
from symgrad.syntax.text import split_sign


def flow_by_discount(model: Model, scope: Scope, update: Node, value: Element) -> FlowByDiscount:
    (name,), symbol = model.parameters, str(model.discount_symbol)
    progress("finding the discounts at which the fixed points change")
    curves = Curves(value, name, symbol)
    decomposition = Decomposition(model, update, curves)
    slices = decomposition.slices()
    cases = tuple(
        FlowCase(
            each.where,
            each.y,
            tuple(_points(decomposition, slices, each)),
            tuple(part.sign for part in each.parts if part.branch is None),
        )
        for each in merged(slices)
    )
    closed = ClosedForm.of(value)
    return FlowByDiscount(update, scope, symbol, closed, curves.x.node, curves.x_range, cases)


def _points(
    decomposition: Decomposition, slices: list[Slice], case: Slice
) -> Iterator[MovingPoint]:
    signs = [part.sign for part in case.parts]
    for position, part in enumerate(case.parts):
        if part.span.point is not None:
            near = decimal(decomposition.curves.x.symbol_at(part.span.point))
            place = place_of(decomposition, slices, case.where, part)
            yield MovingPoint(place, behaviour_between(signs, position), near)


def place_of(
    decomposition: Decomposition, slices: list[Slice], where: Interval, zero: Part
) -> Place:
    """A zero of one slice, for all those in a range on which it keeps its branch."""
    curves, branch, x = decomposition.curves, zero.branch, zero.span.point
    assert branch is not None and x is not None
    powers = curves.powers(branch.factor)
    if where.point is not None or all("symbol" not in power.ops for power in powers):
        return Place(curves.x.symbol_at(x), x)
    x = _closed_form(decomposition.on(where), powers, branch)
    if x is not None:
        decomposition.confirm_form(x, branch, [s for s in slices if line.contains(where, s.y)])
    polynomial = nodes.add(
        *(
            nodes.mul(power, nodes.power(curves.x.node, k)) if k else power
            for k, power in reversed(list(enumerate(powers)))
            if power is not nodes.ZERO
        )
    )
    return Place(None if x is None else curves.x.symbol_at(x), x, polynomial, branch.rank)


def _closed_form(model: Model, powers: list[Node], branch: Branch) -> Node | None:
    """The root of a linear or quadratic factor, in a form that is defined on the whole range."""
    if len(powers) > 3:
        return None
    numbers = Scalars(model.ranges)
    c, b, a = (numbers.evaluate(power) for power in (*powers, nodes.ZERO)[:3])
    if not a:
        forms = [(-c).over(b)]
    else:
        # The slope 2a·x + b at a root is ±√(b² − 4ac), and has the sign of what lies above it.
        try:
            root = numbers.evaluate(nodes.call("sqrt", (b * b - (a * c).times(4)).node()))
        except (InputError, Undecided, NeedsCases):
            return None
        slope = root.times(branch.above)
        forms = [_quotient([-b, slope], [a.times(2)]), _quotient([c.times(2)], [-b, -slope])]
    for form in forms:
        try:
            numbers.evaluate(form)
        except (InputError, Undecided, NeedsCases):
            continue
        terms = (nodes.mul(power, nodes.power(form, k)) for k, power in enumerate(powers) if k)
        if holds(model, nodes.add(powers[0], *terms), "==", nodes.ZERO):
            return form
    return None


def _quotient(above: list[Element], below: list[Element]) -> Node:
    """A quotient of sums, with no common integer factor and no minus before the denominator."""
    scales = [polynomials.to_fraction(polynomials.factor(x.top)[0]) for x in above + below if x]
    common = Fraction(
        math.gcd(*(x.numerator for x in scales)), math.lcm(*(x.denominator for x in scales))
    )
    if split_sign(below[0].node())[0]:
        common = -common
    unit = polynomials.to_fmpq(1 / common)
    sides = ([x.times(unit).node() for x in terms] for terms in (above, below))
    return nodes.div(*(nodes.add(*sorted(x, key=lambda term: split_sign(term)[0])) for x in sides))
