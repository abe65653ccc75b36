"""Proves that a model is a valid MDP with a valid policy, at every point of its ranges."""

from symgrad.algebra.scalars import Scalars
from symgrad.algebra.sign_sets import NON_NEGATIVE
from symgrad.errors import located
from symgrad.mdp.dynamics import Dynamics
from symgrad.mdp.model import Model
from symgrad.runtime.work import progress
from symgrad.syntax import node as nodes
from symgrad.syntax.node import Node


def validate(model: Model) -> None:
    progress("checking the model")
    dynamics = Dynamics.of(model)
    numbers = dynamics.numbers
    with located("discount"):
        discount = numbers.evaluate(model.discount)
        for margin in (discount, numbers.one - discount):
            numbers.require(margin, NON_NEGATIVE, model.discount, "{} is outside [0, 1]")
    with located("start"):
        dynamics.check_distribution(model.start.values())
    for state, actions in model.transitions.items():
        by_logits = all(entry.op == "softmax" for entry in model.policy[state].values())
        with located(f"{'logits' if by_logits else 'policy'}.{state}"):
            if by_logits:
                _check_softmax(numbers, next(iter(model.policy[state].values())))
            else:
                dynamics.check_distribution(model.policy[state].values())
        for action, outcomes in actions.items():
            with located(f"transitions.{state}.{action}"):
                dynamics.check_distribution(outcome.probability for outcome in outcomes)
            with located(f"rewards.{state}.{action}"):
                for outcome in outcomes:
                    numbers.evaluate(outcome.reward)
    for name, table in model.functions.items():
        for (state, action, _), value in table.items():
            with located(f"functions.{name}.{state}.{action}"):
                numbers.evaluate(value)


def _check_softmax(numbers: Scalars, probability: Node) -> None:
    """A softmax is a distribution wherever its logits have values."""
    if numbers.has_read_seeds:
        numbers.evaluate(probability)
    elif not all(logit.op in ("number", "symbol") for logit in probability.args):
        own = {name: numbers.ranges[name] for name in nodes.names_in("symbol", probability)}
        Scalars(own, as_written=True).evaluate(probability)
