"""Strategies that compute on the model itself."""

import itertools
from functools import partial

from symgrad.algebra.signs.constants import compare
from symgrad.checks import trained
from symgrad.checks.conditions import Comparison
from symgrad.checks.question import OPTIONAL_WORK, Declined, Question
from symgrad.engine.readings import points
from symgrad.errors import InputError
from symgrad.results.evidence import Because, Theorem, Witness
from symgrad.results.findings import Finding, Gradient
from symgrad.runtime.memory import make_room_for_scipy
from symgrad.runtime.work import attempt, progress, share
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import Point
from symgrad.syntax.operations import MODEL_OPS, RELATIONS

_COMPARISONS_TRIED = 3
# The work allowed for an exact search before bounds are tried, and for the exact values of a
# witness that bounds have found. A model with more outcomes than this is given neither.
_QUICK_WORK, _CHEAP_WORK = 100_000_000, 2_000_000_000
_EXACT_OUTCOMES = 20_000


def _require_a_solve(question: Question) -> None:
    """Decline a relation in plain algebra, whose closed forms cost nothing."""
    if question.claim.op in RELATIONS and not question.claim.ops & MODEL_OPS:
        raise Declined("the claim is plain algebra")


def _is_large(question: Question) -> bool:
    """Whether just reading the model in exact numbers takes seconds."""
    rows = question.model.transitions.values()
    return sum(len(outcomes) for row in rows for outcomes in row.values()) > _EXACT_OUTCOMES


def _exact_witness(question: Question, comparison: Comparison, point: Point) -> Witness | None:
    reading, sides = question.reading, (comparison.left, comparison.right)
    lowered = [reading.lower(side) for side in sides]
    try:
        values = points.values_at(reading, lowered, point)
    except InputError:
        # The point is too extreme for the limits on integers.
        return None
    if values is None or compare(*values) in comparison.allowed:
        return None
    return Witness(point, sides, tuple(values), comparison.parameters)


def _simple_failure(question: Question) -> tuple[Comparison, Witness]:
    likely = itertools.islice(question.kind.likely_failures(question), _COMPARISONS_TRIED)
    for point, comparison in itertools.product(points.simple_points(question.reading), likely):
        progress("looking for a witness at a point")
        if (witness := _exact_witness(question, comparison, point)) is not None:
            return comparison, witness
    question.exact_search_is_done = True
    raise Declined("it was not seen to fail at the simplest points")


def witness_at_a_point(question: Question) -> Finding:
    """Refutes by exact values at a simple point, with no closed form, while that is quick."""
    _require_a_solve(question)
    question.require_smooth()
    found = None if _is_large(question) else attempt(_QUICK_WORK, lambda: _simple_failure(question))
    if found is None:
        raise Declined("exact values are costly")
    return question.kind.refuted_by(question, *found)


def witness_by_bounds(question: Question) -> Finding:
    """Refutes by bounds on both sides at a point. Exact values replace them if they are cheap."""
    _require_a_solve(question)
    question.require_smooth()
    if not make_room_for_scipy():
        raise Declined("SciPy does not fit the budget of memory")
    # SciPy takes longer to import than most claims take to decide.
    from symgrad.checks.strategies.by_bounds import find_witness

    failed, witness = find_witness(question)
    if not _is_large(question):
        progress("computing the exact values of a witness")
        exact = partial(_exact_witness, question, failed, witness.at)
        found = attempt(min(_CHEAP_WORK, share(1 / 4)), exact)
        witness = found or witness
    return question.kind.refuted_by(question, failed, witness)


def bounds_at_the_point(question: Question) -> Finding:
    """Proves an inequality where every symbol is fixed, and exact values are costly."""
    _require_a_solve(question)
    question.require_smooth()
    reading, claim = question.reading, question.claim
    if not trained.is_irrational_point(reading, claim):
        raise Declined("it is for a point where the policy's shares are irrational")
    found = trained.enclosure(reading, *claim.args)
    if found is None:
        raise Declined("there are no bounds for this formula")
    for low, high in found.bounds.values():
        signs = range(compare(low, nodes.ZERO), compare(high, nodes.ZERO) + 1)
        if 0 in signs or not RELATIONS[claim.op].issuperset(signs):
            raise Declined("the bounds do not keep the difference on the claimed side of 0")
    return Finding(question.statement, "proved", Because.BOUNDS_APART)


def costly_witness(question: Question) -> Finding:
    """Refutes by exact values at any cost. Bounds cannot show that two sides are equal."""
    _require_a_solve(question)
    question.require_smooth()
    if question.exact_search_is_done:
        raise Declined("the simplest points have been tried")
    return question.kind.refuted_by(question, *_simple_failure(question))


def smoothness(question: Question) -> Finding:
    """Proves continuity from convergence and from the divisors, with no closed form."""
    question.require_smooth()
    return Finding(question.statement, "proved", Because.WELL_DEFINED)


def small_closed_forms(question: Question) -> Finding:
    """Closed forms come before a theorem while they are small, since they show more."""
    _require_a_solve(question)
    question.require_smooth()
    found = attempt(OPTIONAL_WORK, lambda: question.by_closed_forms)
    if found is None:
        raise Declined("they are not small")
    return found


def single_parameter(question: Question) -> Finding:
    """Proves that a continuous update in one parameter is a gradient."""
    if len(question.model.parameters) != 1:
        raise Declined("there are several")
    question.require_smooth()
    return Finding(
        question.statement,
        "proved",
        Because.ONE_PARAMETER,
        theorems=(Theorem.FUNDAMENTAL,),
        gradient=Gradient(continuous=True),
    )


def closed_forms(question: Question) -> Finding:
    return question.by_closed_forms
