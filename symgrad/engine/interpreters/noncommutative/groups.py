"""Rewrites an expectation that is linear in a batch's means as expectations over one episode.

A mean of y over n episodes is 1/n of the first episode's own y, and the rest. Given the first
episode's start, the rest is independent of it. If it shares no prompt, it is so outright.
"""

from collections.abc import Callable

from symgrad.engine.batch_means import fractions_of, linear_in_means
from symgrad.engine.interpreters.noncommutative.monomials import NotCovered
from symgrad.syntax import node as nodes
from symgrad.syntax.node import Node, Policy, Sampling


def without_means(expectation: Node, vanishes: Callable[[Node, Policy], bool]) -> Node:
    """The same value in plain expectations. `vanishes(x)` proves E(x | S₀) = 0 for every start."""

    def mean_of(quantity: Node) -> Node:
        return Node("E", [quantity], Sampling(expectation.policy))

    linear, terms = linear_in_means(expectation.args[0]), []
    if linear is None:
        raise NotCovered("a group's mean, other than as a baseline")
    for mean, coefficient in linear:
        if mean is None:
            terms.append(mean_of(coefficient))
            continue
        (averaged,), fractions = mean.args, fractions_of(mean, expectation.sampling)
        both = mean_of(nodes.mul(coefficient, averaged))
        terms.append(nodes.mul(nodes.number(fractions.own), both))
        if not fractions.same_prompt:
            apart = mean_of(coefficient), mean_of(averaged)
            terms.append(nodes.mul(nodes.number(fractions.independent), *apart))
        elif not any(vanishes(x, expectation.policy) for x in (coefficient, averaged)):
            raise NotCovered("a product of two means given the same prompt")
    return nodes.add(*terms)
