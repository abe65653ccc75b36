"""Strategies for the claim that an inner product is never negative."""

from contextlib import suppress

from symgrad.checks.question import Question
from symgrad.checks.strategies.on_a_model import theorem_for_every_model
from symgrad.kernel import rules
from symgrad.kernel.goals import Declined, Goal
from symgrad.results.findings import Finding
from symgrad.syntax import node as nodes
from symgrad.syntax.node import Node


def term_by_term(question: Question) -> Finding:
    """An inner product is hard to sign as a sum, and easy if none of its terms is negative."""
    terms = nodes.mul(*rules.inner_product(question.statement))
    if question.has_large_solve:
        raise Declined("the terms have no closed forms")
    each = question.statement.claiming(nodes.call(">=", terms, nodes.ZERO))
    return rules.term_by_term(question, question.decide(each))


def state_by_state(goal: Goal) -> Finding:
    """Proves it for two sums of ψ·Q, on a model of any size, if no states share a parameter."""
    vectors = rules.inner_product(goal.statement)
    rules.require_unshared_parameters(goal)
    return rules.state_by_state(goal, *(_as_a_sum(goal, vector) for vector in vectors))


def _as_a_sum(goal: Goal, vector: Node) -> Finding:
    for claim in rules.score_sums(vector):
        with suppress(Declined):
            return theorem_for_every_model(Goal(goal.statement.claiming(claim)))
    raise Declined("it is for sums of ψ·Q, with or without the discount")


def equal_vectors(question: Question) -> Finding:
    """Proves it by showing that the two vectors are equal."""
    equality = nodes.call("==", *rules.inner_product(question.statement))
    equal = rules.equal_normal_forms(Goal(question.statement.claiming(equality)))
    return rules.equal_vectors(question, equal)
