"""The fixed points of the flow θ′ = F(θ) of an update, and their stability.

In one parameter they come from the phase line. For a linear update, stability is the Routh–Hurwitz
criterion (Gantmacher, The Theory of Matrices, 1959, chapter 15).
"""

from dataclasses import replace

from symgrad.algebra.field import polynomials
from symgrad.algebra.field.closed_form import ClosedForm
from symgrad.algebra.field.elements import Element, Generator
from symgrad.algebra.scalars import Scalars
from symgrad.algebra.sign_sets import POSITIVE
from symgrad.algebra.signs import line
from symgrad.algebra.signs.on_ranges import signs
from symgrad.algebra.signs.zeros import breakpoints
from symgrad.algebra.solve.matrices import characteristic, dot
from symgrad.checks import regions
from symgrad.checks.unknowns import ranges
from symgrad.checks.unknowns.confirming import (
    RELATION_OF_SIGN,
    confirm,
    holds,
    new_symbol,
    require,
    ruling_on,
)
from symgrad.engine.cases import by_cases, relating_if_needed
from symgrad.engine.interpreters.closed import ClosedFormInterpreter
from symgrad.errors import InputError, Undecided, how_to_fix, option
from symgrad.kernel.comparisons import Comparison
from symgrad.mdp.model import Model
from symgrad.results.findings import Behaviour, FixedPoint, Flow, LinearFlow, Region
from symgrad.results.statements import Scope, Statement
from symgrad.runtime.work import OPTIONAL_WORK, attempt
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import REALS, Point
from symgrad.syntax.node import Node

ISOLATED_PARAMETERS = 3
_NO_METHOD = (
    "fixed points are found for up to three parameters, or for an update that is shown to be "
    "linear in real parameters"
)
Matrix = list[list[Element]]


def branched() -> Undecided:
    advice = f"narrow it with {option('where')}, or fix a symbol with {option('at')}"
    return Undecided(f"a branch changes inside the range; {advice}")


def fixed_points(model: Model, update: Node, as_linear: bool = False) -> Flow | LinearFlow:
    """A linear update of one parameter and no other symbol is a `Flow`, unless `as_linear`."""

    def job(interpreter: ClosedFormInterpreter) -> Flow | LinearFlow:
        interpreter.lowering.shapes.require_update(update)
        if any(interpreter.model.ranges[name] != model.ranges[name] for name in model.parameters):
            raise branched()
        if len(model.parameters) > ISOLATED_PARAMETERS and not _may_be_linear(interpreter, update):
            raise Undecided(_NO_METHOD)
        field, slopes = [], []
        linear = all(model.ranges[name] == REALS for name in model.parameters)
        for name in model.parameters:
            field.append(interpreter.read(update, name))
            slopes.append([field[-1].diff(other) for other in model.parameters])
            linear &= not any(slope.symbols() & set(model.parameters) for slope in slopes[-1])
            if not linear:
                break
        if (
            len(model.parameters) == 1
            and not (linear and (as_linear or field[0].symbols() - set(model.parameters)))
            and field[0]
        ):
            return _on_a_line(interpreter, update, field[0])
        if not linear:
            raise Undecided(_NO_METHOD)
        return _linear(interpreter, update, field, [[-slope for slope in row] for row in slopes])

    if model.fixed_parameters:
        raise InputError("fixed points are found over the parameters, so leave those free")
    cases = relating_if_needed(model, [update], lambda each: by_cases(each, [update], job))
    if len(cases.results) > 1:
        raise branched()
    return replace(cases.results[0][1], scope=Scope.of(cases))


def _may_be_linear(interpreter: ClosedFormInterpreter, update: Node) -> bool:
    """A quick test of linearity on one component. It gives up if that component is costly."""
    names = interpreter.model.parameters
    if not any(map(interpreter.dynamics.states_using, names)):
        return True

    def is_linear() -> bool:
        first = interpreter.read(update, names[0])
        return not any(first.diff(name).symbols().intersection(names) for name in names)

    return bool(attempt(OPTIONAL_WORK, is_linear))


def _on_a_line(interpreter: ClosedFormInterpreter, update: Node, value: Element) -> Flow:
    model = interpreter.model
    (name,) = model.parameters
    pieces = line.cut(model.ranges[name], breakpoints(value).get(name, []))
    directions = {}
    for piece in pieces:
        found = (
            signs(value, {**model.ranges, name: piece}) if piece.point is None else frozenset({0})
        )
        if len(found) > 1:
            others = [other for other in model.ranges if other in value.symbols() - {name}]
            advice = f"; {how_to_fix(others)}" if others else ""
            raise Undecided(f"the update's sign is not known for {piece.describe(name)}{advice}")
        (directions[piece],) = found
    for piece, sign in directions.items():
        require(bool(sign) == (piece.point is None))
        confirm(model.restricted({name: piece}), update, RELATION_OF_SIGN[sign], nodes.ZERO)
    in_order = list(directions.values())
    points = [
        FixedPoint(piece.point, behaviour_between(in_order, position))
        for position, piece in enumerate(pieces)
        if piece.point is not None
    ]
    moving = tuple((piece, sign) for piece, sign in directions.items() if sign)
    return Flow(update, Scope.on(model), ClosedForm.of(value), tuple(points), moving)


def behaviour_between(signs: list[int], position: int) -> Behaviour:
    """How a zero behaves, given the update's signs on the zeros and stretches of a line."""
    inward = [
        signs[position + side] == -side for side in (-1, 1) if 0 <= position + side < len(signs)
    ]
    if all(inward):
        return Behaviour.ATTRACTS
    return Behaviour.ONE_SIDED if any(inward) else Behaviour.REPELS


def _linear(
    interpreter: ClosedFormInterpreter, update: Node, field: list[Element], matrix: Matrix
) -> LinearFlow:
    """The flow of b − A·w, with det(x·I − A) = x^neutral·q(x)."""
    model, numbers = interpreter.model, interpreter.scalars
    weights = [numbers.evaluate(nodes.symbol(name)) for name in model.parameters]
    constants = [value + dot(row, weights) for value, row in zip(field, matrix, strict=True)]
    coefficients = characteristic(matrix)
    reduced = coefficients[: max(k for k, value in enumerate(coefficients) if value) + 1]
    neutral = len(coefficients) - len(reduced)
    if neutral and any(
        x for column in zip(*matrix, strict=True) for x in _applied(reduced, matrix, list(column))
    ):
        raise Undecided(
            "the update's matrix has a repeated zero eigenvalue with too few eigenvectors"
        )
    # q(x) = q(0) + x·r(x), and q(A)·b = 0 if any fixed point exists. Then −r(A)·b/q(0) is one.
    point: Point | None = None
    residual = _applied(reduced, matrix, constants)
    if not any(residual):
        tops = [-top for top in _applied(reduced[:-1], matrix, constants)]
        _confirm_point(model, update, matrix, constants, tops, reduced[-1])
        point = {n: top.over(reduced[-1]) for n, top in zip(model.parameters, tops, strict=True)}
    elif not _never_stops(model, update, reduced, matrix):
        raise Undecided(
            f"whether there is a fixed point depends on the symbols; fix them with {option('at')}"
        )
    stable = point is not None and _stability(model, reduced)
    variable = new_symbol("x", model.ranges)
    polynomial = _polynomial(numbers, coefficients, variable)
    singular = None if point is None else _vanishing_part(model, reduced[-1])
    return LinearFlow(
        update, Scope.on(model), point, polynomial, variable.name, neutral, stable, singular
    )


def _vanishing_part(model: Model, value: Element) -> Node | None:
    """The product of the factors that may be 0 on the ranges. None proves that there is none."""
    factors = (value.field.element(poly).node() for poly, _ in polynomials.factor(value.top)[1])
    doubtful = [factor for factor in factors if not holds(model, factor, "!=", nodes.ZERO)]
    return nodes.mul(*doubtful) if doubtful else None


def _confirm_point(
    model: Model,
    update: Node,
    matrix: Matrix,
    constants: list[Element],
    tops: list[Element],
    bottom: Element,
) -> None:
    """Confirm that the update is b − A·w, and that it is 0 at tops/bottom."""
    weights = [nodes.symbol(name) for name in model.parameters]
    for name, row, constant in zip(model.parameters, matrix, constants, strict=True):
        require(all(x.symbols().isdisjoint(model.parameters) for x in (*row, constant)))
        linear = nodes.sub(constant.node(), _times(row, weights))
        confirm(model, nodes.component(update, name), "==", linear)
        scaled = nodes.mul(bottom.node(), constant.node())
        confirm(model, _times(row, [top.node() for top in tops]), "==", scaled)


def _never_stops(model: Model, update: Node, reduced: list[Element], matrix: Matrix) -> bool:
    """Whether the checker proves that the update is never 0 along some row of q(A)."""
    field, transposed = reduced[0].field, [list(column) for column in zip(*matrix, strict=True)]
    components = [nodes.component(update, name) for name in model.parameters]
    for name in model.parameters:
        axis = [field.number(int(other == name)) for other in model.parameters]
        if holds(model, _times(_applied(reduced, transposed, axis), components), "!=", nodes.ZERO):
            return True
    return False


def _times(row: list[Element], column: list[Node]) -> Node:
    return nodes.add(*(nodes.mul(a.node(), b) for a, b in zip(row, column, strict=True) if a))


def _applied(coefficients: list[Element], matrix: Matrix, vector: list[Element]) -> list[Element]:
    total = [x.field.zero for x in vector]
    for coefficient in coefficients:
        total = [dot(row, total) + coefficient * x for row, x in zip(matrix, vector, strict=True)]
    return total


def _polynomial(numbers: Scalars, coefficients: list[Element], symbol: Node) -> Node:
    variable = numbers.field.adjoin(Generator(symbol, lambda _: numbers.one))
    total = numbers.zero
    for coefficient in coefficients:
        total = total * variable + coefficient
    return total.node()


def _stability(model: Model, reduced: list[Element]) -> Region | bool:
    """Where every root of q has a positive real part, by the Hurwitz minors of q(−x)."""
    flipped = {k: value.times((-1) ** k) for k, value in enumerate(reduced)}
    zero = reduced[0].field.zero
    conditions = []
    for size in range(1, len(reduced)):
        minor = [[flipped.get(2 * j - i + 1, zero) for j in range(size)] for i in range(size)]
        conditions.append((characteristic(minor)[-1].times((-1) ** size), POSITIVE))
    name = model.discount_symbol
    if name is not None and model.ranges[name].point is None and name not in model.parameters:
        compared = [Comparison(minor.node(), nodes.ZERO, POSITIVE) for minor, _ in conditions]
        found = regions.parts(conditions, name, model.ranges[name])
        found = ranges.confirmed(model, compared, name, found)
        for why in found.undecided.values():
            raise Undecided(why)
        intervals = line.joined(found.holding)
        stable = Statement(nodes.label("it is stable"), Scope.on(model))
        return Region(stable, name, intervals)
    outcomes = {ruling_on(model, nodes.call(">", x.node(), nodes.ZERO)) for x, _ in conditions}
    if "refuted" not in outcomes and "undecided" in outcomes:
        raise Undecided("the sign of a Hurwitz minor could not be proved")
    return "refuted" not in outcomes
