"""What tracing follows, against autograd, and what it refuses."""

import copy
import math
import random
import re

import numpy as np
import pytest

import symgrad
from symgrad import InputError, Undecided, from_code
from symgrad.testing import assert_identity
from symgrad.tracing import updates
from tests.tracing.helpers import TWO_STEPS, by_autograd, in_floats, needs

torch = needs("torch")
from torch.utils.checkpoint import checkpoint  # noqa: E402

F = torch.nn.functional
AT = {"theta1": "3/10", "theta2": "-7/10", "gamma": "9/10"}


def assert_agrees(loss, episodes=2):
    expected = by_autograd(loss, episodes, 0.3, -0.7, 0.9)
    assert in_floats(from_code(loss, episodes=episodes), AT) == pytest.approx(expected, abs=1e-9)


def weighted(batch, weights):
    return -(batch.log_probs * weights * batch.mask).sum()


def in_place(b):
    weights = b.rewards.clone()
    view = weights[:, :1]
    view += weights[:, 1:] * b.gamma
    weights.mul_(3).clamp_(max=2.5)
    return weighted(b, weights)


def through_numpy(b):
    weights = b.rewards.clone()
    shared = weights.numpy()
    shared[:, 0] = 2 * shared[:, 1]
    weights += b.mask
    return weighted(b, weights * float(shared.sum()))


def from_numpy(b):
    shared = np.zeros((2, 2))
    torch.from_numpy(shared).copy_(b.rewards)
    return weighted(b, float(shared.sum()))


def accumulated(b):
    (b.log_probs * b.rewards)[0].sum().backward(retain_graph=True)
    return (b.log_probs * b.mask)[1].exp().sum()


def with_logging(b):
    loss = weighted(b, b.rewards)
    print(f"{loss:.3f} {loss.item():.3f}", loss, torch.erf(loss).item())
    return loss


class Doubled(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, rewards):
        ctx.rewards = rewards
        return x.clone()

    @staticmethod
    def backward(ctx, slope):
        return slope * (1 + sum(ctx.rewards[0].tolist())), None


FOLLOWED = {
    "in place": in_place,
    "writes through numpy": through_numpy,
    "writes into numpy": from_numpy,
    "own call of backward": accumulated,
    "logging": with_logging,
    "own backward": lambda b: (Doubled.apply(b.log_probs, b.rewards) * b.rewards).sum(),
    "order": lambda b: weighted(b, b.rewards[0].sum() * torch.tensor([[1.0], [3.0]])),
    "if": lambda b: weighted(b, 2 if b.rewards[0].sum() > 0 else b.rewards),
    "if of a float": lambda b: weighted(b, 2 if b.rewards[1].sum() else 1),
    "float()": lambda b: weighted(b, math.sqrt(1 + float(b.rewards.sum()))),
    "list of tensors": lambda b: weighted(b, torch.tensor([[row.sum()] for row in b.values])),
    "list of items": lambda b: weighted(b, torch.tensor(b.values.tolist())),
    "legacy constructor": lambda b: weighted(b, torch.DoubleTensor([b.rewards.sum()])),
    "array of items": lambda b: weighted(b, np.mean(b.values.flatten().tolist())),
    "full": lambda b: weighted(b, torch.full_like(b.mask, b.values[0, 1].item())),
    "mask as index": lambda b: (b.log_probs * b.rewards)[b.mask.bool()].mean(),
    "indexing": lambda b: (
        b.logits.log_softmax(-1)[[0, 1], 1, b.actions[:, 1]] * b.rewards[0]
    ).sum(),
    "one hot": lambda b: weighted(b, F.one_hot(b.states, 3).double() @ torch.tensor([1.0, 2, 7])),
    "cross entropy": lambda b: (
        F.cross_entropy(b.logits.transpose(1, 2), b.actions, reduction="none") * b.rewards
    ).sum(),
    "entropy": lambda b: torch.distributions.Categorical(logits=b.logits).entropy().sum(),
    "probabilities": lambda b: (
        torch.distributions.Categorical(b.logits.softmax(-1)).log_prob(b.actions) * b.rewards
    ).sum(),
    "cast": lambda b: weighted(b, (b.rewards * 2.5 - 1.25).long()),
    "bytes": lambda b: weighted(b, b.mask.byte() - 2 * b.rewards.byte()),
    "sum of truths": lambda b: weighted(b, b.mask.bool() + b.rewards.bool()),
    "sort": lambda b: weighted(b, b.rewards.sum(1).argsort(stable=True)[:, None]),
    "max": lambda b: (b.log_probs.max(1).values * b.rewards.sum(1)).sum(),
    "index_add": lambda b: weighted(
        b, torch.zeros(3).index_add(0, b.states.flatten(), b.rewards.flatten())[b.states]
    ),
    "softplus": lambda b: (F.softplus(b.log_probs) + F.logsigmoid(b.logits[..., 0])).sum(),
    "mse": lambda b: F.mse_loss(b.log_probs, b.rewards) + F.smooth_l1_loss(b.log_probs, b.mask),
    "norm": lambda b: (b.log_probs - 1).norm() + b.log_probs.logsumexp(0).sum(),
    "nan_to_num": lambda b: weighted(b, (b.rewards / b.rewards.sum()).nan_to_num()),
    "kink of clamp": lambda b: weighted(b, 1) + (b.log_probs - b.old_log_probs).clamp(min=0).sum(),
    "deepcopy": lambda b: weighted(b, copy.deepcopy(b.rewards - 0.5)),
    "convolution": lambda b: weighted(
        b,
        F.conv1d(b.values[:, None], torch.tensor([[[1, 0.5, 3]]]), torch.ones(1), padding=1)[:, 0],
    ),
    "allclose": lambda b: weighted(b, b.rewards * (1 + b.log_probs.allclose(b.old_log_probs))),
    "equal": lambda b: weighted(b, b.rewards * (1 + torch.equal(*b.rewards))),
    "full by keyword": lambda b: weighted(b, torch.full((2,), fill_value=b.values[0, 1].item())),
    "einsum": lambda b: torch.einsum("it,jt->", b.log_probs, b.rewards),
    "ignored targets": lambda b: F.cross_entropy(
        b.logits.flatten(0, 1), b.actions.masked_fill(b.mask == 0, -100).flatten()
    ),
    "layer_norm": lambda b: weighted(b, F.layer_norm(b.rewards, b.rewards.shape)),
    "batch_norm": lambda b: weighted(b, F.batch_norm(b.rewards, None, None, training=True)),
    "unbiased": lambda b: weighted(b, b.rewards.var(0, False) + b.mask.std(1, unbiased=True)),
    "reentrant": lambda b: checkpoint(
        lambda x: (x * b.rewards).sum(), b.log_probs, use_reentrant=True
    ),
    "checkpoint": lambda b: checkpoint(
        lambda x: (x * torch.full((2,), 0.123456789)).sum(), b.log_probs, use_reentrant=False
    ),
    "median": lambda b: weighted(b, b.rewards - b.mask.median() - b.rewards.median(0).values),
    "cummax": lambda b: weighted(b, b.rewards.flip(1).cummax(1).values + b.mask.cummin(0).indices),
    "logcumsumexp": lambda b: (b.log_probs.logcumsumexp(1) * (b.rewards - 0.5)).sum(),
    "scatter_reduce": lambda b: weighted(
        b, torch.zeros(3).scatter_reduce(0, b.states[:, 1], b.rewards[:, 1], "mean")[b.states]
    ),
    "exp2": lambda b: weighted(b, b.rewards.exp2()) + b.log_probs.exp2().sum(),
    "a bfloat16 mask": lambda b: weighted(b, b.rewards / b.mask.bfloat16().sum()),
    "a float16 mask": lambda b: weighted(b, 1 - b.rewards.half()),
    "vmap": lambda b: torch.vmap(lambda x, k: x.gather(0, k))(b.log_probs, b.actions).sum(),
    "an inner gradient": lambda b: weighted(
        b, torch.autograd.grad((b.log_probs.exp() * b.rewards).sum(), b.log_probs)[0]
    ),
    "an inner gradient of 0": lambda b: weighted(
        b,
        1
        + torch.autograd.grad(
            b.rewards.requires_grad_().sum(), b.log_probs, materialize_grads=True
        )[0],
    ),
}
# Each would be rounded to float32 by default, and then be no short decimal.
NINE_DIGITS = 0.123456789
FOLLOWED |= {
    f"float64 from {name}": lambda b, make=make: weighted(b, make(b.actions))
    for name, make in {
        "a list": lambda k: torch.tensor([NINE_DIGITS, 1]),
        "a list with tensors": lambda k: torch.tensor([NINE_DIGITS, k[0, 0]]),
        "a factory": lambda k: torch.zeros(2).fill_(NINE_DIGITS) + torch.arange(NINE_DIGITS, 2),
        "integers": lambda k: k * NINE_DIGITS + NINE_DIGITS**k + k / 7,
        "truth values": lambda k: torch.where(k > 0, NINE_DIGITS, 1) + (k > 0) * NINE_DIGITS,
    }.items()
}


@pytest.mark.parametrize("name", FOLLOWED)
def test_the_exact_update_is_that_of_autograd(name):
    assert_agrees(FOLLOWED[name])


def test_a_loss_whose_floats_are_all_float64_is_compared_as_such():
    update = from_code(FOLLOWED["float64 from integers"])
    assert not updates.trace(update._node.data, TWO_STEPS._model).formula.data.single


def test_float32_may_meet_float64_where_torch_wants_one_type():
    def mixed(b):
        weights = torch.Tensor([1, 2])
        weights[torch.tensor([0])] = b.rewards[:1, 1]
        return (b.log_probs @ weights).sum()

    assert_identity(
        from_code(mixed),
        from_code(lambda b: (b.log_probs[:, 0] * b.rewards[0, 1] + 2 * b.log_probs[:, 1]).sum()),
        model=TWO_STEPS,
    )


def test_a_reentrant_checkpoint_may_hide_the_policy_and_leaves_no_grad_behind():
    scale = torch.ones((), requires_grad=True)
    scale.grad = torch.full((), 5.0)

    def loss(b):
        def hidden(x):
            return weighted(b, x * b.returns) / 2

        return checkpoint(hidden, scale, use_reentrant=True)

    assert_identity(from_code(loss), "dropped-discount", model=TWO_STEPS)
    assert scale.grad == 5


def test_an_order_statistic_needs_no_sum_over_orders():
    def loss(b):
        returns = b.rewards.sum(1, keepdim=True)
        return weighted(b, returns.median()) / 13

    # The median is 1 if most win, and 3¹³ ordered batches would be too many.
    scores = TWO_STEPS.at({"theta1": 0, "theta2": 0}).evaluate(from_code(loss, episodes=13))
    # With k wins, the scores in θ₂ add up to k/2, less half of the third of the rest that lose.
    expected = sum(
        math.comb(13, k) * 3 ** (13 - k) / 4**13 * (k / 2 - (13 - k) / 6) for k in range(7, 14)
    )
    assert float(scores["theta2"]) == pytest.approx(expected / 13)


def logit(b):
    return b.logits[..., 0] - b.logits[..., 1]


def entropy(logits):
    return torch.distributions.Categorical(logits=logits).entropy()


def log_ratio(b):
    return (b.log_probs[0] * b.mask[0] - b.log_probs[1] * b.mask[1]).sum()


# Each beside a spelling of the same function that has no branch.
SMOOTH = {
    "entropy": (
        lambda b: entropy(b.logits),
        lambda b: -(b.logits.softmax(-1) * b.logits.log_softmax(-1)).sum(-1),
    ),
    "entropy in float32": (lambda b: entropy(b.logits.float()), lambda b: entropy(b.logits)),
    "softplus": (lambda b: F.softplus(logit(b)), lambda b: logit(b).exp().log1p()),
    "softplus of a log": (lambda b: F.softplus(b.log_probs), lambda b: b.log_probs.exp().log1p()),
    "logsigmoid": (lambda b: F.logsigmoid(log_ratio(b)), lambda b: log_ratio(b).sigmoid().log()),
    "nan_to_num": (lambda b: logit(b).nan_to_num() ** 2, lambda b: logit(b) ** 2),
}


@pytest.mark.parametrize("name", SMOOTH)
def test_a_smooth_function_is_answered_on_the_whole_range(name):
    library, plain = (from_code(lambda b, f=f: f(b).sum()) for f in SMOOTH[name])
    assert_identity(library, plain, model=TWO_STEPS)
    assert not re.search(r"\d{20}", str(symgrad.derive(TWO_STEPS, library)))


@pytest.mark.parametrize(
    ("branching", "plain", "beyond"),
    [
        (lambda x: F.softplus(x, threshold=19), F.softplus, "19.5"),
        # This is the limit of another format, which float64 can pass.
        (lambda x: x.clamp(min=torch.finfo(torch.float32).min), lambda x: x, "-1e39"),
    ],
)
def test_a_branch_that_floats_can_take_is_still_one(branching, plain, beyond):
    left, right = (from_code(lambda b, f=f: f(logit(b)).sum()) for f in (branching, plain))
    at = {"theta1": beyond, "theta2": 0}
    assert symgrad.decide(left == right, TWO_STEPS, at=at).verdict == "refuted"


UNARY = [
    lambda x: x.exp(),
    lambda x: x.detach(),
    lambda x: x.abs(),
    lambda x: x.clamp(-0.55, 0.85),
    lambda x: x.relu(),
    lambda x: x**2,
    lambda x: x.flip(1).cumsum(1),
    lambda x: x.roll(1, 0),
    lambda x: x.T.contiguous(),
    lambda x: x - x.mean(0),
    lambda x: x.sum(1, keepdim=True).expand(2, 2),
    lambda x: x.var(0, keepdim=True) + x,
    lambda x: x.tril(),
    lambda x: torch.cat([x[:, 1:], torch.ones(2, 1)], 1),
    lambda x: x.clone().mul_(0.3),
]
BINARY = [
    torch.add,
    torch.mul,
    torch.matmul,
    lambda x, y: torch.minimum(x, y + 0.123),
    lambda x, y: x / (1 + y**2),
    lambda x, y: torch.where(x > 0.11, x, y),
    lambda x, y: x.masked_fill(y < -0.45, 0.7),
]


def random_program(draw, depth):
    if depth == 0:
        name = draw.choice(["log_probs", "log_probs", "rewards", "mask", "values", "logits"])
        return lambda b: b.logits.softmax(-1)[..., 0] if name == "logits" else getattr(b, name)
    left, right = random_program(draw, depth - 1), random_program(draw, draw.randrange(depth))
    if draw.random() < 0.5:
        unary = draw.choice(UNARY)
        return lambda b: unary(left(b))
    binary = draw.choice(BINARY)
    return lambda b: binary(left(b), right(b))


@pytest.mark.parametrize("seed", range(60))
def test_random_programs_agree_with_autograd(seed):
    program = random_program(random.Random(seed), 3)
    assert_agrees(lambda b: (program(b) * b.log_probs).mean())


def test_a_loss_that_depends_on_the_order_is_summed_over_ordered_batches():
    assert_agrees(lambda b: weighted(b, b.rewards.sum(1, keepdim=True).cumsum(0)), episodes=3)


def test_guards_that_depend_on_the_order_are_summed_over_ordered_batches():
    assert_agrees(lambda b: weighted(b, b.rewards * (1 + int(b.lengths[0]))), episodes=3)


def swallowing(b):
    try:
        scale = float(b.values.sum())
    except Exception:
        scale = 1
    return weighted(b, b.rewards * scale)


def unseen(b):
    import ctypes

    return weighted(b, 1 + ctypes.c_double.from_address(b.rewards.data_ptr() + 8).value)


REFUSED = {
    r"aten.erf at .*test_torch.py, line \d+": lambda b: weighted(b, b.rewards.erf()),
    r"aten.cos in the derivative of the code at .*test_torch.py": lambda b: b.log_probs.sin().sum(),
    r"float\(\) at .*depends on gamma; fix gamma": lambda b: weighted(b, math.log(b.gamma)),
    r"NumPy's reading of a value": lambda b: weighted(b, b.values.numpy().sum()),
    r"float\(\) of a value": swallowing,
    r"the float 0.84147": lambda b: weighted(b, math.sin(1)),
    r"a cast to an integer": lambda b: weighted(b, (b.values * 10).long()),
    r"rounded to torch.bfloat16": lambda b: weighted(b, (b.rewards * 257).bfloat16()),
    r"read as another type": lambda b: weighted(b, b.rewards.view(torch.int64) > 0),
    r"never set": lambda b: weighted(b, 0 * torch.empty(2, 2).nan_to_num()),
    r"in floats and .* in real numbers": unseen,
    r"test_torch.py, line \d+ .*, which runs when it is not traced": lambda b: weighted(
        b, len(f"{b.rewards.sum():.1f}".split(".")[1])
    ),
    r"TracedNumber": lambda b: weighted(b, b.gamma // 1),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_followed_is_named(message):
    with pytest.raises(Undecided, match=message):
        symgrad.derive(TWO_STEPS, from_code(REFUSED[message]))


def test_a_gradient_that_rounding_decides_is_refused():
    def loss(b):
        rewards = (b.mask[:, :1] * 0.7).float()
        return weighted(b, (rewards - rewards.mean()) / (rewards.std() + 1e-6))

    with pytest.raises(Undecided, match="Rounding decides"):
        symgrad.derive(TWO_STEPS, from_code(loss, episodes=8))


GENERATOR = np.random.default_rng(0)
HOLDER = {"numpy": np.random.default_rng(1), "python": random.Random(1)}
CALLS = []


class Noisy(torch.nn.Module):
    def forward(self, x):
        from numpy import random as chance

        return x * (chance.rand() < 1e-9)


def counting(b):
    CALLS.append(None)
    return weighted(b, b.rewards * len(CALLS))


BAD = {
    "random numbers .aten.rand": lambda b: weighted(b, torch.rand(2, 2)),
    "random numbers .aten.bernoulli": lambda b: F.dropout(b.log_probs).sum(),
    "random numbers .from `random`": lambda b: weighted(b, 1 + (random.random() < 1e-9)),
    "or `numpy.random`": lambda b: weighted(b, 1 + (np.random.rand() < 1e-9)),
    "`numpy.random`.": lambda b: weighted(b, 1 + (GENERATOR.random() < 1e-9)),
    "from `random` or": lambda b: weighted(b, 1 + (HOLDER["numpy"].random() < 1e-9)),
    "from `random` or ": lambda b: weighted(b, 1 + (HOLDER["python"].random() < 1e-9)),
    "draws random numbers .from": lambda b: weighted(b, 1 + Noisy()(b.rewards)),
    "two runs on one batch": lambda b: weighted(b, np.random.default_rng().random()),
    "keeps state": counting,
    r"with shape \[2\]": lambda b: b.log_probs.sum(1),
    "returned None": lambda b: None,
    "of type float": lambda b: b.log_probs.sum().item(),
    "no gradient": lambda b: b.log_probs.sum().detach(),
    r"(?s)test_torch.py.*did you mean 'log_probs'": lambda b: b.logprobs.sum(),
    "NaN on the batch of the episodes 'first:go second:lose', 'first:go": lambda b: weighted(
        b, b.rewards / b.rewards.sum()
    ),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_losses(message):
    with pytest.raises(InputError, match=message):
        symgrad.derive(TWO_STEPS, from_code(BAD[message]))
    assert torch.get_default_dtype() == torch.float32


def test_a_loss_runs_once_for_a_trace_and_never_twice_on_one_batch():
    seen = []

    def loss(b):
        seen.append(f"{b.log_probs} {b.rewards}")
        return weighted(b, b.rewards)

    symgrad.audit(TWO_STEPS, from_code(loss))
    # One trace, and a check on each of the six different batches.
    assert len(seen) == len(set(seen)) == 7
