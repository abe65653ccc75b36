"""Expectations on one model. A linear system is never solved: a given solution is checked."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cache, partial, reduce

from symgrad.verifier.batches import by_moments
from symgrad.verifier.box import Chain, Equations, Range
from symgrad.verifier.episodes import Listing
from symgrad.verifier.formulas import TABLE, Expectation, Policy, Reader, Sampling
from symgrad.verifier.limits import limit_of, models_beside
from symgrad.verifier.long_run import LongRun
from symgrad.verifier.model import Model, Step, written_discount
from symgrad.verifier.polynomials import Atom, Monomial
from symgrad.verifier.refusals import NotShown, Rejected, need, table
from symgrad.verifier.separation import Inseparable, Separation, at_step_zero, is_of_the_episode
from symgrad.verifier.signs import NON_NEGATIVE, NON_POSITIVE, POSITIVE
from symgrad.verifier.unfolding import is_step, unfold
from symgrad.verifier.values import (
    BRANCHES,
    ONE,
    OTHER_STEPS,
    STEP,
    ZERO,
    Value,
    apply,
    number,
    product,
    read,
    total,
)

# No table can have this name.
_IN_STATE = "in state"


class OnModel(Reader):
    def __init__(self, model: Model, parameters: Sequence[str], declared: dict[str, Range]) -> None:
        """`declared` has the range from within which each symbol approaches a limit."""
        super().__init__(model.box, model.discount, parameters)
        self.model, self._declared = model, declared
        self._start = {state: chance for state, chance in model.start.items() if chance}
        self.starts_alive = model.terminal.isdisjoint(self._start)
        self._given = cache(model.box.read_hint)
        self._reading = cache(self._read)
        self._listing = cache(partial(Listing, model, self._reading))
        self._long_run = cache(partial(LongRun, model, self._mean_from))
        self._beside = cache(self._readers_beside)
        self._state_means: dict[tuple[Monomial, Policy, str], Value] = {}
        self._convergent: set[tuple[str, Policy, frozenset[str]]] = set()

    def mean(self, body: Value, expectation: Expectation) -> Value:
        sampling = expectation.sampling
        need(self.model.actions, "an expectation needs a model with states")
        rows = self.model.matrix(sampling.policy, self._start)
        self._require_defined(expectation, rows)
        separation = Separation(partial(self._require_convergence, sampling.policy, rows))
        try:
            if not self.model.is_bounded(rows):
                for x, weight in expectation.sums:
                    separation.of(apply("discounted", x or ONE, weight))
            if sampling.is_average:
                return self._long_run(sampling.policy).average(separation.in_the_long_run(body))
            mean = partial(self._of_episodes, sampling.policy)
            return by_moments(separation.at_the_start(body), sampling, mean)
        except Inseparable:
            return self._listing(sampling).mean(body)

    def _require_defined(self, expectation: Expectation, rows: Chain) -> None:
        """Check each divisor, logarithm and value function at every step that can be reached."""
        policy = expectation.sampling.policy
        steps = [step for state in rows for _, step in self.model.moves(policy, state)]
        for step in steps:
            for value in expectation.value_functions:
                self._local(value, step)
        # An inner one comes first, so each has a value by the time that it is read.
        for value, allowed, what in expectation.signs:
            for found in self._every_value(value, expectation.sampling, steps):
                self.box.require(found, allowed, what)

    def _every_value(self, value: Value, sampling: Sampling, steps: list[Step]) -> list[Value]:
        if all(is_of_the_episode(each) for each in value.atoms() if is_step(each)):
            value, steps = at_step_zero(value), [s for s in steps if s.state in self._start]
            if value.kinds() & OTHER_STEPS:
                value = apply("at_start", value)
        if value.kinds() & OTHER_STEPS:
            return self._listing(sampling).every_value(value)
        return [self._local(value, step) for step in steps]

    def _of_episodes(self, policy: Policy, *factors: Value) -> Value:
        """Return the mean of a product of quantities, each on its own episode from one start."""
        return total(
            product([chance, *(self._mean_from(x, policy, state) for x in factors)])
            for state, chance in self._start.items()
        )

    def entry(self, quantity: str, place: Sequence[str]) -> Value:
        state = place[0]
        known = state in self.model.states if len(place) == 1 else tuple(place) in self.model.steps
        need(known, f"the model has no entry {quantity}{list(place)!r:.80}")
        if state in self.model.terminal:
            return ZERO
        here = read(_IN_STATE, state)
        if quantity == "d":
            later = apply("ahead", apply("discounted", here, ONE))
            return self.mean(here + (ONE - self.discount) * later, Expectation(sums=[(here, ONE)]))
        if quantity == "stationary":
            return self._long_run(None).average(here)
        read_there = read("Q") - read("V") if quantity == "A" else read(quantity)
        action = place[1] if len(place) > 1 else next(iter(self.model.actions[state]))
        return self._local(read_there, self.model.steps[state, action][0])

    def limit(self, formula: Callable[[Reader], Value], symbol: str, point: Value) -> Value:
        name = written_discount(self.model.data) if symbol == "gamma" else symbol
        need(isinstance(name, str) and name in self._declared, "a limit is taken in a symbol")
        sides = []
        for reader in self._beside(name, str(point)):
            sides.append(limit_of(formula(reader), name, point, self.box))
            self.doubts += reader.doubts
        need(not sides[0] - sides[-1], "the limits from below and from above are not shown equal")
        return sides[0]

    def _readers_beside(self, name: str, point: str) -> list["OnModel"]:
        models = models_beside(self.model, name, self._given(point), self._declared[name])
        return [OnModel(model, self.parameters, self._declared) for model in models]

    def _state_value(self, policy: Policy, state: str) -> Value:
        return self._mean_from(apply("discounted", read("R"), self.discount), policy, state)

    def _local(self, value: Value, step: Step) -> Value:
        """Return what a quantity that reads no other step is at this one."""
        return value.mapped(lambda each: self._reading(each, step))

    def _read(self, each: Atom, step: Step) -> Value | None:
        """Return the value of a branch, or of what is read. None for a function of other atoms."""
        if each.kind in BRANCHES:
            return self.box.branch(each.kind, self._local(each.args[0], step), each.args[1])
        if each.kind != "read":
            return None
        name, qualifier, slopes = each.args
        if name == _IN_STATE:
            value = ONE if step.state == qualifier else ZERO
        elif name == "R":
            value = step.reward
        elif name == "pi":
            value = self.model.choices(None, step.state)[step.action]
        elif name == "V":
            value = self._state_value(qualifier, step.state)
        elif name == "Q":
            value = total(
                s.probability * (s.reward + self.discount * self._state_value(qualifier, s.to))
                for s in self.model.steps[step.state, step.action]
            )
        elif name == "V_diff":
            value = self._long_run(qualifier).state_value(step.state)
        elif name == "Q_diff":
            value = self._long_run(qualifier).action_value(step.state, step.action)
        else:
            value = self.model.tables[name.removeprefix(TABLE)][step]
        return reduce(self.derivative, slopes, value)

    def _mean_from(self, body: Value, policy: Policy, state: str) -> Value:
        """Return E[body | S = state]."""
        return total(
            c * self._product_mean(m, policy, state) for m, c in body.split(is_step).items()
        )

    def _product_mean(self, monomial: Monomial, policy: Policy, state: str) -> Value:
        """Return E[monomial | S = state]."""
        if state in self.model.terminal:
            return ZERO
        if (monomial, policy, state) not in self._state_means:
            weight = unfold(monomial).get(monomial)
            if weight is None:
                found = {state: self._one_step(monomial, policy, state)}
            else:
                rows = self.model.matrix(policy, [state])
                self._require_convergence(policy, rows, weight)
                weights = self._weighted(policy, rows, weight, lambda x: x)
                found = self._solution(
                    {s: (self._one_step(monomial, policy, s), weights[s]) for s in rows}
                )
            self._state_means |= {(monomial, policy, s): value for s, value in found.items()}
        return self._state_means[monomial, policy, state]

    def _weighted(
        self, policy: Policy, rows: Chain, weight: Value, size: Callable[[Value], Value]
    ) -> Chain:
        """Return the moves among these states, each times the `size` of the weight at its step."""
        found: Chain = {state: {} for state in rows}
        for state, row in found.items():
            for chance, step in self.model.moves(policy, state):
                if step.to in rows:
                    move = chance * size(self._local(weight, step))
                    row[step.to] = row.get(step.to, ZERO) + move
        return found

    def _require_convergence(self, policy: Policy, rows: Chain, weight: Value) -> None:
        """Reject unless Σ M^t converges, for the moves M weighted by |weight|.

        That is so if the sum converges with each value of the weight in its place. Otherwise
        u = 1 + M·u must have a positive solution, since then M·u < u.
        """
        key = (str(weight), policy, frozenset(rows))
        if key in self._convergent or self.model.is_bounded(rows):
            return
        if not weight.kinds() & STEP:
            self.model.require_convergence(weight, rows)
        else:
            steps = (step for state in rows for _, step in self.model.moves(policy, state))
            values = (self._local(weight, step) for step in steps if step.to in rows)
            if not all(self.model.converges(x, rows) for x in {str(x): x for x in values}.values()):
                sizes = self._weighted(policy, rows, weight, self._size)
                try:
                    for u in self._solution({s: (ONE, row) for s, row in sizes.items()}).values():
                        self.box.require(u, POSITIVE, "the sum of its weights")
                except Rejected as error:
                    reason = f"a sum with a weight that depends on the step may diverge: {error}"
                    raise type(error)(reason) from None
        self._convergent.add(key)

    def _size(self, x: Value) -> Value:
        """Return |x|, or else a bound on it."""
        signs = self.box.signs(x)
        if signs <= NON_NEGATIVE or signs <= NON_POSITIVE:
            return ZERO - x if -1 in signs else x
        return (ONE + x * x) * number(Fraction(1, 2))

    def _one_step(self, monomial: Monomial, policy: Policy, state: str) -> Value:
        """Return the mean of the terms of the unfolding, but for the product's own."""
        terms = []
        for chance, step in self.model.moves(policy, state):
            for later, now in unfold(monomial).items():
                if later == monomial:
                    continue
                value = chance * self._local(now, step)
                if value and later is not None:
                    value *= self._product_mean(later, policy, step.to)
                terms.append(value)
        return total(terms)

    def _solution(self, equations: Equations) -> dict[str, Value]:
        """Return the first of the given solutions that solves these equations."""
        for candidate in self.box.hints.candidates(equations):
            written = table(candidate, "a solution", self.model.actions)
            # It may be the solution of another system.
            with suppress(Rejected):
                need(all(isinstance(written.get(s), str) for s in equations), "a state is missing")
                x = {state: self._given(written[state]) for state in equations}
                for state, (constant, row) in equations.items():
                    right = total([constant, *(weight * x[to] for to, weight in row.items())])
                    need(not right - x[state], "a residual is not 0")
                return x
        raise NotShown("no given solution is defined on the ranges and has residual 0")
