"""What a strategy is given, and what a kind of claim must tell the strategies about itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

from symgrad.checks.conditions import Comparison
from symgrad.engine.readings.closed import ClosedReading
from symgrad.engine.readings.smoothness import is_smooth
from symgrad.mdp.model import Model
from symgrad.results.evidence import Because, Witness
from symgrad.results.findings import Finding
from symgrad.results.statements import Statement
from symgrad.runtime.caches import cached_property
from symgrad.runtime.limits import SOLVED_PARAMETERS
from symgrad.syntax.node import OWN_POLICY, names_in

Decide = Callable[[Statement], Finding]

# The work allowed for closed forms that a verdict can do without.
OPTIONAL_WORK = 20_000_000
_STATES_LOOKED_AT = 50


class Declined(Exception):
    """A strategy is not for this question, or gave way to the next. The message says why."""


class ClaimKind(ABC):
    """The parts of the work on one model that differ from one kind of claim to the next."""

    @abstractmethod
    def check_shape(self, question: "Question") -> None:
        """Raise InputError if the claim is not well formed."""

    @abstractmethod
    def likely_failures(self, question: "Question") -> Iterable[Comparison]:
        """Comparisons that the claim implies, the likeliest to fail first."""

    @abstractmethod
    def by_closed_forms(self, question: "Question") -> Finding:
        """The finding that closed forms give, however large they are."""

    def refuted_by(self, question: "Question", failed: Comparison, witness: Witness) -> Finding:
        """The finding for a comparison that fails at a point."""
        return Finding(question.statement, "refuted", Because.FAILS_AT_WITNESS, witness=witness)


class Question:
    """A statement about every MDP, or about one model on ranges where no branch changes."""

    def __init__(self, statement: Statement, kind: ClaimKind, decide: Decide) -> None:
        self.statement, self.claim, self.kind = statement, statement.claim, kind
        # For a strategy that reduces this statement to another.
        self.decide = decide
        # The last undecided finding of the strategies so far, with what they derived.
        self.so_far: Finding | None = None
        # Whether exact values have been compared at all of the simplest points.
        self.exact_search_is_done = False

    @property
    def model(self) -> Model:
        assert self.statement.scope.model is not None
        return self.statement.scope.model

    @cached_property
    def reading(self) -> ClosedReading:
        return ClosedReading.of(self.model, [self.claim])

    @cached_property
    def smooth(self) -> bool:
        """True proves that each side is defined and smooth on the whole range."""
        return all(is_smooth(self.reading, side) for side in self.claim.args)

    @cached_property
    def parameters_as_met(self) -> list[str]:
        """The parameters, first those of the states that an episode meets first."""
        model, dynamics = self.model, self.reading.dynamics
        states = dynamics.reachable(OWN_POLICY, dynamics.start())[:_STATES_LOOKED_AT]
        shares = (share for state in states for share in model.policy[state].values())
        parameters = set(model.parameters)
        met = [name for name in names_in("symbol", *shares) if name in parameters]
        return list(dict.fromkeys([*met, *model.parameters]))

    @property
    def has_large_solve(self) -> bool:
        """Such a claim has no closed forms, and can be read only at a point."""
        return "solve" in self.claim.ops and self.reading.lowering.free_count > SOLVED_PARAMETERS

    def require_smooth(self) -> None:
        if not self.smooth:
            raise Declined("it needs formulas that are smooth on the whole range")

    @cached_property
    def by_closed_forms(self) -> Finding:
        return self.kind.by_closed_forms(self)
