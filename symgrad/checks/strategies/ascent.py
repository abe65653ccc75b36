"""Strategies for the claim that an inner product is never negative."""

from dataclasses import replace

from symgrad.checks.conditions import ascent_claim
from symgrad.checks.question import Declined, Question
from symgrad.checks.strategies.words import by_normal_forms, theorem_for_every_model
from symgrad.results.evidence import Because, Theorem
from symgrad.results.findings import Finding
from symgrad.syntax import node as nodes
from symgrad.syntax.node import Node
from symgrad.syntax.shapes import Shape, Shapes


def _vectors(question: Question) -> tuple[Node, ...]:
    inner = question.claim.args[0]
    if inner.op != "dot" or question.claim is not ascent_claim(*inner.args):
        raise Declined("it is for dot(f, g) >= 0")
    if Shapes(question.statement.scope.parameters).of(inner) is not Shape.SCALAR:
        raise Declined("it is not for products of matrices")
    return inner.args


def term_by_term(question: Question) -> Finding:
    """An inner product is hard to sign as a sum, and easy if none of its terms is negative."""
    terms = nodes.mul(*_vectors(question))
    if question.has_large_solve:
        raise Declined("the terms have no closed forms")
    each = question.decide(question.statement.claiming(nodes.call(">=", terms, nodes.ZERO)))
    if each.ruling != "proved" or each.scope.ranges != question.statement.scope.ranges:
        raise Declined("not every term was shown to be 0 or more")
    return replace(each, statement=question.statement, reason=Because.NO_OPPOSITE_COMPONENT)


def state_by_state(question: Question) -> Finding:
    """Two sums of the policy gradient theorem's terms, with parameters that no two states share.

    A component of each is then one state's term, times that state's weight, which is not negative.
    """
    vectors, model = _vectors(question), question.model
    if any(len(question.reading.dynamics.states_using(name)) > 1 for name in model.parameters):
        raise Declined("some states share a parameter")
    for vector in vectors:
        if not any(_is_weighted_sum(question, vector, c) for c in (nodes.GAMMA, nodes.ONE)):
            raise Declined("it is for sums of ψ·Q, with or without the discount")
    return Finding(
        question.statement, "proved", Because.STATE_BY_STATE, theorems=(Theorem.NEUMANN,)
    )


def _is_weighted_sum(question: Question, vector: Node, weight: Node) -> bool:
    total = nodes.mean(nodes.call("discounted", nodes.mul(Node("psi"), Node("Q")), weight))
    equality = question.statement.claiming(nodes.call("==", vector, total))
    try:
        theorem_for_every_model(Question(equality, question.kind, question.decide))
    except Declined:
        return False
    return True


def equal_vectors(question: Question) -> Finding:
    """A vector never opposes itself."""
    equality = nodes.call("==", *_vectors(question))
    equal = by_normal_forms(question.statement.claiming(equality))
    if equal.ruling != "proved" or equal.scope.ranges != question.statement.scope.ranges:
        raise Declined("the two vectors were not shown to be equal")
    statement = equal.statement.claiming(question.claim)
    return replace(equal, statement=statement, reason=Because.EQUAL_VECTORS)
