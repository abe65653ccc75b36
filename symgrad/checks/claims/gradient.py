"""`is_gradient(F)`: for all values of the other symbols, F is a gradient in the parameters."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from symgrad.algebra.field.closed_form import ClosedForm
from symgrad.algebra.sign_sets import ZERO
from symgrad.checks import regions
from symgrad.checks.claims.settling import in_each_case, joined, wherever_defined
from symgrad.checks.conditions import (
    Comparison,
    comparisons,
    decide_sign,
    mixed_partials,
    why_undecided,
)
from symgrad.checks.potentials import integrated_potential, known_potential
from symgrad.checks.question import OPTIONAL_WORK, ClaimKind, Decide, Question
from symgrad.checks.strategies.order import first_finding
from symgrad.checks.walls import potentials_join
from symgrad.engine.cases import Cases, Components, closed_forms
from symgrad.engine.readings.closed import ClosedReading
from symgrad.errors import Undecided
from symgrad.library.split import known_split
from symgrad.results.evidence import Asymmetric, Because, Fact, Open, Theorem, Witness
from symgrad.results.findings import Asymmetry, Finding, Gradient, MixedPartial, Region
from symgrad.results.statements import Hypothesis, Statement
from symgrad.runtime.work import attempt, progress
from symgrad.syntax import node as nodes
from symgrad.syntax.node import OWN_POLICY, Node

_STATES_LOOKED_AT = 50
_ONLY_AT_THE_POINT = (
    "the mixed partials agree at the fixed parameters, "
    "but a gradient needs them to agree nearby too"
)


class IsGradient(ClaimKind):
    def check_shape(self, question: Question) -> None:
        question.reading.lowering.shapes.require_update(question.claim.args[0])

    def likely_failures(self, question: Question) -> Iterator[Comparison]:
        """Pairs in the order that an episode meets them, since the first most affects the rest."""
        model, dynamics = question.model, question.reading.dynamics
        states = dynamics.reachable(OWN_POLICY, dynamics.start())[:_STATES_LOOKED_AT]
        by_state = [nodes.names_in("symbol", *model.policy[state].values()) for state in states]
        rank = {name: place for place, name in enumerate(model.parameters)}
        met = (name for names in by_state for name in names if name in rank)
        first, *others = dict.fromkeys([*met, *rank])
        of_the_start = set(by_state[0]) if states else set()
        others.sort(key=lambda name: name in of_the_start)
        pairs = itertools.chain(((first, x) for x in others), itertools.combinations(others, 2))
        for pair in pairs:
            yield mixed_partials(question.claim.args[0], *sorted(pair, key=rank.__getitem__))

    def refuted_by(self, question: Question, failed: Comparison, witness: Witness) -> Finding:
        return _asymmetric(question, failed, witness, OPTIONAL_WORK)

    def by_closed_forms(self, question: Question) -> Finding:
        reading, statement, (update,) = question.reading, question.statement, question.claim.args
        progress("deriving the update")
        field = _field(reading, update)
        if reading.on_kink(update):
            why = "a branch changes at the fixed parameters, so no derivative is known there"
            return Finding(statement, "undecided", Open(why), gradient=Gradient(False, field))
        if potential := attempt(OPTIONAL_WORK, lambda: known_potential(reading, update)):
            return _symmetric(question, field, potential)
        doubt = None
        for pair in comparisons(reading, question.claim):
            progress("comparing the mixed partials in {} and {}".format(*pair.parameters))
            if not reading.read(pair.left) - reading.read(pair.right):
                continue
            sign = decide_sign(pair.difference(reading), ZERO)
            if sign.ruling == "refuted":
                return _asymmetric(question, pair, pair.witness(reading, sign), math.inf)
            doubt = _ONLY_AT_THE_POINT if sign.ruling == "proved" else why_undecided(ZERO)
        if doubt is not None:
            return Finding(statement, "undecided", Open(doubt), gradient=Gradient(True, field))
        potential = attempt(OPTIONAL_WORK, lambda: integrated_potential(reading, update))
        return _symmetric(question, field, potential)


def check(statement: Statement, decide: Decide) -> Finding:
    if statement.scope.model is None:
        return first_finding(Question(statement, IsGradient(), decide))
    return wherever_defined(statement, lambda part: on_its_cases(part, decide))


def on_its_cases(statement: Statement, decide: Decide) -> Finding:
    """The finding on one model, which may leave out γ = 1 without a look at it."""
    cases = in_each_case(statement, IsGradient(), decide)
    finding = joined(cases)
    details = replace(finding.gradient or Gradient(continuous=False), field=_whole_field(cases))
    if len(cases.results) > 1:
        details = replace(details, continuous=False, potential=None)
    if finding.ruling != "refuted" and cases.splits_a_parameter:
        why = (
            f"no mixed partials were found to differ within any of its {len(cases.results)} cases, "
            "but a branch changes with the parameters, and continuity is never claimed across one"
        )
        finding = replace(finding, ruling="undecided", reason=Open(why), theorems=())
        details = replace(details, piecewise=_is_piecewise_gradient(cases))
    if finding.ruling == "proved" and cases.model.fixed_parameters:
        nearby = finding.scope.assuming(Hypothesis.NEARBY_PARAMETERS)
        finding = replace(finding, statement=statement.over(nearby))
    if finding.ruling == "refuted" and details.asymmetry is not None:
        agreement = attempt(OPTIONAL_WORK, lambda: _agreement(finding.statement))
        case = next(case for case, found in cases.results if found.witness is finding.witness)
        asymmetry = details.asymmetry._replace(case=case)
        details = replace(details, agreement=agreement, asymmetry=asymmetry)
    return replace(finding, gradient=details)


def _is_piecewise_gradient(cases: Cases[Finding]) -> bool:
    parts = []
    for case, found in cases.results:
        if any(found.scope.ranges[name].point for name in cases.model.parameters):
            continue
        if found.ruling != "proved" or found.gradient is None or found.gradient.field is None:
            return False
        parts.append((case, found.gradient.field.results[0][1]))
    return bool(parts) and potentials_join(cases.model, parts)


def _whole_field(cases: Cases[Finding]) -> Cases[Components] | None:
    parts = []
    for case, found in cases.results:
        if found.gradient is None or found.gradient.field is None:
            return None
        parts.append((case, found.gradient.field.results[0][1]))
    return Cases(cases.model, parts, cases.leaves_out_one)


def _agreement(statement: Statement) -> Region | None:
    """The discounts at which all mixed partials agree, if the discount is free."""
    scope = statement.scope
    name = None if scope.model is None else scope.model.discount_symbol
    if name is None or scope.ranges[name].point is not None or name in scope.parameters:
        return None
    try:
        return regions.where(statement, name)
    except Undecided:
        return None


def _field(reading: ClosedReading, update: Node) -> Cases[Components]:
    return Cases(reading.model, [({}, closed_forms(reading, update))])


def _symmetric(question: Question, field: Cases[Components], potential: Node | None) -> Finding:
    statement = question.statement
    if potential is None:
        alone = len(question.model.parameters) == 1
        reason = Because.ONE_PARAMETER if alone else Because.SYMMETRIC
        theorems = (Theorem.FUNDAMENTAL if alone else Theorem.POINCARE,)
        return Finding(
            statement, "proved", reason, theorems=theorems, gradient=Gradient(True, field)
        )
    closed = ClosedForm.of(question.reading.read(potential))
    is_objective = potential.op in ("J", "J_gamma")
    fact = Fact(nodes.label("potential"), (potential, closed) if is_objective else (closed,))
    details = Gradient(True, field, closed.node)
    return Finding(statement, "proved", Because.HAS_POTENTIAL, (fact,), gradient=details)


def _asymmetric(question: Question, pair: Comparison, witness: Witness, work: float) -> Finding:
    """The refutation, with the closed forms that this much work can give."""
    reading, (update,) = question.reading, question.claim.args
    progress("deriving closed forms to show with a witness")
    field = attempt(work, lambda: _field(reading, update))
    asymmetry = attempt(work, lambda: _closed_asymmetry(reading, pair)) if field else None
    if asymmetry is not None:
        asymmetry = attempt(OPTIONAL_WORK, partial(_split, reading, update, asymmetry)) or asymmetry
    return Finding(
        question.statement,
        "refuted",
        Asymmetric(pair.parameters),
        witness=witness,
        theorems=(Theorem.CLAIRAUT_SCHWARZ,),
        gradient=Gradient(True, field, asymmetry=asymmetry),
    )


def _closed_asymmetry(reading: ClosedReading, pair: Comparison) -> Asymmetry:
    left, right = (
        MixedPartial(side, ClosedForm.of(reading.settled(side))) for side in (pair.left, pair.right)
    )
    return Asymmetry((left, right), ClosedForm.of(pair.difference(reading)), {})


def _split(reading: ClosedReading, update: Node, asymmetry: Asymmetry) -> Asymmetry:
    """With each side split into the library's sums, if those add up to it on this model."""
    states = reading.dynamics.reachable(OWN_POLICY, reading.dynamics.start())
    sides = []
    for side in asymmetry.sides:
        sums = known_split(update, side.formula.name, side.formula.args[0].name, states)
        total = nodes.add(*(each.written_out for each in sums))
        if not sums or reading.read(nodes.sub(total, side.formula)):
            return asymmetry
        facts = (Fact(shown, (ClosedForm.of(reading.settled(terms)),)) for shown, terms in sums)
        sides.append(side._replace(split=tuple(facts)))
    return asymmetry._replace(sides=(sides[0], sides[1]))
