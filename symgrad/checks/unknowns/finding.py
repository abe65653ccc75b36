"""`find`: the values of unknowns that make an equality hold, or an update a gradient."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from symgrad.algebra import systems
from symgrad.algebra.failures import NeedsCases
from symgrad.algebra.field import polynomials
from symgrad.algebra.field.elements import Element
from symgrad.algebra.scalars import Scalars
from symgrad.algebra.signs import witness
from symgrad.algebra.signs.zeros import factor_zeros
from symgrad.checks.decide import require_claim
from symgrad.checks.unknowns.confirming import (
    Unconfirmed,
    confirm_claims,
    confirm_no_other_zero,
    holds,
    in_algebra,
    membership_claims,
    require,
    ruling_on,
)
from symgrad.checks.unknowns.equations import Implied, implied
from symgrad.checks.unknowns.exhausting import Assumptions
from symgrad.checks.unknowns.naming import Unknowns, put_in, symbols_asked, with_values, without
from symgrad.engine.cases import by_cases, ignores_relations
from symgrad.engine.interpreters.closed import ClosedFormInterpreter
from symgrad.engine.scope import with_symbols
from symgrad.errors import InputError, Undecided, as_called, option, quoted
from symgrad.kernel.comparisons import Comparison, comparisons
from symgrad.mdp.model import Model
from symgrad.results.answers import Solutions
from symgrad.results.findings import Ruling
from symgrad.results.statements import Hypothesis, Scope, Statement
from symgrad.runtime.work import progress
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import Point, pinned
from symgrad.syntax.node import Node

_POINTS_TRIED_FOR_NONE = 6


def find(model: Model, claim: Node, asked: Unknowns) -> Solutions:
    """Values for the unknowns, in terms of any symbols but the parameters."""
    require_claim(claim)
    for_which = as_called("decide with --for-which", "for_which")
    if claim.op not in ("==", "is_gradient"):
        raise InputError(
            f"find solves f == g or is_gradient(f); for an inequality, use {for_which}"
        )
    model = with_symbols(model, [claim])
    for name in itertools.chain(*asked.values()):
        if name in model.parameters:
            raise InputError(
                f"{quoted(name)} is a parameter, and the claim must hold for all of its values; "
                f"to solve for one, use {as_called('fixed-points', 'fixed_points')} or {for_which}"
            )
    unknowns = symbols_asked(model, asked, claim, "claim")
    try:
        found = _search(model, claim, unknowns)
        if not found.complete and ignores_relations(model, [claim]):
            related = _search(model.with_related_exponentials, claim, unknowns)
            if len(related.solutions) >= len(found.solutions):
                found = related
        if found.solutions:
            return replace(found, unless=tuple(x for x in found.unless if _may_add(found, x)))
        return _without_poles(found) or _none(found)
    except Undecided as error:
        return Solutions(Statement(claim, Scope.on(model)), unknowns, why_open=str(error))


def _search(model: Model, claim: Node, unknowns: tuple[str, ...]) -> Solutions:
    """The candidates that the checker proves."""

    def differences(interpreter: ClosedFormInterpreter) -> list[tuple[Comparison, Element]]:
        if claim.op == "is_gradient":
            # It must be defined, even if it has no mixed partials.
            for index in interpreter.indices(claim.args[0]):
                interpreter.read(claim.args[0], index)
        return [(each, each.difference(interpreter)) for each in comparisons(interpreter, claim)]

    progress("deriving the equations")
    cases = by_cases(model, [claim], differences)
    if any(name not in model.parameters for ranges, _ in cases.results for name in ranges):
        raise Undecided(
            f"a branch depends on a symbol that is no parameter; narrow it with {option('where')}"
        )
    model = cases.model
    numbers = Scalars(without(model.ranges, model.parameters), as_written=True)
    found = [
        implied(model.restricted(ranges), numbers, compared, difference, len(unknowns))
        for ranges, listed in cases.results
        for compared, difference in listed
        if difference
    ]
    solved = systems.solve(numbers, [x for each in found for x in each.equations], unknowns)
    progress("checking the solutions")
    is_closed = set(_free(model)) <= set(unknowns)
    solutions: list[Point] = []
    complete = True
    for candidate in sorted(solved.candidates, key=len):
        values = {name: _shortest(model, numbers, value) for name, value in candidate.items()}
        whole = {name: values.get(name, nodes.symbol(name)) for name in unknowns}
        if any(_is_instance(model, whole, known) for known in solutions):
            continue
        ruling = _ruling(model, claim, values)
        if ruling == "proved":
            solutions.append(whole)
        elif ruling == "undecided" or not is_closed or len(values) < len(unknowns):
            # It may yet hold for some values of what is free in it.
            complete = False
    progress("checking that there are no others")
    unless = _exhausted(model, found, solved) if complete else None
    complete, unless = (False, solved.divisors) if unless is None else (True, unless)
    scope = Scope.of(cases)
    if claim.op == "is_gradient" and model.fixed_parameters:
        scope = scope.assuming(Hypothesis.NEARBY_PARAMETERS)
    return Solutions(Statement(claim, scope), unknowns, tuple(solutions), complete, unless)


def _free(model: Model) -> list[str]:
    """The symbols with no fixed value that are not parameters."""
    others = without(model.ranges, model.parameters)
    return [name for name, span in others.items() if span.point is None]


def _exhausted(
    model: Model, found: Sequence[Implied], solved: systems.Solved
) -> tuple[Node, ...] | None:
    """Divisors off whose zeros every solution is proved to be a candidate. Or else None."""
    equations = [equation for each in found for equation in each.equations]
    assumed = Assumptions(in_algebra(model, {}), equations)
    try:
        require(all(each in solved.candidates for each in assumed.solutions(solved.argument)))
        for each in found:
            for there, claim in each.claims:
                confirm_claims(there, [claim])
    except Unconfirmed:
        return None
    return tuple(assumed.divisors)


def _tidy(numbers: Scalars, value: Node) -> Node:
    try:
        return numbers.evaluate(value).node()
    except (InputError, Undecided, NeedsCases):
        return value


def _shortest(model: Model, numbers: Scalars, value: Node) -> Node:
    shorter = _tidy(numbers, value)
    return shorter if shorter is value or holds(model, value, "==", shorter) else value


def _is_instance(model: Model, special: Point, general: Point) -> bool:
    """Whether one solution is what another gives for some values of its free unknowns."""
    return all(
        holds(model, put_in(general[name], special), "==", value) for name, value in special.items()
    )


def _ruling(model: Model, claim: Node, values: Point) -> Ruling:
    """Decide whether the values are defined, lie in their ranges, and make the claim hold."""
    for name, value in values.items():
        is_defined = nodes.call("==", value, value)
        for needed in (is_defined, *membership_claims(value, model.ranges[name])):
            if (ruling := ruling_on(model, needed)) != "proved":
                return ruling
    constants = {name: value for name, value in values.items() if "symbol" not in value.ops}
    varying = {name: value for name, value in values.items() if name not in constants}
    there = with_values(model.restricted(pinned(constants)), varying)
    return ruling_on(there, put_in(claim, varying))


def _may_add(found: Solutions, divisor: Node) -> bool:
    """False proves that there is no further solution where something that was divided by is 0."""
    model = found.scope.model
    assert model is not None
    element = Scalars(model.ranges).evaluate(divisor)
    factors = polynomials.factor(element.top)[1]
    zeros = factor_zeros(factors[0][0], element.field) if len(factors) == 1 else None
    if zeros is None or not found.complete:
        return True
    name, values = zeros
    try:
        confirm_no_other_zero(model, divisor, name, values)
    except Unconfirmed:
        return True
    for value in values:
        part = model.restricted(pinned({name: value}))
        there = _search(part, found.statement.claim, found.unknowns)
        known = (any(_is_instance(part, x, y) for y in found.solutions) for x in there.solutions)
        if not there.complete or there.unless or not all(known):
            return True
    return False


def _without_poles(failed: Solutions) -> Solutions | None:
    """The solutions off those ends of the ranges where the search divided by 0, as by 1 − γ."""
    model = failed.scope.model
    assert model is not None
    numbers, inner = Scalars(model.ranges), {}
    for name in set(_free(model)) - set(failed.unknowns):
        span = model.ranges[name]
        poles = [
            end
            for end in span.closed_ends
            if any(_tidy(numbers, put_in(x, {name: end})) is nodes.ZERO for x in failed.unless)
        ]
        if poles:
            inner[name] = replace(
                span,
                low_closed=span.low_closed and span.low not in poles,
                high_closed=span.high_closed and span.high not in poles,
            )
    if not inner:
        return None
    found = _search(model.restricted(inner), failed.statement.claim, failed.unknowns)
    return found if found.solutions else None


def _none(failed: Solutions) -> Solutions:
    """The proof that there is no solution: values of the other symbols at which none serves."""
    model, claim = failed.scope.model, failed.statement.claim
    assert model is not None
    others = [name for name in _free(model) if name not in failed.unknowns]
    options = {name: witness.candidates(model.ranges[name]) for name in others}
    for point in itertools.islice(witness.sample_points(options), _POINTS_TRIED_FOR_NONE):
        there = _search(model.restricted(pinned(point)), claim, failed.unknowns)
        if there.complete and not there.unless and not there.solutions:
            return replace(failed, complete=True, unless=(), none_at=point)
    why = "no solution was found that is proved on the whole range, and none was ruled out"
    return replace(failed, complete=False, unless=(), why_open=why)
