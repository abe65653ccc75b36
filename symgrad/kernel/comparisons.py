"""Reduces a claim on one model to sign conditions on differences of scalar formulas."""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from symgrad.algebra.field.elements import Element
from symgrad.algebra.sign_sets import ANY_SIGN, NON_ZERO, ZERO, Signs
from symgrad.algebra.signs import witness
from symgrad.algebra.signs.on_ranges import signs
from symgrad.algebra.signs.slopes import signs_by_slope
from symgrad.engine.interpreters.closed import ClosedFormInterpreter
from symgrad.results.findings import Ruling
from symgrad.runtime.work import STEP, charge
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import Point
from symgrad.syntax.node import Node
from symgrad.syntax.operations import RELATIONS
from symgrad.syntax.rules import Rules

# The parameter of a vector's component, or the two of a matrix's entry or of a mixed partial.
Index = tuple[str, ...]


class SignCheck(NamedTuple):
    ruling: Ruling
    # One point that breaks the condition, or two between which the element is zero.
    points: tuple[Point, ...] = ()


class Comparison(NamedTuple):
    """Two scalar formulas, and the signs that their difference may have."""

    left: Node
    right: Node
    allowed: Signs
    parameters: Index = ()

    def difference(self, interpreter: ClosedFormInterpreter) -> Element:
        return interpreter.scalars.substitute_fixed(
            interpreter.read(self.left) - interpreter.read(self.right)
        )


def mixed_partials(field: Node, i: str, j: str) -> Comparison:
    left = nodes.partial(nodes.component(field, j), i)
    right = nodes.partial(nodes.component(field, i), j)
    return Comparison(left, right, ZERO, (i, j))


def comparisons(interpreter: ClosedFormInterpreter, claim: Node) -> Iterator[Comparison]:
    """All the comparisons that make up a relation, or the symmetry that `is_gradient` asks for."""
    return _RULES[claim.op](interpreter, claim)


def _of_symmetry(interpreter: ClosedFormInterpreter, claim: Node) -> Iterator[Comparison]:
    interpreter.lowering.shapes.require_update(claim.args[0])
    for pair in itertools.combinations(interpreter.model.parameters, 2):
        charge(20 * STEP)
        yield mixed_partials(claim.args[0], *pair)


def _of_relation(interpreter: ClosedFormInterpreter, claim: Node) -> Iterator[Comparison]:
    shapes = interpreter.lowering.shapes
    shapes.compares_vectors(claim)
    for names in itertools.product(
        interpreter.model.parameters, repeat=max(map(shapes.of, claim.args))
    ):
        yield comparison_in(interpreter, claim, names)


def comparison_in(interpreter: ClosedFormInterpreter, claim: Node, names: Index) -> Comparison:
    """A relation's comparison in one component or entry, or that of a pair of mixed partials."""
    if claim.op == "is_gradient":
        return mixed_partials(claim.args[0], *names)
    left, right = (interpreter.lowering.shapes.entry(side, names) for side in claim.args)
    return Comparison(left, right, RELATIONS[claim.op], names)


# The claims that are made of comparisons.
COMPARED = frozenset({*RELATIONS, "is_gradient"})
_RULES: Rules[Callable[[ClosedFormInterpreter, Node], Iterator[Comparison]]] = Rules(
    "comparisons", COMPARED, {**dict.fromkeys(RELATIONS, _of_relation), "is_gradient": _of_symmetry}
)


def ascent_claim(update: Node, gradient: Node) -> Node:
    """The claim that an update never opposes a gradient."""
    return nodes.call(">=", nodes.call("dot", update, gradient), nodes.ZERO)


def keeps_to(element: Element, allowed: Signs) -> bool:
    """True proves that the element takes only allowed signs. It must have no fixed parameter."""
    return (not element and 0 in allowed) or (allowed != ZERO and signs(element) <= allowed)


def keeps_to_by_slope(element: Element, allowed: Signs) -> bool:
    """As `keeps_to`, for an element in one symbol, by the mean value theorem."""
    on_a_line = len(element.symbols()) == 1 and allowed != ZERO
    return on_a_line and signs_by_slope(element, *element.symbols()) <= allowed


def failing_points(element: Element, allowed: Signs) -> tuple[Point, ...]:
    """A point with another sign, or two on either side of a zero. Empty if none is found."""
    if (point := witness.find_point(element, ANY_SIGN - allowed)) is not None:
        return (point,)
    return witness.either_side(element) if allowed == NON_ZERO else ()


def decide_sign(element: Element, allowed: Signs) -> SignCheck:
    if keeps_to(element, allowed):
        return SignCheck("proved")
    if points := failing_points(element, allowed):
        return SignCheck("refuted", points)
    return SignCheck("proved" if keeps_to_by_slope(element, allowed) else "undecided")


def why_undecided(allowed: Signs) -> str:
    if allowed == ZERO:
        return (
            "the difference does not reduce to 0, yet no point was found where the two sides differ"
        )
    return (
        "the sign of the difference could not be proved, yet no point was found where it is wrong"
    )
