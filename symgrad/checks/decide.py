"""The entry point: dispatches a statement to the check for its kind of claim."""

from collections.abc import Callable

from symgrad.checks.claims import continuity, gradient, no_gradient, relation
from symgrad.checks.question import Decide
from symgrad.errors import Undecided, blame
from symgrad.results.findings import Finding
from symgrad.results.statements import Statement
from symgrad.syntax import operations
from symgrad.syntax.node import Node
from symgrad.syntax.pretty import brief
from symgrad.syntax.rules import Rules

_CHECKS: Rules[Callable[[Statement, Decide], Finding]] = Rules(
    "claims",
    operations.CLAIMS,
    {
        **dict.fromkeys(operations.RELATIONS, relation.check),
        "is_gradient": gradient.check,
        "not_gradient": no_gradient.check_somewhere,
        "never_gradient": no_gradient.check_everywhere,
        "is_continuous": continuity.check,
    },
)


def require_claim(claim: Node) -> None:
    if claim.op not in operations.CLAIMS:
        raise blame(
            claim,
            f"{brief(claim)} is a formula, not a claim; write f == g, f < g or is_gradient(f)",
        )


def decide(statement: Statement) -> Finding:
    """The statement's verdict, with its evidence. Raises InputError if it has no meaning."""
    require_claim(statement.claim)
    try:
        return _CHECKS[statement.claim.op](statement, decide)
    except Undecided as error:
        return Finding.undecided(statement, str(error))
