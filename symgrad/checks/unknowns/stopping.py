"""`fixed-points`: chooses the method, and isolates the points of an update in a few parameters."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from symgrad.algebra.failures import NoDerivative
from symgrad.algebra.field.elements import Element
from symgrad.algebra.signs import line
from symgrad.algebra.signs.enclosure import decimal
from symgrad.algebra.signs.isolation import Box, VectorField, possible_values
from symgrad.checks.unknowns import boxes, flows
from symgrad.checks.unknowns.confirming import (
    confirm,
    confirm_no_other_zero,
    holds,
    in_algebra,
    require,
)
from symgrad.checks.unknowns.exhausting import Assumptions, written
from symgrad.checks.unknowns.moving_points import flow_by_discount
from symgrad.engine.cases import by_cases, evaluate, relating_if_needed
from symgrad.engine.interpreters.closed import ClosedFormInterpreter
from symgrad.errors import InputError, OutOfBudget, Undecided, how_to_fix
from symgrad.mdp.model import Model
from symgrad.results.answers import FlowByDiscount, IsolatedPoint, IsolatedPoints
from symgrad.results.findings import Flow, LinearFlow
from symgrad.results.statements import Scope
from symgrad.runtime.memory import make_room_for_scipy
from symgrad.runtime.work import attempt, progress
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import Interval, Point, Ranges, pinned
from symgrad.syntax.node import Node

Stops = Flow | LinearFlow | FlowByDiscount | IsolatedPoints

_ELIMINATION_WORK = 2_000_000_000
_MOST_CANDIDATES = 5_000
_STARTS_ON_AN_AXIS = {1: 25, 2: 7, 3: 4}


class _Located(NamedTuple):
    """A fixed point, and a box that holds no other."""

    box: Ranges
    near: Box
    exact: Point | None


def fixed_points(model: Model, update: Node) -> Stops:
    """Where an update stops, by the first method that suits it."""
    try:
        return flows.fixed_points(model, update)
    except OutOfBudget:
        raise
    except Undecided:
        if len(model.parameters) > flows.ISOLATED_PARAMETERS:
            raise
    if len(model.parameters) == 1:
        discount = model.ranges.get(model.discount_symbol or "")
        if discount is not None and discount.point is None:
            return relating_if_needed(model, [update], lambda each: _by_discount(each, update))
    return _isolated(model, update)


def components(model: Model, update: Node) -> tuple[Scope, list[Element]]:
    """The closed forms of an update with no branch, and the scope on which they hold."""

    def read(interpreter: ClosedFormInterpreter) -> list[Element]:
        interpreter.lowering.shapes.require_update(update)
        return [interpreter.read(update, name) for name in model.parameters]

    cases = by_cases(model, [update], read)
    if len(cases.results) > 1:
        raise flows.branched()
    return Scope.of(cases), cases.results[0][1]


def _by_discount(model: Model, update: Node) -> FlowByDiscount:
    if model.discount_symbol in model.parameters:
        raise Undecided("the discount is the parameter")
    scope, (value,) = components(model, update)
    assert scope.model is not None
    return flow_by_discount(scope.model, scope, update, value)


def _isolated(model: Model, update: Node) -> IsolatedPoints:
    scope, values = components(model, update)
    assert scope.model is not None
    model, names = scope.model, model.parameters
    if any(holds(model, nodes.component(update, name), "!=", nodes.ZERO) for name in names):
        return IsolatedPoints(update, scope, ())
    if others := sorted({name for value in values for name in value.symbols()} - set(names)):
        raise Undecided(f"the fixed points depend on other symbols; {how_to_fix(others[:4])}")
    try:
        field = VectorField(values, names)
    except NoDerivative as error:
        raise Undecided(error.problem) from None
    _confirm_closed_forms(model, update, values)
    progress("eliminating parameters")
    try:
        candidates = attempt(_ELIMINATION_WORK, lambda: _candidates(model, update, values))
        why = "eliminating the parameters would take too long" if candidates is None else ""
    except OutOfBudget:
        raise
    except Undecided as error:
        candidates, why = None, str(error)
    progress("isolating the fixed points")
    found: list[_Located] = []

    def is_new(box: Ranges) -> bool:
        return not any(all(line.intersect(box[n], each.box[n]) for n in names) for each in found)

    for candidate in candidates or ():
        near = field.around(candidate)
        index = field.far_from_zero(near)
        if index is not None and _is_no_zero(model, values[index], candidate):
            continue
        exact = _exact(model, update, candidate)
        box = pinned(exact) if exact else boxes.isolated(model, field, near)
        if box and is_new(box) and all(line.contains(box[n], candidate[n]) for n in names):
            found.append(_Located(box, near, exact))
        else:
            why = "one candidate could be neither proved nor ruled out"
    for guess in _guesses(model, field) if candidates is None else ():
        near = field.polished(guess)
        if (box := boxes.isolated(model, field, near)) and is_new(box):
            found.append(_Located(box, near, None))
    if why and not found:
        raise Undecided(f"no isolated fixed point was found, and none was ruled out: {why}")
    objective = _objective(model)
    points = (_described(model, field, point, objective) for point in found)
    in_order = sorted(points, key=lambda point: list(point.near.values()))
    return IsolatedPoints(update, scope, tuple(in_order), why)


def _candidates(model: Model, update: Node, values: Sequence[Element]) -> list[Point]:
    """A list with every fixed point in it."""
    names = model.parameters
    try:
        confined = possible_values(values, names)
    except Undecided:
        if not model.as_written:
            raise
        model = model.with_related_exponentials
        _, values = components(model, update)
        confined = possible_values(values, names)
    plain, possible = in_algebra(model, {}), {name: confined[name].values for name in names}
    if math.prod(map(len, possible.values())) > _MOST_CANDIDATES:
        raise Undecided("there are too many candidates")
    _confirm_closed_forms(model, update, values)
    assumed = Assumptions(plain, values)
    for name, (equation, zeros) in confined.items():
        assumed.confirm(equation)
        require(not assumed.divisors)
        confirm_no_other_zero(plain, written(equation.value), name, zeros)
    return [dict(zip(names, each, strict=True)) for each in itertools.product(*possible.values())]


def _confirm_closed_forms(model: Model, update: Node, values: Sequence[Element]) -> None:
    confirm(model, update, "==", Node("vector", [value.node() for value in values]))


def _is_no_zero(model: Model, value: Element, candidate: Point) -> bool:
    numerator = written(value.field.element(value.top))
    return holds(in_algebra(model, pinned(candidate)), numerator, "!=", nodes.ZERO)


def _exact(model: Model, update: Node, candidate: Point) -> Point | None:
    """The candidate, if it has a closed form and the checker proves that the update is 0 there."""
    if any("root" in value.ops for value in candidate.values()):
        return None
    there = model.restricted(pinned(candidate))
    return candidate if holds(there, update, "==", nodes.ZERO) else None


def _starts(span: Interval, count: int) -> list[float]:
    low, high = (None if end is None else decimal(end) for end in (span.low, span.high))
    left = low if low is not None else -6.0 if high is None else high - 12
    right = high if high is not None else left + 12
    return [left + (right - left) * (k + 0.47) / count for k in range(count)]


def _guesses(model: Model, field: VectorField) -> Iterator[tuple[float, ...]]:
    """Points where a numerical search stops, from a grid of starts."""
    if not make_room_for_scipy():
        return
    import numpy
    from scipy.optimize import root

    names = model.parameters

    def values(point: Sequence[float]) -> list[float]:
        at = dict(zip(names, point, strict=True))
        return [decimal(value, at) for value in field.values]

    seen = set()
    count = _STARTS_ON_AN_AXIS[len(names)]
    for start in itertools.product(*(_starts(model.ranges[name], count) for name in names)):
        with numpy.errstate(all="ignore"):
            reached = root(values, start)
        guess = tuple(map(float, reached.x))
        rounded = tuple(round(value, 5) for value in guess)
        if reached.success and all(map(math.isfinite, guess)) and rounded not in seen:
            seen.add(rounded)
            yield guess


def _objective(model: Model) -> Node | None:
    """The closed form of J, if it has one in the parameters alone."""
    try:
        (_, value), *others = evaluate(model, Node("J")).results
    except InputError:
        return None
    tree = value[None].node
    is_plain = not others and set(nodes.names_in("symbol", tree)) <= set(model.parameters)
    return tree if is_plain else None


def _described(
    model: Model, field: VectorField, point: _Located, objective: Node | None
) -> IsolatedPoint:
    box, near, exact = point
    return IsolatedPoint(
        {name: near.decimal(nodes.symbol(name)) or 0.0 for name in box},
        exact,
        boxes.behaviour(model, field, box, near),
        near.decimal(objective) if objective else None,
    )
