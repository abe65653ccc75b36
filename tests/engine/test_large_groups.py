"""Groups by moments and by counting outcomes, against ordered batches and the binomial sum."""

import math
import random
from decimal import Decimal, localcontext

import pytest

import symgrad
from symgrad import decide
from tests.support import oracle
from tests.support.generators import PARAMETERS, random_model, random_point
from tests.support.models import bandit, direct_loop

BODIES = [
    "total(psi)*(G - group_mean(G))",
    "total(psi*(R - batch_mean(G)))",
    "discounted(psi*ahead(group_mean(total(1))), gamma)/2",
    "total(psi)/total(1)*(G - group_mean(G))",
    "total(psi)*(G - group_mean(G))/batch_mean(total(1) + 1)",
    "-total(psi)*group_mean(R)**2 + total(psi*R)",
    "total(psi*R*group_mean(R)*batch_mean(R))",
    "group_mean(total(psi))*batch_mean(R)",
]


@pytest.mark.parametrize("batch", ["group=2", "group=2, prompts=1", "group=1, prompts=2"])
@pytest.mark.parametrize("seed", range(len(BODIES)))
def test_a_batch_agrees_with_the_sum_over_ordered_ones(seed, batch):
    draw = random.Random(seed)
    description, point = random_model(draw, cycles=False), random_point(draw)
    formula = f"E({BODIES[seed]}, {batch})"
    found = symgrad.derive(symgrad.MDP(**description), formula).to_json()["value"]
    name = PARAMETERS[seed % len(PARAMETERS)]
    expected = oracle.value(description, formula, point, name)
    assert oracle.close(oracle.number(found[name], point), expected)


@pytest.mark.parametrize(("factor", "verdict"), [("999/1000", "proved"), ("1", "refuted")])
def test_a_linear_baseline_works_with_a_cycle_and_any_size(factor, verdict):
    claim = f"update(batch-mean(group=1000)) == {factor}*grad(J_gamma)"
    assert decide(claim, direct_loop("(0, 1)")).verdict == verdict


def test_grpo_on_64_is_the_binomial_sum():
    """With p = 3/4, a group with k wins gives each of them (1 − k/n)/s, and each loss −(k/n)/s."""
    size, win = 64, Decimal(3) / 4
    with localcontext(oracle.CONTEXT):
        expected = sum(
            math.comb(size, k) * win**k * (1 - win) ** (size - k)
            * (Decimal(k * (size - k)) / size**2)
            / (Decimal(k * (size - k)) / (size * (size - 1))).sqrt()
            for k in range(1, size)
        )  # fmt: skip
    found = symgrad.derive(bandit(), "grpo(group=64)", at={"t": "log(3)"}).to_json()["value"]
    assert oracle.close(oracle.number(found["t"]), expected)
