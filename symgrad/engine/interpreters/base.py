"""The base of the interpreters: exact policy evaluation on one model, generic in its numbers.

`unfold` turns each mean into a Bellman equation m = b + W·m, which a subclass solves. A mean from
the start can instead use the occupancy measure d₀·(I − W)⁻¹, which all components of a gradient
have in common (Puterman, Markov Decision Processes, 1994, chapter 6). `closed.py` has an example.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any, Generic, NamedTuple, TypeVar

from symgrad.algebra.failures import Undefined
from symgrad.algebra.solve.components import transposed
from symgrad.engine.batch_means import Linear, fractions_of, has_means, linear_in_means
from symgrad.engine.interpreters.arithmetic import Number, Numbers
from symgrad.engine.interpreters.long_run import LongRun
from symgrad.engine.lowering import PI, R
from symgrad.engine.unfolding import Product, Terms, needs_episodes, product_of, unfold
from symgrad.errors import InputError, Undecided, quoted
from symgrad.mdp.dynamics import Dynamics
from symgrad.mdp.model import Outcome
from symgrad.runtime.caches import Computed
from symgrad.runtime.work import STEP, charge
from symgrad.syntax import node as nodes
from symgrad.syntax import operations
from symgrad.syntax.node import OWN_POLICY, Node, Policy, Sampling
from symgrad.syntax.operations import STEP_OPS
from symgrad.syntax.rules import Rules

_PLAIN = operations.LEAVES | operations.NUMERIC
# The step quantities that are known once the state is, and once the action is.
_OF_THE_STATE = frozenset({"V", "V_diff"})
_OF_THE_ACTION = _OF_THE_STATE | {"Q", "Q_diff", "pi"}
# `Terms` as a tuple, so that it is hashable.
_Listed = tuple[tuple[Product, Node], ...]


T = TypeVar("T", bound=Number)


class NeedsClosedForms(Undecided):
    """A limit or a matrix solve was asked of an interpreter that has only values at a point."""


class Step(NamedTuple):
    state: str
    action: str
    outcome: Outcome


class Interpreter(ABC, Generic[T]):
    def __init__(self, dynamics: Dynamics, numbers: Numbers[T]) -> None:
        self.dynamics, self.model, self.numbers = dynamics, dynamics.model, numbers
        self._return = (nodes.call("discounted", R, self.model.discount),)
        self.computed = Computed()
        self._values: dict[Node, T] = {}
        self._locals: dict[tuple[object, ...], T] = {}
        self._means: dict[tuple[Product, Policy], dict[str, T]] = {}
        self._visits: dict[tuple[Node, Policy], dict[str, T]] = {}
        self._unmoved: dict[tuple[_Listed, Policy], dict[str, T]] = {}
        self._rows: dict[tuple[Node, Policy, str], dict[str, T]] = {}
        self._long_runs: dict[Policy, LongRun[T]] = {}

    @abstractmethod
    def solve(self, weights: dict[str, dict[str, T]], constants: dict[str, T]) -> dict[str, T]:
        """x with x = constants + weights·x."""

    @abstractmethod
    def total_from_start(
        self, weight: Node, policy: Policy, constants: dict[str, T], shared: bool
    ) -> T:
        """d0 (I − weight·P)⁻¹ constants. `shared` says that more with this matrix will follow."""

    @abstractmethod
    def over_episodes(self, expectation: Node) -> T: ...

    @abstractmethod
    def require_convergence(self, weight: Node, policy: Policy, states: Iterable[str]) -> None: ...

    def derivative(self, node: Node) -> T:
        return self.value(node.args[0]).diff(node.name)

    def limit(self, node: Node) -> T:
        raise NeedsClosedForms("a limit needs closed forms")

    def slope(self, node: Node) -> T:
        raise NeedsClosedForms("a derivative in a symbol that is no parameter needs closed forms")

    def solution(self, node: Node) -> T:
        raise NeedsClosedForms("the rank of a matrix needs closed forms")

    def square_root(self, node: Node) -> T:
        return _of_values(self, node)

    def reciprocal(self, positive: T) -> T:
        """1 over a value that is known to be above 0."""
        return self.numbers.apply(Node("div", (nodes.ONE, nodes.ONE)), [self.numbers.one, positive])

    def long_run(self, policy: Policy) -> LongRun[T]:
        if policy not in self._long_runs:
            self._long_runs[policy] = LongRun(self, policy)
        return self._long_runs[policy]

    def _average(self, node: Node) -> T:
        long_run = self.long_run(node.policy)
        if needs_episodes(node.args[0]):
            raise Undecided(
                "an average is known only of sums and products over time, and not of at_start, "
                "or of a function of something that reads other steps"
            )
        return long_run.average(product_of(node.args[0]))

    def _differential_action_value(self, state: str, action: str, policy: Policy) -> T:
        numbers, long_run = self.numbers, self.long_run(policy)
        outcomes = self.dynamics.outcomes(state, action)
        if any(outcome.to in self.model.terminal for outcome in outcomes):
            raise InputError(
                f"action {quoted(action)} in state {quoted(state)} can end the episode, "
                "so it has no differential value"
            )
        pairs = [
            (numbers.evaluate(chance), numbers.evaluate(reward) + long_run.differential_value(to))
            for to, chance, reward in outcomes
        ]
        return numbers.dot(pairs) - long_run.average((R,))

    def value(self, node: Node) -> T:
        """The value of a lowered formula, or of a part of one that is no step quantity."""
        if node.ops <= _PLAIN:
            return self.numbers.evaluate(node)
        if node not in self._values:
            self._values[node] = _VALUE_RULES[node.op](self, node)
        return self._values[node]

    def optimal_value(self, state: str) -> T:
        raise Undecided("optimal values are found only as closed forms")

    def _entry(self, quantity: str, state: str | None = None, action: str | None = None) -> T:
        numbers = self.numbers
        if state is None:
            # J_star is the one entry with no place.
            return numbers.dot([(p, self.optimal_value(s)) for s, p in self.start().items()])
        self.model.check_place(state, action)
        if state in self.model.terminal:
            return numbers.zero
        if quantity == "V_star":
            return self.optimal_value(state)
        if quantity == "stationary":
            return self.long_run(OWN_POLICY).stationary.get(state, numbers.zero)
        if quantity == "V_diff":
            return self.long_run(OWN_POLICY).differential_value(state)
        if action is not None:
            if quantity == "Q_diff":
                return self._differential_action_value(state, action, OWN_POLICY)
            if quantity == "pi":
                return numbers.evaluate(self.model.policy[state][action])
            value = self._action_value(state, action, OWN_POLICY)
            return value if quantity == "Q" else value - self._entry("V", state)
        if quantity == "V":
            return self._state_value(state, OWN_POLICY)
        first = self.start().get(state, numbers.zero)
        later = self.visits(nodes.ONE, OWN_POLICY).get(state, numbers.zero) - first
        return first + (numbers.one - numbers.evaluate(self.model.discount)) * later

    def _state_value(self, state: str, policy: Policy) -> T:
        return self.means(self._return, policy, [state])[state]

    def _action_value(self, state: str, action: str, policy: Policy) -> T:
        numbers, outcomes = self.numbers, self.dynamics.outcomes(state, action)
        values = self.means(
            self._return, policy, [o.to for o in outcomes if o.to in self.model.transitions]
        )
        now = numbers.dot(
            [(numbers.evaluate(o.probability), numbers.evaluate(o.reward)) for o in outcomes]
        )
        later = numbers.dot(
            [(numbers.evaluate(o.probability), values[o.to]) for o in outcomes if o.to in values]
        )
        return now + numbers.evaluate(self.model.discount) * later

    def local(self, node: Node, step: Step) -> T:
        """The value at this step of a step quantity that does not look ahead."""
        reads = node.open_ops & STEP_OPS
        if not reads:
            return self.value(node)
        if reads <= _OF_THE_STATE:
            key: tuple[object, ...] = node, step.state
        else:
            key = (node, step.state, step.action) if reads <= _OF_THE_ACTION else (node, step)
        if key not in self._locals:
            charge(STEP)
            self._locals[key] = self._local(node, step)
        return self._locals[key]

    def _local(self, node: Node, step: Step) -> T:
        value: T = _STEP_RULES[node.op](self, node, step)
        return value

    def apply_at(self, node: Node, args: Sequence[T], step: Step) -> T:
        try:
            return self.numbers.apply(node, args)
        except Undefined as error:
            place = f"in state {quoted(step.state)} with action {quoted(step.action)}"
            error.args, error.problem = (f"{place}, {error}",), f"{place}, {error.problem}"
            error.at_a_step = True
            raise

    def start(self) -> dict[str, T]:
        return {
            state: self.numbers.evaluate(chance) for state, chance in self.dynamics.start().items()
        }

    def _expectation(self, node: Node) -> T:
        if needs_episodes(node.args[0]):
            linear = linear_in_means(node.args[0]) if has_means(node.args[0]) else None
            found = None if linear is None else self._by_moments(linear, node.sampling)
            return self.over_episodes(node) if found is None else found
        product, policy, start = product_of(node.args[0]), node.policy, self.start()
        terms = unfold(product)
        known = self._means.get((product, policy), {})
        if product in terms and not start.keys() <= known.keys():
            self.require_convergence(terms[product], policy, start)
            constants = self._one_step(
                product, terms, policy, self.dynamics.reachable(policy, start)
            )
            return self.total_from_start(terms[product], policy, constants, "partial" in node.ops)
        means = self.means(product, policy, start)
        return self.numbers.dot([(chance, means[state]) for state, chance in start.items()])

    def _by_moments(self, linear: Linear, sampling: Sampling) -> T | None:
        """An expectation that is linear in a batch's means, from moments of a single episode.

        None if it would need the listed episodes of each prompt apart.
        """
        numbers, policy, start = self.numbers, sampling.policy, self.start()

        def mean(quantity: Node) -> T:
            return self.value(Node("E", [quantity], Sampling(policy)))

        def given_the_prompt(first: Node, second: Node) -> T | None:
            if needs_episodes(first) or needs_episodes(second):
                return None
            x, y = (self.means(product_of(each), policy, start) for each in (first, second))
            return numbers.dot([(chance, x[state] * y[state]) for state, chance in start.items()])

        terms = []
        for batch_mean, coefficient in linear:
            if batch_mean is None:
                terms.append(mean(coefficient))
                continue
            (averaged,), fractions = batch_mean.args, fractions_of(batch_mean, sampling)
            own, same_prompt, apart = fractions
            if len(self.model.start) == 1:
                same_prompt, apart = Fraction(0), same_prompt + apart
            tied = given_the_prompt(coefficient, averaged) if same_prompt else numbers.zero
            if tied is None:
                return None
            moments = (
                mean(nodes.mul(coefficient, averaged)),
                tied,
                mean(coefficient) * mean(averaged),
            )
            weights = (numbers.evaluate(nodes.number(x)) for x in (own, same_prompt, apart))
            terms.append(numbers.dot(list(zip(weights, moments, strict=True))))
        return numbers.sum(terms)

    def means(self, product: Product, policy: Policy, states: Iterable[str]) -> dict[str, T]:
        """E[product | S = s], for these states and perhaps others."""
        known = self._means.setdefault((product, policy), {})
        missing = [state for state in dict.fromkeys(states) if state not in known]
        terms = unfold(product)
        if missing and product not in terms:
            known.update(self._one_step(product, terms, policy, missing))
        elif missing:
            self.require_convergence(terms[product], policy, missing)
            missing = [
                state for state in self.dynamics.reachable(policy, missing) if state not in known
            ]
            constants = self._one_step(product, terms, policy, missing)
            if not known and not any(constants.values()):
                # As for total(psi). Solving for it in each component would be most of the work.
                known.update(constants)
                return known
            weights = self.matrix(terms[product], policy, missing)
            for state, row in weights.items():
                for to in [to for to in row if to in known]:
                    constants[state] += row.pop(to) * known[to]
            known.update(self.solve(weights, constants))
        return known

    def _one_step(
        self, product: Product, terms: Terms, policy: Policy, states: list[str]
    ) -> dict[str, T]:
        """The Bellman equation's constant: the one-step mean of each term but the product's own.

        Where the policy has none of the parameters that it is differentiated in, all components
        of a vector have the same terms. Sharing them saves a factor of the number of parameters.
        """
        others = tuple((later, now) for later, now in terms.items() if later != product)
        slopes = policy_slopes(now for _, now in others)
        if not slopes:
            return self._averages(others, policy, states)
        moving = {state for slope in slopes for state in self.dynamics.states_using(slope.name)}
        found = self._averages(others, policy, [state for state in states if state in moving])
        zeros = dict.fromkeys(slopes, nodes.ZERO)
        unmoved = tuple(
            (self._unless_zero(later, policy, states), nodes.substitute(now, zeros))
            for later, now in others
        )
        shared = self._unmoved.setdefault((unmoved, policy), {})
        missing = [state for state in states if state not in found and state not in shared]
        shared.update(self._averages(unmoved, policy, missing))
        return {state: found[state] if state in found else shared[state] for state in states}

    def _unless_zero(self, later: Product, policy: Policy, states: list[str]) -> Product:
        """The product, or one zero for every component if its mean is 0 after all these states."""
        if not any("partial" in factor.ops for factor in later):
            return later
        means = self.means(later, policy, self.dynamics.following(policy, states))
        return later if any(means.values()) else (nodes.ZERO,)

    def _averages(self, terms: _Listed, policy: Policy, states: list[str]) -> dict[str, T]:
        numbers, dynamics = self.numbers, self.dynamics
        following = dynamics.following(policy, states)
        charge(STEP * len(terms) * (len(states) + len(following)))
        parts = [
            (now, self.means(later, policy, following) if later else None) for later, now in terms
        ]

        def after(state: str, action: str, now: Node, later: dict[str, T] | None) -> T:
            outcomes = dynamics.outcomes(state, action)
            if later is None and now.open_ops & STEP_OPS <= _OF_THE_ACTION:
                return self.local(now, Step(state, action, outcomes[0]))
            pairs = []
            for outcome in outcomes:
                if now is R:
                    value = numbers.evaluate(outcome.reward)
                else:
                    value = self.local(now, Step(state, action, outcome))
                if value and later is None:
                    pairs.append((value, numbers.evaluate(outcome.probability)))
                elif value and later is not None and outcome.to in self.model.transitions:
                    pairs.append((value * numbers.evaluate(outcome.probability), later[outcome.to]))
            return numbers.dot(pairs)

        return {
            state: numbers.dot(
                [
                    (
                        numbers.evaluate(chance),
                        numbers.sum([after(state, action, *part) for part in parts]),
                    )
                    for action, chance in dynamics.choices(policy, state).items()
                ]
            )
            for state in states
        }

    def matrix(
        self, weight: Node, policy: Policy, states: Iterable[str]
    ) -> dict[str, dict[str, T]]:
        """These rows of P on the non-terminal states, with each transition times the weight."""
        return {state: dict(self._row(weight, policy, state)) for state in states}

    def _row(self, weight: Node, policy: Policy, state: str) -> dict[str, T]:
        if (weight, policy, state) not in self._rows:
            numbers, moves = self.numbers, dict[str, list[tuple[T, T]]]()
            varies = bool(weight.open_ops & STEP_OPS)
            for action, chance in self.dynamics.choices(policy, state).items():
                outcomes = self.dynamics.outcomes(state, action)
                going_on = [each for each in outcomes if each.to in self.model.transitions]
                taken = numbers.evaluate(chance)
                if not varies:
                    scale = self.value(weight)
                    taken = scale * taken if going_on else taken
                for outcome in going_on if taken else ():
                    move = numbers.evaluate(outcome.probability)
                    if varies:
                        move = move * self.local(weight, Step(state, action, outcome))
                    if move:
                        moves.setdefault(outcome.to, []).append((taken, move))
            self._rows[weight, policy, state] = {to: numbers.dot(x) for to, x in moves.items()}
        return self._rows[weight, policy, state]

    def visits(self, weight: Node, policy: Policy) -> dict[str, T]:
        """The occupancy measure Σ_t weight^t Pr[S_t = s], for each reachable state."""
        if (weight, policy) not in self._visits:
            start = self.start()
            self.require_convergence(weight, policy, start)
            states = self.dynamics.reachable(policy, start)
            columns = transposed(self.matrix(weight, policy, states))
            constants = {state: start.get(state, self.numbers.zero) for state in states}
            self._visits[weight, policy] = self.solve(columns, constants)
        return self._visits[weight, policy]


def policy_slopes(factors: Iterable[Node]) -> list[Node]:
    """Each ∂π/∂θ of the current step. One inside a further expectation is not of this step."""
    parts = list(nodes.walk(*(factor for factor in factors if "partial" in factor.ops)))
    if any(part.op in operations.EXPECTATIONS for part in parts):
        return []
    return [part for part in parts if part.op == "partial" and part.args[0] is PI]


def _of_values(interpreter: Interpreter[T], node: Node) -> T:
    return interpreter.numbers.apply(node, [interpreter.value(arg) for arg in node.args])


_VALUE_RULES: Rules[Callable[[Interpreter[Any], Node], Any]] = Rules(
    "values on a model",
    operations.LOWERED - operations.LEAVES - STEP_OPS,
    {
        **dict.fromkeys(operations.NUMERIC, _of_values),
        "E": Interpreter._expectation,
        "average": Interpreter._average,
        "sqrt": lambda interpreter, node: interpreter.square_root(node),
        "limit": lambda interpreter, node: interpreter.limit(node),
        "slope": lambda interpreter, node: interpreter.slope(node),
        "solution": lambda interpreter, node: interpreter.solution(node),
        "entry": lambda interpreter, node: interpreter._entry(
            node.entry.quantity, *node.entry.place
        ),
        "partial": lambda interpreter, node: interpreter.derivative(node),
    },
)


def _of_step_values(interpreter: Interpreter[T], node: Node, step: Step) -> T:
    return interpreter.apply_at(node, [interpreter.local(arg, step) for arg in node.args], step)


def _table(interpreter: Interpreter[T], node: Node, step: Step) -> T:
    table = interpreter.model.functions[node.name]
    entry = table.get((step.state, step.action, step.outcome.to), nodes.ZERO)
    return interpreter.numbers.evaluate(entry)


def _chance(interpreter: Interpreter[T], _: Node, step: Step) -> T:
    return interpreter.numbers.evaluate(interpreter.model.policy[step.state][step.action])


_STEP_RULES: Rules[Callable[[Interpreter[Any], Node, Step], Any]] = Rules(
    "values at a step",
    (operations.NUMERIC | operations.AT_A_STEP | {"partial"}) & operations.LOWERED,
    {
        **dict.fromkeys(operations.NUMERIC, _of_step_values),
        "R": lambda interpreter, _, step: interpreter.numbers.evaluate(step.outcome.reward),
        "V": lambda interpreter, node, step: interpreter._state_value(step.state, node.policy),
        "Q": lambda interpreter, node, step: interpreter._action_value(*step[:2], node.policy),
        "V_diff": lambda interpreter, n, step: interpreter.long_run(n.policy).differential_value(
            step[0]
        ),
        "Q_diff": lambda interpreter, n, step: interpreter._differential_action_value(
            *step[:2], n.policy
        ),
        "pi": _chance,
        "table": _table,
        "partial": lambda interpreter, node, step: interpreter.local(node.args[0], step).diff(
            node.name
        ),
    },
)
