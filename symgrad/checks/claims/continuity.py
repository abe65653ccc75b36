"""`is_continuous(f)`: f is defined and continuous on the whole range."""

from collections.abc import Iterable

from symgrad.algebra.failures import NoDerivative, Undefined
from symgrad.checks.claims.case_analysis import by_cases
from symgrad.checks.question import ClaimKind, Decide, Question
from symgrad.engine.scope import with_symbols
from symgrad.kernel import rules
from symgrad.kernel.comparisons import Index
from symgrad.kernel.goals import Declined, model_of
from symgrad.results.findings import Finding
from symgrad.results.statements import Scope, Statement


class Continuity(ClaimKind):
    def check_shape(self, question: Question) -> None:
        question.interpreter.lowering.shapes.of(question.claim.args[0])

    def likely_failures(self, question: Question) -> Iterable[Index]:
        return ()

    def by_closed_forms(self, question: Question) -> Finding:
        if not question.continuous:
            return Finding.undecided(question.statement, rules.ACROSS_A_BRANCH)
        return rules.has_a_closed_form(question)


def check(statement: Statement, decide: Decide) -> Finding:
    model = with_symbols(model_of(statement), [statement.claim])
    try:
        return by_cases(statement, Continuity(), decide)[0]
    except Undefined as error:
        return _where_undefined(statement.over(Scope.on(model)), error)


def _where_undefined(statement: Statement, error: Undefined) -> Finding:
    """Refuted, if the formula itself has no value where one of its operations has none."""
    if isinstance(error, NoDerivative):
        doubt = "the derivative may exist there all the same"
    else:
        try:
            return rules.has_no_value(statement, error)
        except Declined:
            doubt = "that step may not be taken there"
    return Finding.undecided(statement, f"{error.problem}; but {doubt}")
