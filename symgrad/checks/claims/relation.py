"""Equalities and inequalities."""

from collections.abc import Iterator
from dataclasses import replace

from symgrad.algebra.field.closed_form import ClosedForm
from symgrad.checks.claims.settling import in_each_case, joined, wherever_defined
from symgrad.checks.conditions import Comparison, comparisons, decide_sign, why_undecided
from symgrad.checks.question import OPTIONAL_WORK, ClaimKind, Decide, Question
from symgrad.checks.strategies.order import first_finding
from symgrad.engine.readings.closed import ClosedReading
from symgrad.engine.readings.numbers import on_numbers
from symgrad.results.evidence import DIFFERENCE, Because, Fact, Open, Theorem, Witness
from symgrad.results.findings import Finding
from symgrad.results.statements import Statement
from symgrad.runtime.work import attempt, progress
from symgrad.syntax import node as nodes
from symgrad.syntax.operations import MODEL_OPS


class Relation(ClaimKind):
    def check_shape(self, question: Question) -> None:
        question.reading.lowering.shapes.compares_vectors(question.claim)

    def likely_failures(self, question: Question) -> Iterator[Comparison]:
        """Components in the order that an episode meets them, since some may never be met."""
        every = list(comparisons(question.reading, question.claim))
        if len(every) > 1:
            rank = {name: place for place, name in enumerate(question.parameters_as_met)}
            every.sort(key=lambda comparison: rank[comparison.parameters[0]])
        return iter(every)

    def refuted_by(self, question: Question, failed: Comparison, witness: Witness) -> Finding:
        facts = attempt(OPTIONAL_WORK, lambda: _facts(_reading(question), failed))
        return replace(super().refuted_by(question, failed, witness), facts=facts or ())

    def by_closed_forms(self, question: Question) -> Finding:
        reading, statement = _reading(question), question.statement
        every = list(comparisons(reading, question.claim))
        theorems: list[Theorem] = []
        doubtful: list[Comparison] = []
        for comparison in every:
            progress("comparing closed forms")
            sign = decide_sign(comparison.difference(reading), comparison.allowed)
            if sign.ruling == "refuted":
                reason = Because.CHANGES_SIGN if len(sign.points) > 1 else Because.FAILS_AT_WITNESS
                facts, witness = _facts(reading, comparison), comparison.witness(reading, sign)
                return Finding(statement, "refuted", reason, facts, witness, sign.theorems)
            theorems += sign.theorems
            if sign.ruling == "undecided":
                doubtful.append(comparison)
        if doubtful:
            why = Open(why_undecided(doubtful[0].allowed))
            return Finding(statement, "undecided", why, _facts(reading, doubtful[0]))
        identical = not any(comparison.difference(reading) for comparison in every)
        reason = Because.SAME_CLOSED_FORM if identical else Because.SIGNED
        facts = tuple(fact for each in every for fact in _facts(reading, each, identical))
        return Finding(statement, "proved", reason, facts, theorems=tuple(theorems))


def check(statement: Statement, decide: Decide) -> Finding:
    if statement.scope.model is None:
        return first_finding(Question(statement, Relation(), decide))
    return wherever_defined(statement, lambda part: on_its_cases(part, decide))


def on_its_cases(statement: Statement, decide: Decide) -> Finding:
    """The finding on one model, which may leave out γ = 1 without a look at it."""
    return joined(in_each_case(statement, Relation(), decide))


def _reading(question: Question) -> ClosedReading:
    return on_numbers(question.reading, [question.claim])


def _facts(
    reading: ClosedReading, comparison: Comparison, identical: bool = False
) -> tuple[Fact, ...]:
    """The closed form of each side, and of their difference if that tells more."""
    sides = [side for side in (comparison.left, comparison.right) if side.op != "number"]
    if identical:
        # A side that is plain algebra is its own closed form.
        sides = [side for side in sides if side.ops & (MODEL_OPS | {"partial", "component"})]
    facts = [Fact(side, (ClosedForm.of(reading.settled(side)),)) for side in sides]
    if not identical and nodes.ZERO not in (comparison.left, comparison.right):
        facts.append(Fact(DIFFERENCE, (ClosedForm.of(comparison.difference(reading)),)))
    return tuple(facts)
