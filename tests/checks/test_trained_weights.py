"""Bounds stand in for costly exact values, where action probabilities are irrational."""

import random
from fractions import Fraction

import pytest

import symgrad
from symgrad import decide, derive
from symgrad.kernel import trained
from tests.support import oracle
from tests.support.generators import PARAMETERS, random_model
from tests.support.models import bandit

POINT = {"t1": "3/7", "t2": "-5/11", "gamma": "9/10", "lam": "1/2"}


@pytest.fixture
def costly(monkeypatch):
    monkeypatch.setattr(trained, "if_cheap", lambda exactly: None)


def ring(size=24):
    """Each state has a probability of its own, and all lead to one another."""
    return {
        "start": "s0",
        "terminal": ["end"],
        "parameters": PARAMETERS,
        "ranges": {"lam": "[0, 1]"},
        "transitions": {
            f"s{k}": {
                "on": {f"s{(k + 1) % size}": "1/2", f"s{(5 * k + 3) % size}": "1/2"},
                "back": {f"s{(k - 1) % size}": "9/10", "end": "1/10"},
            }
            for k in range(size)
        },
        "rewards": {f"s{k}": {"on": k % 3} for k in range(size)},
        "logits": {f"s{k}": {"on": f"{k + 1}*t1/13 + t2"} for k in range(size)},
    }


def holds(ends, expected):
    low, high = map(oracle.number, ends)
    return low <= expected <= high and float(high - low) < 1e-12 * (1 + abs(float(expected)))


@pytest.mark.parametrize(
    "formula", ["grad(J_gamma)", "E(total(psi*Q))", "grad(J)**2", "E(total(psi*log(pi)))"]
)
@pytest.mark.parametrize("seed", range(3))
def test_bounds_hold_the_oracles_value(costly, formula, seed):
    description = random_model(random.Random(seed))
    description["policy"].pop("s0", None)
    description["logits"]["s0"] = {"b": "t1 + t2"}
    data = derive(symgrad.MDP(**description), formula, at=POINT).to_json()
    assert data["value"] is None
    for name in PARAMETERS:
        assert holds(data["bounds"][name], oracle.value(description, formula, POINT, name))


def test_a_value_that_is_too_large_for_the_budget_is_bounded(clock):
    with symgrad.budget(seconds=10):
        report = derive(symgrad.MDP(**ring()), "J_gamma", at=POINT)
    assert holds(report.to_json()["bounds"], oracle.value(ring(), "J_gamma", POINT))
    assert str(report).startswith("Rigorous bounds")
    assert "γ = 9/10" in str(report)
    assert "J_γ ∈ [" in str(report)


def test_a_small_value_stays_exact():
    assert derive(bandit(), "J", at={"t": 1, "gamma": 1}).to_json()["value"] is not None


@pytest.mark.parametrize(
    ("formula", "at"),
    [("J", {"t": 0, "gamma": 1}), ("J", {"t": 1}), ("abs(J)", {"t": 1, "gamma": 1})],
    ids=["rational probabilities", "a free symbol", "a branch"],
)
def test_other_values_are_exact_at_any_cost(costly, formula, at):
    assert "bounds" not in derive(bandit(), formula, at=at).to_json()


def test_an_undefined_value_gets_no_bounds(costly):
    with pytest.raises(symgrad.InputError, match="zero"):
        derive(bandit(), "1/(J - E(R))", at={"t": 1, "gamma": 1})


@pytest.mark.parametrize(
    ("relation", "hair", "verdict"),
    [(">", -1, "proved"), ("<=", 1, "proved"), ("!=", 1, "proved"), (">", 1, "refuted")],
)
def test_an_inequality_is_decided_by_a_hair(relation, hair, verdict):
    level = round(Fraction(oracle.value(ring(), "J_gamma", POINT)), 14) + Fraction(hair, 10**12)
    found = decide(f"J_gamma {relation} {level}", symgrad.MDP(**ring()), at=POINT)
    assert found.verdict == verdict
    assert "bounds" in str(found)
