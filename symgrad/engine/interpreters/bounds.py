"""The interval interpreter: rigorous bounds on smooth formulas and their derivatives at a point.

It is policy evaluation on arrays of balls, for all states at once, with the verified solves of
`algebra/sparse.py`. The component EVERY gives a whole vector by reverse mode. `spans.py` has an
example. Importing this module imports SciPy.
"""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple, NoReturn

import numpy as np

from symgrad.algebra import ball_arrays
from symgrad.algebra.ball_arrays import EVERY, ONE, ZERO, Array, Matrix, NotLinear, Symbols, total
from symgrad.algebra.sparse import NoBounds
from symgrad.engine.interpreters.closed import ClosedFormInterpreter
from symgrad.engine.interpreters.layout import Layout, Steps
from symgrad.engine.lowering import R
from symgrad.engine.unfolding import Product, needs_episodes, product_of, unfold
from symgrad.runtime.caches import cached_property
from symgrad.runtime.work import STEP, charge
from symgrad.syntax import node as nodes
from symgrad.syntax import operations
from symgrad.syntax.definitions import by_definition
from symgrad.syntax.interval import Point
from symgrad.syntax.node import OWN_POLICY, Node, Policy
from symgrad.syntax.operations import STEP_OPS
from symgrad.syntax.rules import Rules


def layout_for(closed: ClosedFormInterpreter, formulas: Sequence[Node]) -> Layout:
    """Return the layout of the states that the formulas' policies can reach."""
    policies = dict.fromkeys([OWN_POLICY, *(node.policy for node in nodes.walk(*formulas))])
    return Layout(closed.dynamics, policies)


class IntervalInterpreter:
    """Use it inside `ball_arrays.precision`. Any value may raise NoBounds."""

    def __init__(self, closed: ClosedFormInterpreter, layout: Layout, point: Point) -> None:
        self.model, self.layout = closed.model, layout
        self.point, self.discount, self._closed = point, closed.lowering.discount, closed
        self._ranks = {name: rank for rank, name in enumerate(self.model.parameters)}
        self._values: dict[Node, Array] = {}
        self._columns: dict[tuple[Node, ...], Array] = {}
        self.under = {policy: _UnderPolicy(self, steps) for policy, steps in layout.steps.items()}

    def read(self, formula: Node) -> Array:
        """Return the value of a scalar as it was written. If it has the index EVERY in it, the
        result has an entry for each parameter, or else one that they all share."""
        if formula.op == "dot":
            return self._dot(formula)
        if "dot" in formula.ops and formula.op in operations.ARITHMETIC:
            return _OF_ARRAYS[formula.op](formula, [self.read(arg) for arg in formula.args])
        if "substituted" in formula.ops and EVERY in nodes.indices_in(formula):
            # Lowering must see each parameter's name, to refuse those whose slopes are lost.
            raise NotLinear
        return ball_arrays.components(self.value(self._closed.lower(formula)), len(self._ranks))

    def _dot(self, formula: Node) -> Array:
        try:
            left, right = (self.read(nodes.component(side, EVERY)) for side in formula.args)
        except NotLinear:
            return self.value(self._closed.lower(formula))
        return (left * right).collected(np.zeros(len(self._ranks), dtype=np.intp), 1)

    def value(self, node: Node) -> Array:
        """Return the value of a lowered formula, or of a part of one that is no step quantity."""
        if node not in self._values:
            self._values[node] = _VALUE_RULES[node.op](self, node)
        return self._values[node]

    def _expectation(self, node: Node) -> Array:
        if node.sampling.is_batch or needs_episodes(node.args[0]):
            raise NoBounds("it needs whole episodes")
        means = self.under[node.policy].means(product_of(node.args[0]))
        # The layout lists the start states first.
        first = np.arange(len(self.layout.start))
        terms = self.column(list(self.layout.start.values())) * means.at(first)
        return terms.collected(np.zeros_like(first), 1)

    def column(self, trees: Sequence[Node]) -> Array:
        """Return the values of entries of the model. Those of one form are computed together."""
        charge(STEP // 10 * len(trees))
        distinct = tuple(dict.fromkeys(trees))
        if distinct not in self._columns:
            self._columns[distinct] = self._of_distinct(distinct)
        if len(distinct) in (1, len(trees)):
            return self._columns[distinct]
        ranks = {tree: rank for rank, tree in enumerate(distinct)}
        return self._columns[distinct].at(np.array([ranks[tree] for tree in trees]))

    def _of_distinct(self, trees: Sequence[Node]) -> Array:
        charge(STEP * len(trees))
        forms: dict[object, list[int]] = {}
        for place, tree in enumerate(trees):
            forms.setdefault(_form(tree), []).append(place)
        if len(forms) == 1:
            return self._of_one_form(trees)
        return total(
            [
                self._of_one_form([trees[k] for k in places]).collected(
                    np.array(places), len(trees)
                )
                for places in forms.values()
            ]
        )

    def _of_one_form(self, trees: Sequence[Node]) -> Array:
        first = trees[0]
        if first.op == "symbol":
            return Symbols([tree.name for tree in trees], self.point, self._ranks)
        if first.op in operations.LEAVES:
            return ZERO if list(trees) == [nodes.ZERO] else ball_arrays.constants(trees)
        if first.op in operations.DEFINED:
            return self.column([by_definition(tree) for tree in trees])
        by_position = zip(*(tree.args for tree in trees), strict=True)
        return _OF_ARRAYS[first.op](first, [self.column(args) for args in by_position])


def _form(tree: Node) -> tuple[str, int, int]:
    """Return what trees must share for one use of a rule to serve them all."""
    if tree.op == "pow":
        return tree.op, 2, tree.exponent
    return tree.op, len(tree.args), tree.component_index if tree.op == "softmax" else 0


class _Known(IntEnum):
    """What a step quantity depends on, and so what its array has an entry for."""

    STATE = 0
    ACTION = 1
    OUTCOME = 2


class _Local(NamedTuple):
    known: _Known
    array: Array


class _UnderPolicy:
    """Step quantities and their means, in episodes that one policy draws."""

    def __init__(self, interpreter: IntervalInterpreter, steps: Steps) -> None:
        self.interpreter, self.steps = interpreter, steps
        self._locals: dict[Node, _Local] = {}
        self._means: dict[Product, Array] = {}
        self._matrices: dict[Node, Matrix] = {}

    @cached_property
    def _chances(self) -> Array:
        return self.interpreter.column(self.steps.chances)

    @cached_property
    def _probabilities(self) -> Array:
        return self.interpreter.column([outcome.probability for outcome in self.steps.outcomes])

    @cached_property
    def _onward(self) -> Matrix:
        return Matrix(self.steps.from_actions, self._probabilities.at(self.steps.onward))

    def _matrix(self, weight: Node) -> Matrix:
        if weight not in self._matrices:
            taken = self.interpreter.value(weight) * self._chances
            entries = taken.at(self.steps.action_of_onward) * self._onward.entries
            self._matrices[weight] = Matrix(self.steps.from_states, entries)
        return self._matrices[weight]

    def means(self, product: Product) -> Array:
        """Return E[product | S = s] for each state."""
        if product not in self._means:
            terms, steps = unfold(product), self.steps
            by_action = total(
                [self._given_action(now, later) for later, now in terms.items() if later != product]
            )
            found = (self._chances * by_action).collected(steps.state_of_action, steps.state_count)
            if product in terms:
                found = self._matrix(terms[product]).solve(found)
            self._means[product] = found
        return self._means[product]

    def _given_action(self, now: Node, later: Product) -> Array:
        """Return the mean of now·ahead(later) after each action."""
        local, steps = self.local(now), self.steps
        if local.known < _Known.OUTCOME:
            ahead = self._onward.times(self.means(later)) if later else ONE
            return self._spread(local, _Known.ACTION) * ahead
        terms = local.array * self._probabilities
        if later:
            return Matrix(steps.from_actions, terms.at(steps.onward)).times(self.means(later))
        return terms.collected(steps.action_of_outcome, len(steps.actions))

    def local(self, node: Node) -> _Local:
        """Return the values of a step quantity that does not look ahead."""
        if not node.open_ops & STEP_OPS:
            return _Local(_Known.STATE, self.interpreter.value(node))
        if node not in self._locals:
            self._locals[node] = _STEP_RULES[node.op](self, node)
        return self._locals[node]

    def _spread(self, local: _Local, wanted: _Known) -> Array:
        array = local.array
        if local.known < _Known.ACTION <= wanted:
            array = array.at(self.steps.state_of_action)
        if local.known < _Known.OUTCOME <= wanted:
            array = array.at(self.steps.action_of_outcome)
        return array

    def _function(self, node: Node) -> _Local:
        args = [self.local(arg) for arg in node.args]
        known = max(arg.known for arg in args)
        return _Local(known, _OF_ARRAYS[node.op](node, [self._spread(x, known) for x in args]))

    def _slope(self, node: Node) -> _Local:
        known, array = self.local(node.args[0])
        return _Local(known, array.diff(node.name))

    def _reward(self, _: Node) -> _Local:
        rewards = [outcome.reward for outcome in self.steps.outcomes]
        return _Local(_Known.OUTCOME, self.interpreter.column(rewards))

    def _own_chance(self, _: Node) -> _Local:
        policy = self.interpreter.model.policy
        chances = [policy[state][action] for state, action in self.steps.actions]
        return _Local(_Known.ACTION, self.interpreter.column(chances))

    def _table(self, node: Node) -> _Local:
        table, steps = self.interpreter.model.functions[node.name], self.steps
        entries = [
            table.get((*steps.actions[action], outcome.to), nodes.ZERO)
            for action, outcome in zip(steps.action_of_outcome, steps.outcomes, strict=True)
        ]
        return _Local(_Known.OUTCOME, self.interpreter.column(entries))

    def _values_of(self, policy: Policy) -> Array:
        whole_return = nodes.call("discounted", R, self.interpreter.discount)
        return self.interpreter.under[policy].means((whole_return,))

    def _state_value(self, node: Node) -> _Local:
        return _Local(_Known.STATE, self._values_of(node.policy))

    def _action_value(self, node: Node) -> _Local:
        later = self._onward.times(self._values_of(node.policy))
        found = (
            self._given_action(R, ()) + self.interpreter.value(self.interpreter.discount) * later
        )
        return _Local(_Known.ACTION, found)


def _refused(*_: object) -> NoReturn:
    raise NoBounds("the formula has an operation that bounds do not cover")


def _softmax(node: Node, logits: Sequence[Array]) -> Array:
    return logits[node.component_index].exp * total([logit.exp for logit in logits]).inverse


_OF_ARRAYS: Rules[Callable[[Node, Sequence[Array]], Array]] = Rules(
    "functions of bounds",
    operations.NUMERIC & operations.LOWERED,
    {
        **dict.fromkeys(operations.KINKED, _refused),
        "add": lambda _, terms: total(terms),
        "mul": lambda _, factors: ball_arrays.product(factors),
        "neg": lambda _, args: -args[0],
        "div": lambda _, args: args[0] * args[1].inverse,
        "pow": lambda node, args: args[0] ** node.exponent,
        "exp": lambda _, args: args[0].exp,
        "log": lambda _, args: args[0].log,
        "sigmoid": lambda _, args: (ONE + (-args[0]).exp).inverse,
        "softmax": _softmax,
        # The formula is smooth, so its argument is positive.
        "positive": lambda _, args: args[0],
    },
)


def _of_values(interpreter: IntervalInterpreter, node: Node) -> Array:
    return _OF_ARRAYS[node.op](node, [interpreter.value(arg) for arg in node.args])


_VALUE_RULES: Rules[Callable[[IntervalInterpreter, Node], Array]] = Rules(
    "bounds",
    operations.LOWERED - STEP_OPS,
    {
        **dict.fromkeys(operations.LEAVES, lambda interpreter, node: interpreter.column([node])),
        **dict.fromkeys(operations.NUMERIC & operations.LOWERED, _of_values),
        "E": IntervalInterpreter._expectation,
        **dict.fromkeys(["entry", "average", "limit", "slope", "solution"], _refused),
        "partial": lambda interpreter, node: interpreter.value(node.args[0]).diff(node.name),
    },
)

_STEP_RULES: Rules[Callable[[_UnderPolicy, Node], _Local]] = Rules(
    "bounds at a step",
    (operations.NUMERIC | operations.AT_A_STEP | {"partial"}) & operations.LOWERED,
    {
        **dict.fromkeys(operations.NUMERIC & operations.LOWERED, _UnderPolicy._function),
        **dict.fromkeys(["V_diff", "Q_diff"], _refused),
        "R": _UnderPolicy._reward,
        "V": _UnderPolicy._state_value,
        "Q": _UnderPolicy._action_value,
        "pi": _UnderPolicy._own_chance,
        "table": _UnderPolicy._table,
        "partial": _UnderPolicy._slope,
    },
)
