"""Small models, and an oracle that shares no code with symgrad: it lists the episodes itself."""

import itertools
import math
from types import SimpleNamespace

import pytest

import symgrad
from symgrad.testing import assert_identity

P, Q = "sigmoid(theta1)", "sigmoid(theta2)"
TWO_STEPS = symgrad.example("two_steps")
WITH_TABLES = TWO_STEPS.replace(
    functions={
        "critic": {"first": "1/4", "second": "3/4"},
        "old": {"first": {"go": "1/2", "quit": "1/2"}, "second": {"win": "1/4", "lose": "3/4"}},
    }
)


def needs(package):
    return pytest.importorskip(package, reason=f"{package} is not installed: see docs/losses.md")


def assert_update(update, first, second, model=TWO_STEPS, **limits):
    """The update on `two_steps` has these components, in p = σ(θ₁) and q = σ(θ₂)."""
    written = f"vector({first}, {second})".replace("p", P).replace("q", Q)
    assert_identity(update, written, model=model, **limits)


def by_autograd(loss, episodes, theta1, theta2, gamma):
    """Return minus the mean gradient on `two_steps`, by torch alone, over all ordered batches."""
    import torch

    theta = torch.tensor([theta1, theta2], dtype=torch.float64, requires_grad=True)
    p, q = theta.detach().sigmoid().tolist()
    # States, actions, rewards and mask, with the probability. State 2 is padding.
    listed = [
        (([0, 1], [0, 0], [0.0, 1.0], [1.0, 1.0]), p * q),
        (([0, 1], [0, 1], [0.0, 0.0], [1.0, 1.0]), p * (1 - q)),
        (([0, 2], [1, 0], [0.0, 0.0], [1.0, 0.0]), 1 - p),
    ]
    total = torch.zeros(2, dtype=torch.float64)
    before = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        for drawn in itertools.product(listed, repeat=episodes):
            columns = zip(*(fields for fields, _ in drawn), strict=True)
            states, actions, rewards, mask = map(torch.tensor, columns)
            first = torch.cat([theta, torch.zeros(1)])[states]
            logits = torch.stack([first, torch.zeros_like(first)], -1)
            log_probs = logits.log_softmax(-1).gather(-1, actions[..., None])[..., 0]
            batch = SimpleNamespace(
                logits=logits,
                log_probs=log_probs,
                old_log_probs=log_probs.detach().clone(),
                states=states,
                actions=actions,
                rewards=rewards,
                mask=mask,
                values=torch.tensor([gamma * p * q, q, 0])[states],
                lengths=mask.sum(1).long(),
                gamma=gamma,
            )
            theta.grad = None
            loss(batch).backward()
            total -= math.prod(chance for _, chance in drawn) * theta.grad
    finally:
        torch.set_default_dtype(before)
    return total.tolist()


def in_floats(update, at):
    """Return the exact update on `two_steps` at a point, rounded."""
    return [float(component) for component in TWO_STEPS.at(at).evaluate(update)]
