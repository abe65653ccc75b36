"""Is an update a gradient times a positive factor that is free of the parameters?"""

import itertools
from functools import partial

from symgrad.algebra.field.elements import Element
from symgrad.algebra.sign_sets import NON_NEGATIVE, ZERO
from symgrad.algebra.signs.constants import compare, constant_sign
from symgrad.checks.question import Decide
from symgrad.engine.cases import by_cases
from symgrad.engine.interpreters.closed import ClosedFormInterpreter
from symgrad.engine.interpreters.numbers import on_numbers
from symgrad.engine.interpreters.points import simple_points
from symgrad.errors import InputError, Undecided
from symgrad.kernel.comparisons import decide_sign
from symgrad.mdp.model import Model
from symgrad.results.findings import Multiple
from symgrad.results.statements import Statement
from symgrad.runtime.work import OPTIONAL_WORK, attempt
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import pinned
from symgrad.syntax.node import Node
from symgrad.syntax.text import split_sign

_COMPONENTS_COMPARED = 8


def positive_multiple(equality: Statement, decide: Decide) -> Multiple:
    """The answer for the two sides of `update == gradient`, on that statement's scope."""
    return _positive_multiple(equality, decide)._replace(of=equality)


def _positive_multiple(equality: Statement, decide: Decide) -> Multiple:
    model, (update, gradient) = equality.scope.model, equality.claim.args
    assert model is not None
    closed = partial(_by_closed_forms, model, update, gradient)
    if small := attempt(OPTIONAL_WORK, closed):
        return small
    ratios = _ratios_at_points(model, update, gradient)
    if ratios is None:
        return Multiple("refuted")
    if ratios and ratios[0].op == "number":
        scaled = equality.claiming(nodes.call("==", update, nodes.mul(ratios[0], gradient)))
        found = decide(scaled)
        if found.ruling == "proved" and found.scope.ranges == model.ranges:
            return Multiple("proved", (ratios[0],))
    return closed()


def _ratios_at_points(model: Model, update: Node, gradient: Node) -> list[Node] | None:
    """Some components' ratios, at two points that differ only in the parameters.

    None proves that no one positive factor serves for them all.
    """
    formulas, ratios = [update, gradient], list[Node]()
    points = simple_points(ClosedFormInterpreter.of(model, formulas))
    for point in points:
        fixed = {**points[0], **{name: point[name] for name in model.parameters}}
        interpreter = on_numbers(
            ClosedFormInterpreter.of(model.restricted(pinned(fixed)), formulas), formulas
        )
        try:
            pairs = (
                [interpreter.substituted(f, name) for f in formulas] for name in model.parameters
            )
            for top, bottom in itertools.islice(filter(any, pairs), _COMPONENTS_COMPARED):
                signs = constant_sign(top), constant_sign(bottom)
                if None in signs:
                    continue
                if signs[0] != signs[1]:
                    return None
                ratios.append((top / bottom).node())
                if compare(ratios[0], ratios[-1]):
                    return None
        except (InputError, Undecided):
            continue
    return ratios


def _by_closed_forms(model: Model, update: Node, gradient: Node) -> Multiple:
    def job(interpreter: ClosedFormInterpreter) -> Multiple:
        try:
            return _in_case(interpreter, update, gradient)
        except Undecided:
            return Multiple("undecided")

    cases = by_cases(model, [update, gradient], job)
    found = [result for _, result in cases.results]
    for ruling in ("refuted", "undecided"):
        if any(result.ruling == ruling for result in found):
            return next(result for result in found if result.ruling == ruling)
    factors = tuple(dict.fromkeys(factor for result in found for factor in result.factors))
    if len(factors) > 1 and cases.splits_a_parameter:
        return Multiple("undecided")
    return Multiple("proved", factors, both_vanish=not all(result.factors for result in found))


def _in_case(interpreter: ClosedFormInterpreter, update: Node, gradient: Node) -> Multiple:
    numbers, names = interpreter.scalars, interpreter.model.parameters
    pairs = {
        name: (interpreter.read(update, name), interpreter.read(gradient, name)) for name in names
    }
    top, bottom = next((pair for pair in pairs.values() if pair[1]), pairs[names[0]])
    # Each of these is 0 if the vectors are parallel, and their ratio does not move.
    obstacles = itertools.chain(
        (u * bottom - g * top if bottom else u for u, g in pairs.values()),
        (
            interpreter.read(nodes.partial(update, n), k) * g - u * g.diff(n)
            for n in names
            for k, (u, g) in pairs.items()
        ),
    )
    doubtful = False
    for obstacle in filter(None, obstacles):
        if decide_sign(numbers.substitute_fixed(obstacle), ZERO).ruling == "refuted":
            return Multiple("refuted")
        doubtful = True
    if doubtful or not bottom:
        return Multiple("undecided" if doubtful else "proved")
    factor = top.over(bottom)
    if (
        set(nodes.names_in("symbol", factor)) & set(names)
        or decide_sign(numbers.substitute_fixed(bottom), ZERO).ruling != "refuted"
    ):
        return Multiple("undecided")
    signed = _top_times_bottom(interpreter, factor)
    # Where this is 0, `sign` splits off a case, in which both vectors may be 0 too.
    positive = decide_sign(signed, NON_NEGATIVE).ruling != "refuted" and numbers.sign(signed) > 0
    return Multiple("proved" if positive else "refuted", (factor,))


def _top_times_bottom(interpreter: ClosedFormInterpreter, quotient: Node) -> Element:
    """Numerator times denominator, which has the quotient's sign and no pole."""
    negative, magnitude = split_sign(quotient)
    product = nodes.mul(*magnitude.args) if magnitude.op == "div" else magnitude
    return interpreter.substituted(nodes.neg(product) if negative else product)
