"""Checks what an untrusted search has found, by stating it as claims for `decide`."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from symgrad.algebra.signs import line
from symgrad.checks.decide import decide
from symgrad.errors import InputError, Undecided
from symgrad.mdp.model import Model, blank_model
from symgrad.results.findings import Ruling
from symgrad.results.statements import Scope, Statement
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import Interval, Ranges
from symgrad.syntax.names import unused
from symgrad.syntax.node import Node
from symgrad.syntax.pretty import brief

RELATION_OF_SIGN = {-1: "<", 0: "==", 1: ">"}


class Unconfirmed(Undecided):
    """A search has found an answer that `decide` did not prove."""

    def __init__(self, message: str = "an answer was found, but it was not proved") -> None:
        super().__init__(message)


def in_algebra(model: Model, ranges: Ranges, *variables: str) -> Model:
    """A model with no states, for claims about closed forms. Only `variables` have derivatives."""
    plain = blank_model({**model.ranges, **ranges}, variables)
    return replace(plain, as_written=model.as_written)


def new_symbol(name: str, taken: Collection[str]) -> Node:
    return nodes.symbol(unused(name, taken))


def ruling_on(model: Model, claim: Node) -> Ruling:
    """The checker's ruling. A claim that is proved on narrower ranges, or undefined, is open."""
    try:
        finding = decide(Statement(claim, Scope.on(model)))
    except InputError:
        return "undecided"
    if finding.ruling == "proved" and finding.scope.ranges != model.ranges:
        return "undecided"
    return finding.ruling


def holds(model: Model, left: Node, relation: str, right: Node) -> bool:
    return ruling_on(model, nodes.call(relation, left, right)) == "proved"


def confirm_claims(model: Model, claims: Iterable[Node]) -> None:
    """Raise Unconfirmed unless the checker proves each."""
    for claim in claims:
        if ruling_on(model, claim) != "proved":
            raise Unconfirmed(
                f"an answer was found, but it rests on {brief(claim)}, which was not proved"
            )


def confirm(model: Model, left: Node, relation: str, right: Node) -> None:
    confirm_claims(model, [nodes.call(relation, left, right)])


def confirm_no_other_zero(model: Model, formula: Node, name: str, zeros: Iterable[Node]) -> None:
    """Confirm that a formula is not 0 at any other value of this symbol."""
    for stretch in line.outside(model.ranges[name], [Interval.only(zero) for zero in zeros]):
        confirm(model.restricted({name: stretch}), formula, "!=", nodes.ZERO)


def require(condition: object) -> None:
    """Raise Unconfirmed unless a directly checkable condition holds."""
    if not condition:
        raise Unconfirmed


def membership_claims(value: Node, span: Interval) -> list[Node]:
    """The claims that together say that a value lies in a range."""
    claims = []
    if span.low is not None:
        claims.append(nodes.call(">=" if span.low_closed else ">", value, span.low))
    if span.high is not None:
        claims.append(nodes.call("<=" if span.high_closed else "<", value, span.high))
    return claims
