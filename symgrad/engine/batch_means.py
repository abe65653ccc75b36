"""Splits a step quantity that contains means over a group or a batch of episodes."""

from fractions import Fraction
from typing import NamedTuple

from symgrad.syntax import node as nodes
from symgrad.syntax.node import ONE, Node, Sampling
from symgrad.syntax.operations import OVER_EPISODES

# Each mean with its coefficient. What has no mean in it stands under None.
Linear = list[tuple[Node | None, Node]]

# These are linear in their first argument.
_SCALING = ("neg", "div", "ahead", "discounted", "behind", "trace", "at_start")


class Fractions(NamedTuple):
    """The fractions of a mean that come from the first episode, its prompt's others, the rest."""

    own: Fraction
    same_prompt: Fraction
    independent: Fraction


def has_means(node: Node) -> bool:
    return bool(node.open_ops & OVER_EPISODES)


def fractions_of(mean: Node, sampling: Sampling) -> Fractions:
    group = sampling.group or 1
    size = group * (sampling.prompts or 1) if mean.op == "batch_mean" else group
    tied = 1 if sampling.prompts is None else group
    return Fractions(Fraction(1, size), Fraction(tied - 1, size), Fraction(size - tied, size))


def linear_in_means(node: Node) -> Linear | None:
    """The quantity as a sum of means times coefficients, if it is one. Moments then suffice."""
    if not has_means(node):
        return [(None, node)]
    grouped = [k for k, arg in enumerate(node.args) if has_means(arg)]
    if node.op in ("group_mean", "batch_mean"):
        return None if grouped else [(node, ONE)]
    if node.op == "add":
        parts = [linear_in_means(arg) for arg in node.args]
        return None if None in parts else [term for part in parts for term in part or ()]
    if not ((node.op == "mul" and len(grouped) == 1) or (node.op in _SCALING and grouped == [0])):
        return None
    (k,) = grouped
    inner = linear_in_means(node.args[k])
    if inner is None:
        return None
    return [
        (mean, node.with_args((*node.args[:k], coefficient, *node.args[k + 1 :])))
        for mean, coefficient in inner
    ]


def separated(node: Node) -> list[tuple[Node, Node]]:
    """The quantity as a sum of products, in each of which only the second factor has means.

    In an update the first factor has the scores, so all components share the second.
    """
    if not has_means(node):
        return [(node, ONE)]
    if node.op == "add":
        return [term for arg in node.args for term in separated(arg)]
    if node.op == "neg":
        return [(nodes.neg(own), rest) for own, rest in separated(node.args[0])]
    if node.op == "div":
        top, bottom = node.args
        if has_means(bottom):
            return [(own, node.with_args((rest, bottom))) for own, rest in separated(top)]
        return [(node.with_args((own, bottom)), rest) for own, rest in separated(top)]
    if node.op != "mul":
        return [(ONE, node)]
    plain = [factor for factor in node.args if not has_means(factor)]
    first, *others = (factor for factor in node.args if has_means(factor))
    return [(nodes.mul(*plain, own), nodes.mul(rest, *others)) for own, rest in separated(first)]
