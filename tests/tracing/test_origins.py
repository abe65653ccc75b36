"""A tensor is a constant only if that is known, and then it is one."""

import collections
import functools
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

import symgrad
from symgrad import InputError, Undecided, from_code
from symgrad.testing import assert_identity, assert_unbiased
from symgrad.tracing.episodes import Episodes
from symgrad.tracing.floats import AtPoint
from tests.tracing.helpers import TWO_STEPS, needs

torch = needs("torch")
from symgrad.tracing import torch_runner  # noqa: E402

# Of the 91 batches of 12 episodes, one has no reward above 0, and 32 are compared with floats.
WIN_OR_LOSE = symgrad.MDP(
    start="first",
    terminal=["end"],
    discount=1,
    parameters=["theta1", "theta2"],
    transitions={"first": {"go": "second", "quit": "end"}, "second": {"win": "end", "lose": "end"}},
    rewards={"first": {"quit": 0.5}, "second": {"win": 2, "lose": -1}},
    logits={"first": {"go": "theta1"}, "second": {"win": "theta2"}},
)
# The gradient, less what the batch of 12 losses gives: each has the return −1, and two scores.
ALL_LOSE = "(sigmoid(theta1)*(1 - sigmoid(theta2)))**12"
WITHOUT_THAT_BATCH = f"grad(J) + {ALL_LOSE}*vector(1 - sigmoid(theta1), -sigmoid(theta2))"


def reinforce(b, weight=1):
    return -(b.log_probs * b.mask * b.returns * weight).sum(1).mean()


def any_paid(b):
    return (b.rewards.sum(1) > 0).any()


def in_a_thread(function, *args):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *args).result()


class Paid(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, rewards):
        ctx.rewards = rewards
        return x.clone()

    @staticmethod
    def backward(ctx, slope):
        return slope * (sum(map(sum, ctx.rewards.tolist())) > -len(ctx.rewards)), None


def by_an_inner_backward_pass(b):
    with torch.inference_mode(False), torch.enable_grad():
        one = torch.ones((), requires_grad=True)
        return torch.autograd.grad(Paid.apply(one, b.rewards), one)[0]


# Each is 1 if an episode was paid, and otherwise 0.
FOLLOWED = {
    "to": lambda b: any_paid(b).double(),
    "reshape": lambda b: (b.rewards.T.reshape(-1) > 0).any(),
    "contiguous": lambda b: (b.rewards.T.contiguous() > 0).any(),
    "tensor_split": lambda b: len(torch.ones(2).tensor_split(any_paid(b).long()[None])[0]),
    "a deque": lambda b: torch.tensor(collections.deque([any_paid(b)]))[0],
    "an inner backward pass": by_an_inner_backward_pass,
}


@pytest.mark.parametrize(
    ("route", "mode"),
    [("to", torch.no_grad), ("tensor_split", nullcontext)]
    + [(route, torch.inference_mode) for route in FOLLOWED],
)
def test_a_batch_that_no_sample_meets_still_counts(route, mode):
    def loss(b):
        with mode():
            keep = FOLLOWED[route](b)
        return reinforce(b, torch.as_tensor(keep).clone())

    assert_identity(from_code(loss, episodes=12), WITHOUT_THAT_BATCH, model=WIN_OR_LOSE)


def test_the_audit_is_the_same_in_each_grad_mode():
    def loss(b, mode):
        with mode():
            keep = any_paid(b).double()
        return reinforce(b, keep.clone())

    for mode in (torch.inference_mode, torch.no_grad):
        found = symgrad.audit(
            WIN_OR_LOSE, from_code(functools.partial(loss, mode=mode), episodes=12)
        )
        assert found.relation == "other-gradient"


def written_by_a_thread(b):
    keep, paid = torch.zeros(()), bool(any_paid(b))
    with torch._C.DisableTorchFunction():
        alias = keep.detach()
    in_a_thread(alias.fill_, paid)
    return keep


def written_through_an_alias(b):
    keep = any_paid(b).double()
    torch.from_dlpack(torch.to_dlpack(keep)).fill_(1)
    return keep


READ_BY_THE_OPERATOR = []


@torch.library.custom_op("tests::any_paid", mutates_args=())
def custom_operator(count: torch.Tensor) -> torch.Tensor:
    return any_paid(READ_BY_THE_OPERATOR.pop()).long()


def by_a_custom_operator(b):
    READ_BY_THE_OPERATOR.append(b)
    return custom_operator(torch.tensor(1))


def by_numpy_out_of_sight(b):
    with torch._C.DisableTorchFunction():
        return bool((b.rewards.numpy() > 0).any())


UNSEEN = {
    "tests.any_paid": by_a_custom_operator,
    "handed to another library": by_numpy_out_of_sight,
    "a write into memory of unknown origin": written_through_an_alias,
    "made or changed unseen": lambda b: torch.from_dlpack(torch.to_dlpack(any_paid(b).double())),
    "changed unseen": written_by_a_thread,
    "in another thread": lambda b: in_a_thread(any_paid, b),
    "of the loss in another thread": lambda b: in_a_thread(float, any_paid(b)),
}


@pytest.mark.parametrize("message", UNSEEN)
def test_what_is_made_or_read_out_of_sight_is_no_constant(message):
    update = from_code(lambda b: reinforce(b, UNSEEN[message](b)), episodes=12)
    with pytest.raises(Undecided, match=message):
        symgrad.audit(WIN_OR_LOSE, update)


HALVES = torch.tensor([0.5, 0.5])
SHARED_WITH_NUMPY = torch.from_numpy(HALVES.double().numpy())
SCRATCH = torch.full((3,), 0.5, dtype=torch.float64)
LAYER = torch.nn.Linear(1, 1, bias=False).double()
LAYER.register_buffer("scale", torch.tensor(0.25))
torch.nn.init.constant_(LAYER.weight, 2)
TOTAL = torch.zeros((), dtype=torch.float64)


@functools.cache
def cached_halves():
    return torch.full((2,), 0.5)


def with_scratch(b):
    torch.mul(b.mask[:, 0], 1, out=SCRATCH[:2])
    return SCRATCH[0] * SCRATCH[2]


def with_a_metric(b):
    TOTAL.add_(b.rewards.sum())
    return HALVES


CONSTANTS = {
    "of the module": lambda b: HALVES,
    "a view of one": lambda b: HALVES[1:].expand(2, 2),
    "shared with NumPy": lambda b: SHARED_WITH_NUMPY,
    "a weight and a buffer": lambda b: LAYER(b.mask[..., None])[..., 0] * LAYER.scale,
    "cached": lambda b: cached_halves(),
    "the rest of a scratch buffer": with_scratch,
    "beside a running metric": with_a_metric,
    "on one path only": lambda b: HALVES if any_paid(b) else 0.5,
}


@pytest.mark.parametrize("name", CONSTANTS)
def test_a_tensor_that_is_older_than_the_batch_is_a_constant(name):
    update = from_code(lambda b: reinforce(b, CONSTANTS[name](b)))
    assert_identity(update, "grad(J)/2", model=TWO_STEPS, at={"gamma": 1})
    assert LAYER.weight.grad is None


def test_a_tensor_that_is_changed_unseen_at_each_call_is_no_constant():
    count = torch.zeros(())
    with torch._C.DisableTorchFunction():
        alias = count.detach()

    def loss(b):
        in_a_thread(alias.add_, 1)
        return reinforce(b, count > 0)

    with pytest.raises(Undecided, match="changed unseen"):
        symgrad.derive(TWO_STEPS, from_code(loss))


def test_a_constant_may_be_changed_between_two_traces():
    scale = torch.ones(())
    runner = torch_runner.Runner(lambda b: reinforce(b, scale))
    episodes = Episodes(TWO_STEPS._model, from_code(reinforce)._node.data)
    batch = AtPoint(episodes, {"theta1": 0, "theta2": 0, "gamma": 1}).arrays((0, 1))
    for value in (3, 5):
        scale.fill_(value)
        leaves = {(op, data) for op, _, data in runner.traced(batch)[0].instructions}
        assert ("number", -value / 2) in leaves and "unknown" not in dict(leaves)


def test_a_tensor_that_carries_a_batch_to_the_next_call_is_no_constant():
    was_paid = torch.ones(())

    def loss(b):
        weight = was_paid.clone()
        was_paid.copy_(any_paid(b))
        return reinforce(b, weight)

    with pytest.raises(Undecided, match="changes from call to call"):
        symgrad.audit(WIN_OR_LOSE, from_code(loss, episodes=12))


def test_a_loss_that_writes_one_more_entry_at_each_call_is_refused():
    history, calls = torch.ones(9), iter(range(9))

    def loss(b):
        weight = history.prod()
        history[next(calls)] = any_paid(b)
        return reinforce(b, weight)

    with pytest.raises(Undecided, match="writes into other tensors at each call"):
        symgrad.audit(WIN_OR_LOSE, from_code(loss, episodes=12))


LATE = """
import random, numpy, torch
NOISE = random.random(), numpy.random.rand(), torch.rand(2)
ONE = torch.ones(())
def draw():
    return random.random() < 2
"""


@pytest.fixture
def late_module(tmp_path, monkeypatch):
    (tmp_path / "imported_late.py").write_text(LATE)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    del sys.modules["imported_late"]


def test_an_import_that_draws_is_not_the_loss_drawing(late_module):
    def loss(b):
        from imported_late import ONE

        return reinforce(b, ONE)

    assert_unbiased(from_code(loss), model=TWO_STEPS, at={"gamma": 1})
    # The module is as it would be had anyone else imported it.
    one = sys.modules["imported_late"].ONE
    assert (type(one), one.dtype) == (torch.Tensor, torch.float32)


def test_a_function_that_is_imported_late_may_not_draw(late_module):
    def loss(b):
        from imported_late import draw

        return reinforce(b, draw())

    with pytest.raises(InputError, match="draws random numbers"):
        symgrad.derive(TWO_STEPS, from_code(loss))


def test_figures_are_refused_for_a_draw_that_tracing_did_not_reach():
    def loss(b):
        return reinforce(b, float(b.rewards.erf().sum() + 0.1234567**0.3) * (torch.rand(()) < 2))

    with pytest.raises(InputError, match="draws random numbers"):
        at = {"theta1": 0, "theta2": 0, "gamma": 1}
        symgrad.derive(TWO_STEPS, from_code(loss, numerical=True), at=at)
