import random

import pytest

import symgrad
from symgrad import InputError, Undecided, from_code
from symgrad.testing import assert_identity, assert_unbiased
from tests.tracing.helpers import TWO_STEPS, assert_update, needs

jax = needs("jax")
jnp = jax.numpy
THREE_ARMS = symgrad.MDP(
    start="s",
    terminal=["end"],
    transitions={"s": {"a": "t", "b": "end", "c": "end"}, "t": {"a": "end", "b": "end"}},
    rewards={"s": {"b": 1}, "t": {"a": 3}},
    default_policy="softmax",
)


def in_jax(loss, **options):
    return from_code(loss, framework="jax", **options)


def reinforce(b):
    def back(later, rewards):
        return (rewards + b.gamma * later,) * 2

    _, returns = jax.lax.scan(back, jnp.zeros(len(b.rewards)), b.rewards.T, reverse=True)
    log_probs = jnp.take_along_axis(jax.nn.log_softmax(b.logits), b.actions[..., None], -1)[..., 0]
    weights = b.gamma ** jnp.arange(b.mask.shape[1])
    return -(log_probs * returns.T * weights * b.mask).sum(1).mean()


@pytest.mark.parametrize("model", [TWO_STEPS, THREE_ARMS])
def test_the_shift_in_a_softmax_leaves_no_condition(model):
    assert_unbiased(in_jax(reinforce), model=model)
    with pytest.raises(AssertionError, match="Refuted"):
        assert_unbiased(in_jax(reinforce), "J", model=model)


@pytest.mark.parametrize("at", [{}, {"gamma": "9/10"}])
def test_a_loss_may_be_wrapped_in_jit(at):
    assert_unbiased(in_jax(jax.jit(reinforce)), model=TWO_STEPS, at=at)


def test_half_precision_is_refused_only_where_it_reaches_the_gradient():
    assert_unbiased(in_jax(lambda b: reinforce(b).astype(jnp.bfloat16)), model=TWO_STEPS)
    with pytest.raises(Undecided, match="bfloat16"):
        symgrad.derive(TWO_STEPS, in_jax(lambda b: reinforce(b).astype(jnp.bfloat16) ** 2))


def test_a_loss_that_does_not_read_the_policy_has_the_update_0():
    assert_update(in_jax(lambda b: b.rewards.sum()), "0", "0")


def test_loops_writes_conditions_and_products():
    @jax.jit
    def returns_of(rewards):
        for t in reversed(range(rewards.shape[1] - 1)):
            rewards = rewards.at[:, t].add(rewards[:, t + 1])
        return jax.lax.cond(rewards.sum() > 0, lambda: rewards, lambda: rewards + 0.0)

    def loss(b):
        returns = jnp.zeros_like(b.mask).at[:].set(returns_of(b.rewards))
        ratio = jnp.exp(b.log_probs - jax.lax.stop_gradient(b.log_probs))
        losses = jnp.minimum(ratio * returns, jnp.clip(ratio, 0.8, 1.2) * returns)
        return -jnp.einsum("it,it->", losses, b.mask) / 2

    assert_update(in_jax(loss), "p*(1 - p)*q", "p*q*(1 - q)")
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize("dtype", ["int64", "int32", "float32"])
def test_counts_of_any_type_are_added_in_place(dtype):
    def loss(b):
        first = b.actions[:, 0]
        counts = jnp.zeros(2, dtype).at[first].add(1)
        return -(b.log_probs[:, 0] * counts[first]).sum()

    # Each of two episodes is paid 1 more if the other takes the same first action.
    assert_update(in_jax(loss), "2*p*(1 - p)*(2*p - 1)", "0")


def test_an_entropy_and_a_normalised_advantage():
    def entropy(b):
        logs = jax.nn.log_softmax(b.logits)
        return -((jax.nn.softmax(b.logits) * logs).sum(-1) * b.mask).sum(1).mean()

    def grpo(b):
        returns = b.rewards.sum(1, keepdims=True)
        advantages = (returns - returns.mean()) / (returns.std(ddof=1) + 1e-4)
        return -((b.log_probs * advantages * b.mask).sum(1) / b.lengths).mean()

    assert_identity(in_jax(entropy), "E(total(psi*log(pi)))", model=TWO_STEPS)
    named = "grpo(group=3, epsilon=0.0001)"
    assert_identity(in_jax(grpo, episodes=3), named, model=TWO_STEPS, at={"gamma": 1})


def test_a_scan_gives_the_returns():
    def loss(b):
        start = jnp.zeros(len(b.rewards))
        _, to_go = jax.lax.scan(lambda later, r: (r + later,) * 2, start, b.rewards.T, reverse=True)
        return -(b.log_probs * b.mask * to_go.T).sum()

    assert_update(in_jax(loss), "2*p*(1 - p)*q", "2*p*q*(1 - q)")


def counted_up_to(limit):
    return jax.lax.while_loop(lambda count: count < limit, lambda count: count + 1, 0)


# Each gives the greater of two returns, which are 0 or 1.
BEST = {
    "sort": lambda returns: jnp.sort(returns)[-1],
    "argsort": lambda returns: returns[jnp.argsort(returns)[-1]],
    "top_k": lambda returns: jax.lax.top_k(returns, 1)[0][0],
    "indices of top_k": lambda returns: returns[jax.lax.top_k(returns, 1)[1][0]],
    "segment_max": lambda returns: jax.ops.segment_max(returns, jnp.zeros(2, int), 1)[0],
    "while_loop": lambda returns: counted_up_to(returns.sum() / 2),
    "pmean": lambda returns: jnp.ceil(
        jax.vmap(lambda own: jax.lax.pmean(own, "batch"), axis_name="batch")(returns)[0]
    ),
    "device_put": lambda returns: jax.device_put(returns).max(),
    "unique": lambda returns: jnp.unique(returns, size=2, fill_value=0).sum(),
    "a bfloat16 mask": lambda returns: returns.astype(jnp.bfloat16).max(),
    "apply": lambda returns: -returns.at[:].apply(jnp.negative).min(),
    "searchsorted": lambda returns: jnp.searchsorted(jnp.array([0.5]), returns.sum()),
}


@pytest.mark.parametrize("name", BEST)
def test_each_way_to_the_best_return(name):
    update = in_jax(lambda b: -(b.log_probs * b.mask).sum() * BEST[name](b.rewards.sum(1)))
    # It is the gradient of 1 − (1 − p·q)², the chance that either episode wins.
    assert_update(update, "2*(1 - p*q)*p*(1 - p)*q", "2*(1 - p*q)*p*q*(1 - q)")


def test_an_index_that_depends_on_the_policy_gives_cases():
    update = in_jax(lambda b: -jnp.sort(b.logits[0, 0])[-1])
    assert_update(update, "1", "0", where="theta1 > 0")
    assert_update(update, "0", "0", where="theta1 < 0")


def test_a_batch_whose_top_k_rests_on_the_sign_of_a_zero_is_run_in_floats():
    def loss(b):
        # Where all twelve win, the first entry is −0.0, which comes after 0.0.
        first = -(12 - b.rewards.sum())
        best = jax.lax.top_k(jnp.stack([first, 0 * b.rewards.sum()]), 1)[1][0]
        return -(b.log_probs * b.mask).sum() * best

    with pytest.raises(Undecided, match=r"in floats and .* in real numbers"):
        symgrad.derive(TWO_STEPS, in_jax(loss, episodes=12))


@pytest.mark.parametrize(
    ("library", "plain"),
    [
        (jax.nn.softplus, lambda x: jnp.log1p(jnp.exp(x))),
        (jax.nn.log_sigmoid, lambda x: -jnp.log1p(jnp.exp(-x))),
        (lambda x: jnp.maximum(x, jnp.finfo(x.dtype).min), lambda x: x),
    ],
)
def test_a_smooth_function_is_answered_on_the_whole_range(library, plain):
    def of_a_log_ratio(function):
        return in_jax(lambda b: function(jnp.diff((b.log_probs * b.mask).sum(1)))[0])

    assert_identity(of_a_log_ratio(library), of_a_log_ratio(plain), model=TWO_STEPS)


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        (jnp.unique, r"test_jax.py, line \d+, which `jit` refuses too: a shape"),
        (lambda x: x * float(f"{x.sum():.1f}"), "runs when it is not traced"),
        (lambda x: x.ravel()[jax.lax.erf(x).astype(int)], "the JAX primitive erf"),
    ],
)
def test_a_refusal_gives_the_true_reason(weight, message):
    with pytest.raises(Undecided, match=message):
        symgrad.derive(TWO_STEPS, in_jax(lambda b: b.log_probs.sum() * weight(b.rewards).sum()))


def with_a_python_condition(b):
    return -(b.log_probs * b.mask).sum() / 2 if float(b.rewards.sum()) > 1 else 0 * b.logits.sum()


def test_what_cannot_be_followed_is_named_and_has_figures():
    with pytest.raises(Undecided, match=r"primitive erf at .*test_jax.py, line \d+"):
        erf = jax.scipy.special.erf
        symgrad.derive(TWO_STEPS, in_jax(lambda b: (b.log_probs * erf(b.rewards)).sum()))
    with pytest.raises(Undecided, match=r"test_jax.py, line \d+"):
        symgrad.derive(TWO_STEPS, in_jax(with_a_python_condition))
    update = in_jax(with_a_python_condition, numerical=True)
    data = symgrad.derive(TWO_STEPS, update, at={"theta1": 0, "theta2": 0, "gamma": 1}).to_json()
    # Both episodes win with probability 1/16, and each score is then 1/2.
    assert [float(x) for x in data["value"].values()] == pytest.approx([1 / 32, 1 / 32])


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda b: b.log_probs.sum() * jax.random.uniform(jax.random.key(0)), "random numbers"),
        (lambda b: b.log_probs.sum() * (random.random() < 2), "from `random`"),
        (lambda b: b.log_probs, "one scalar"),
        (lambda b: 1 / 0, "(?s)test_jax.py.*ZeroDivisionError"),
    ],
)
def test_bad_losses(loss, message):
    with pytest.raises(InputError, match=message):
        symgrad.derive(TWO_STEPS, in_jax(loss))
