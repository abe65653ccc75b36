"""A traced loss is known on some ranges, and no other feature may read it beyond them."""

import math

import pytest

import symgrad
from symgrad import MDP, Undecided, decide, from_code
from symgrad.formulas import J, J_gamma, gamma, grad, limit
from symgrad.testing import assert_ascends
from tests.faults.samples import shown
from tests.tracing.helpers import TWO_STEPS, assert_update, needs

torch = needs("torch")

OFF_POLICY = MDP(
    start="first",
    terminal=["end"],
    parameters=["theta1", "theta2"],
    transitions={"first": {"go": "second", "quit": "end"}, "second": {"win": "end", "lose": "end"}},
    rewards={"first": {"quit": 0.3}, "second": {"win": 1}},
    logits={"first": {"go": "theta1"}, "second": {"win": "theta2"}},
    functions={"mu": {"first": {"go": 0.4, "quit": 0.6}, "second": {"win": 0.2, "lose": 0.8}}},
)


def reinforce(b):
    discounts = b.gamma ** torch.arange(b.rewards.shape[1])
    return -((b.log_probs * b.mask).sum(1) * (discounts * b.rewards).sum(1)).sum()


REINFORCE = from_code(reinforce, episodes=1)


@pytest.mark.parametrize("narrower", [{"at": {"gamma": "1/2"}}, {"where": "gamma < 1/2"}, {}])
def test_a_limit_in_the_discount_traces_the_loss_beside_its_point(narrower):
    at_one = limit(REINFORCE, gamma, 1)
    assert decide(at_one == grad(J), TWO_STEPS, **narrower).verdict == "proved"
    assert decide(at_one == grad(J) / 2, TWO_STEPS, **narrower).verdict == "refuted"


def test_the_same_loss_inside_a_limit_and_outside_it():
    claim = limit(REINFORCE, gamma, 1) == 2 * REINFORCE
    found = decide(claim, TWO_STEPS, at={"gamma": "1/2"})
    assert found.verdict == "proved" and len(found.to_json()["code"]) == 1
    assert decide(claim, TWO_STEPS, at={"gamma": "1/3"}).verdict == "refuted"


def only_if_likely(b):
    """No update from a first action whose probability is below 1/e."""
    return reinforce(b) * (b.log_probs[:, 0] > -1).sum()


def test_a_limit_in_a_fixed_parameter_crosses_the_losss_branches():
    update, theta1 = from_code(only_if_likely, episodes=1), TWO_STEPS.parameters[0]
    far = limit(update, theta1, -2)
    assert decide(far == 0, TWO_STEPS, at={theta1: 2}).verdict == "proved"
    assert decide(far == limit(grad(J_gamma), theta1, -2), TWO_STEPS, at={theta1: 2}).verdict == (
        "refuted"
    )


def test_a_value_that_was_traced_at_one_discount_has_no_limit_in_it():
    value = TWO_STEPS.at(gamma="1/2").evaluate(REINFORCE)
    with pytest.raises(Undecided, match="known only for γ = 1/2"):
        limit(value, gamma, 1).to_sympy()
    assert limit(TWO_STEPS.evaluate(REINFORCE), gamma, 1) == TWO_STEPS.grad(J)


def sequence_ratio(b):
    return ((b.log_probs - b.old_log_probs) * b.mask).sum(1).exp().detach()


def sequence_mask(b):
    score, ratio = b.rewards.sum(1), sequence_ratio(b)
    return -((b.log_probs * b.mask).sum(1) * (score - score.mean()) * ratio * (ratio <= 3)).mean()


def masked_reinforce(b):
    ratio = sequence_ratio(b)
    return -((b.log_probs * b.mask).sum(1) * b.rewards.sum(1) * ratio * (ratio <= 4)).mean()


def by_hand(theta1, theta2):
    """The inner product of the update of `sequence_mask` with the gradient."""
    p, q = (1 / (1 + math.exp(-theta)) for theta in (theta1, theta2))
    # The chance under π and under μ, the return, and the score.
    episodes = [
        (p * q, 0.08, 1, (1 - p, 1 - q)),
        (p * (1 - q), 0.32, 0, (1 - p, -q)),
        (1 - p, 0.6, 0.3, (-p, 0)),
    ]
    other = sum(drawn * score for _, drawn, score, _ in episodes)
    update = [
        sum(own * (own / drawn <= 3) * (g - other) / 2 * psi[k] for own, drawn, g, psi in episodes)
        for k in (0, 1)
    ]
    return update[0] * p * (1 - p) * (q - 0.3) + update[1] * p * q * (1 - q)


def test_an_audit_looks_outside_its_box_for_a_point_that_opposes_the_gradient():
    update = from_code(sequence_mask, behaviour="mu")
    found = symgrad.audit(OFF_POLICY, update, at={"gamma": 1})
    assert found.ascent == "not-always" and "never opposes" not in shown(found)
    inner = by_hand(*(found.witness.at[name] for name in OFF_POLICY.parameters))
    assert inner < 0 and float(found.witness.values[0]) == pytest.approx(inner)
    with pytest.raises(AssertionError, match="Refuted"):
        assert_ascends(update, model=OFF_POLICY, at={"gamma": 1})
    table = symgrad.compare(OFF_POLICY, [update, "reinforce"], at={"gamma": 1})
    assert [row["ascent"] for row in table.to_json()["audits"]] == ["not-always", "always"]
    assert "a witness outside these ranges" in shown(table)


def test_an_update_that_is_the_gradient_only_on_its_box_is_not_called_equal():
    update, at = from_code(masked_reinforce, behaviour="mu", episodes=1), {"gamma": 1}
    small = {"theta1": "[-0.1, 0.1]", "theta2": "[-0.1, 0.1]"}
    assert symgrad.audit(OFF_POLICY, update, at=at, where=small).relation == "equal"
    found = symgrad.audit(OFF_POLICY, update, at=at)
    assert found.relation == "undecided" and found.ascent != "always"
    assert "the update is not the objective's gradient" in shown(found)
    assert decide(update == grad(J), OFF_POLICY, at=at).verdict == "refuted"


def drops_the_discount_if_likely(b):
    is_likely = (b.log_probs * b.mask).sum(1, keepdim=True) > -0.5
    discounts = torch.where(is_likely, 1, b.gamma ** torch.arange(b.rewards.shape[1]))
    return -(b.log_probs * b.mask * b.returns * discounts).sum()


def test_check_looks_outside_its_box_for_an_asymmetry():
    update = from_code(drops_the_discount_if_likely, episodes=1)
    small = {"theta1": "[-0.1, 0.1]", "theta2": "[-0.1, 0.1]"}
    assert symgrad.check(TWO_STEPS, update, where=small).verdict == "gradient"
    found = symgrad.check(TWO_STEPS, update)
    assert found.verdict == "not-gradient" and "sought at single points" in shown(found)
    assert symgrad.audit(TWO_STEPS, update).relation == "not-gradient"


TAPS = {
    "a hook": lambda b, loss: (b.logits.register_hook(lambda slope: slope * 3), loss)[1],
    "a penalty": lambda b, loss: (
        loss + 0 * torch.autograd.grad(loss, b.logits, retain_graph=True)[0].sum()
    ),
}


@pytest.mark.parametrize(("tap", "factor"), [("a hook", 3), ("a penalty", 1)])
def test_the_gradient_at_the_logits_is_whole_or_is_not_read(tap, factor):
    def loss(b, log_probs):
        return TAPS[tap](b, -(log_probs * b.returns * b.mask).sum())

    def from_the_logits(b):
        return loss(b, b.logits.log_softmax(-1).gather(-1, b.actions[..., None])[..., 0])

    first, second = f"{factor}*gamma*p*(1 - p)*q", f"{factor}*p*q*(1 - q)"
    assert_update(from_code(from_the_logits, episodes=1), first, second)
    with pytest.raises(Undecided, match=r"gradient at batch\.logits \(at .*test_crossings"):
        TWO_STEPS.evaluate(from_code(lambda b: loss(b, b.log_probs), episodes=1))
