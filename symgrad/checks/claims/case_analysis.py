"""Case analysis for every kind of claim: runs the strategies in each case, and at γ = 1."""

from symgrad.checks.question import ClaimKind, Decide, Question
from symgrad.checks.strategies.order import first_finding
from symgrad.engine.cases import Cases
from symgrad.engine.undiscounted import results_at_one
from symgrad.kernel import rules
from symgrad.kernel.goals import model_of
from symgrad.results.findings import Finding
from symgrad.results.statements import Hypothesis, Scope, Statement


def by_cases(
    statement: Statement, kind: ClaimKind, decide: Decide
) -> tuple[Finding, Cases[Finding]]:
    """The verdict, and the strategies' finding on each part where no branch changes."""

    def in_case(part: Statement) -> Finding:
        question = Question(part, kind, decide)
        kind.check_shape(question)
        return first_finding(question)

    return rules.by_cases(statement, in_case)


def wherever_defined(statement: Statement, check: Decide) -> Finding:
    """The check's finding. If that leaves out γ = 1, a claim is proved only if it also holds on
    each part of γ = 1 where it is defined."""
    finding = check(statement)
    if finding.ruling != "proved" or Hypothesis.ONE_LEFT_OUT not in finding.scope.hypotheses:
        return finding
    parts = results_at_one(
        model_of(statement), [statement.claim], lambda part: check(statement.over(Scope.on(part)))
    )
    return next((there for there in parts if there.ruling != "proved"), finding)
