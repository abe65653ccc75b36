"""Enumerates whole episodes, and evaluates a step quantity on one of them within its batch."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from symgrad.algebra.field.elements import Element
from symgrad.algebra.field.polynomials import to_fmpq
from symgrad.engine.interpreters.base import Interpreter, Step
from symgrad.errors import InputError
from symgrad.mdp.dynamics import Dynamics
from symgrad.runtime import limits
from symgrad.runtime.work import STEP, charge
from symgrad.syntax import operations
from symgrad.syntax.node import Node, Policy, Sampling
from symgrad.syntax.numbers import digits
from symgrad.syntax.operations import OVER_EPISODES, OVER_TIME
from symgrad.syntax.rules import Rules


@dataclass(eq=False)
class Episode:
    steps: tuple[Step, ...]
    probability: Element
    # A cache, by quantity and time, of the values that depend on no other episode.
    values: dict[tuple[Node, int], Element] = field(default_factory=dict)


@dataclass(eq=False)
class DrawnGroup:
    members: Counter[Episode]
    probability: Element


class Pool(NamedTuple):
    """The episodes that one group draws from: those of one prompt, or else all."""

    probability: Element
    episodes: list[Episode]


def require_few(count: int, what: str) -> None:
    if count > limits.ENUMERATED_TERMS:
        shown = f"{count:,}" if count < 10**15 else f"about 10^{len(digits(count)) - 1}"
        raise InputError(
            f"this formula needs {shown} distinct {what}, and the limit is "
            f"{limits.ENUMERATED_TERMS:,}; use a smaller model or group"
        )


def _steps_from(dynamics: Dynamics, policy: Policy, state: str) -> Iterator[tuple[Step, Node]]:
    for action, chance in dynamics.choices(policy, state).items():
        for outcome in dynamics.outcomes(state, action):
            yield Step(state, action, outcome), chance


def pools(interpreter: Interpreter[Element], sampling: Sampling) -> list[Pool]:
    _require_few_episodes(interpreter.dynamics, sampling.policy)
    evaluate, one = interpreter.numbers.evaluate, interpreter.numbers.one
    starts = {state: evaluate(p) for state, p in interpreter.model.start.items() if evaluate(p)}
    if sampling.prompts is None:
        return [Pool(one, _episodes(interpreter, sampling.policy, starts))]
    return [
        Pool(chance, _episodes(interpreter, sampling.policy, {state: one}))
        for state, chance in starts.items()
    ]


def _require_few_episodes(dynamics: Dynamics, policy: Policy) -> None:
    states = dynamics.reachable(policy, dynamics.start())
    ordered = dynamics.last_to_first(policy, states)
    if ordered is None:
        raise InputError(
            "this formula needs whole episodes to be listed, so their length must be bounded, "
            f"but the model has {dynamics.describe_cycle(policy, states)}"
        )
    counts: dict[str, int] = {}
    for state in ordered:
        counts[state] = sum(
            counts.get(step.outcome.to, 1) for step, _ in _steps_from(dynamics, policy, state)
        )
    require_few(sum(counts[state] for state in dynamics.start()), "episodes")


def _episodes(
    interpreter: Interpreter[Element], policy: Policy, starts: dict[str, Element]
) -> list[Episode]:
    evaluate, found = interpreter.numbers.evaluate, []
    pending = [(state, Episode((), chance)) for state, chance in starts.items()]
    while pending:
        state, episode = pending.pop()
        charge(STEP + len(episode.steps))
        if state in interpreter.model.terminal:
            found.append(episode)
            continue
        for step, chance in _steps_from(interpreter.dynamics, policy, state):
            probability = episode.probability * (
                evaluate(chance) * evaluate(step.outcome.probability)
            )
            pending.append((step.outcome.to, Episode((*episode.steps, step), probability)))
    return found


class Batch:
    def __init__(
        self,
        interpreter: Interpreter[Element],
        first: Counter[Episode],
        others: Counter[DrawnGroup],
    ) -> None:
        self.interpreter, self.first = interpreter, Group(self, first)
        self._groups = {self.first: 1, **{Group(self, g.members): n for g, n in others.items()}}
        self._means: dict[Node, Element] = {}

    def mean(self, node: Node) -> Element:
        if node not in self._means:
            self._means[node] = self.average([(g.mean(node), n) for g, n in self._groups.items()])
        return self._means[node]

    def average(self, counted: list[tuple[Element, int]]) -> Element:
        size = sum(count for _, count in counted)
        terms = [value.times(to_fmpq(Fraction(count, size))) for value, count in counted]
        return self.interpreter.numbers.sum(terms)


class Group:
    def __init__(self, batch: Batch, members: Counter[Episode]) -> None:
        self.batch, self._members = batch, members
        self._means: dict[Node, Element] = {}
        self._values: dict[Episode, dict[tuple[Node, int], Element]] = {}

    def mean(self, node: Node) -> Element:
        if node not in self._means:
            values = [(self.at(node, member, 0), count) for member, count in self._members.items()]
            self._means[node] = self.batch.average(values)
        return self._means[node]

    def known(self, node: Node, episode: Episode) -> dict[tuple[Node, int], Element]:
        """Where the node's values are kept: with this group if they depend on it."""
        grouped = node.open_ops & OVER_EPISODES
        return self._values.setdefault(episode, {}) if grouped else episode.values

    def at(self, node: Node, episode: Episode, time: int) -> Element:
        """A step quantity's value at this time of one member."""
        if not 0 <= time < len(episode.steps):
            return self.batch.interpreter.numbers.zero
        if not node.open_ops & _BEYOND_THE_STEP:
            return self.batch.interpreter.local(node, episode.steps[time])
        known = self.known(node, episode)
        if (node, time) not in known:
            charge(STEP)
            known[node, time] = _RULES[node.op](self, node, episode, time)
        return known[node, time]


def _numeric(group: Group, node: Node, episode: Episode, time: int) -> Element:
    args = [group.at(arg, episode, time) for arg in node.args]
    return group.batch.interpreter.apply_at(node, args, episode.steps[time])


def _discounted(group: Group, node: Node, episode: Episode, time: int) -> Element:
    return _weighted_sum(group, node, episode, range(len(episode.steps) - 1, time - 1, -1))


def _trace(group: Group, node: Node, episode: Episode, time: int) -> Element:
    return _weighted_sum(group, node, episode, range(time + 1))


def _weighted_sum(group: Group, node: Node, episode: Episode, times: range) -> Element:
    """The sum at the last of these times, built up from the first."""
    known, total = group.known(node, episode), group.batch.interpreter.numbers.zero
    for time in times:
        term, weight = (group.at(arg, episode, time) for arg in node.args)
        total = known[node, time] = term + weight * total
    return total


_BEYOND_THE_STEP = OVER_TIME | OVER_EPISODES
_RULES: Rules[Callable[[Group, Node, Episode, int], Element]] = Rules(
    "listed episodes",
    (operations.NUMERIC | _BEYOND_THE_STEP) & operations.LOWERED,
    {
        **dict.fromkeys(operations.NUMERIC, _numeric),
        "ahead": lambda group, node, episode, time: group.at(node.args[0], episode, time + 1),
        "behind": lambda group, node, episode, time: group.at(node.args[0], episode, time - 1),
        "at_start": lambda group, node, episode, _: group.at(node.args[0], episode, 0),
        "discounted": _discounted,
        "trace": _trace,
        "group_mean": lambda group, node, _, __: group.mean(node.args[0]),
        "batch_mean": lambda group, node, _, __: group.batch.mean(node.args[0]),
    },
)
