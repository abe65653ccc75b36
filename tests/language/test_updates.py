"""The named updates that look back, average or solve, each as its source writes it."""

import random

import pytest

import symgrad
from tests.support import oracle, two_way
from tests.support.generators import PARAMETERS

EPISODIC = {
    "start": "s",
    "terminal": ["end"],
    "parameters": PARAMETERS,
    "transitions": {
        "s": {"a": "x", "b": "end"},
        "x": {"a": "y", "b": "end"},
        "y": {"a": "end", "b": "end"},
    },
    "rewards": {"s": {"b": 1}, "x": {"b": -1}, "y": {"a": 4}},
    "logits": {"s": {"a": "t1"}, "x": {"a": "t2"}, "y": {"a": "t1 - t2"}},
    "functions": {
        "b": {"s": 2, "x": -1, "y": 1},
        "mu": {"s": "1/2", "x": {"a": "1/4", "b": "3/4"}, "y": "1/2"},
    },
}
POINT = {"t1": "log(2)", "t2": "log(3)", "gamma": "2/3"}

_R, _RHO, _C = "pi/mu", "min(3/2, pi/mu)", "min(1, pi/mu)"
_DELTA = f"{_RHO}*(R + gamma*ahead(b) - b)"
_TARGET = f"b + {_DELTA} + gamma*{_C}*ahead({_DELTA} + gamma*{_C}*ahead({_DELTA}))"
_STD = "sqrt(2*(group_mean(G*G) - group_mean(G)**2))"
_A = f"stop(at_start(divide_or_zero(G - group_mean(G), {_STD})))"
_S = "stop(at_start(exp(total(log(pi) - log(mu))/total(1))))*pi/stop(pi)"
_TOKENS = "group_mean(total(1))"
_MEAN = f"group_mean(total(G))/{_TOKENS}"
_VARIANCE = f"(group_mean(total(G*G))/{_TOKENS} - ({_MEAN})**2)*2*{_TOKENS}/(2*{_TOKENS} - 1)"
_CRITIC = "(b*t1 + t2)"
_TD = f"(R + gamma*ahead({_CRITIC}) - {_CRITIC})"
OVER_RUNS = {
    "average-reward": "grad(average(R))",
    "gpomdp": "average(psi*(R + gamma*ahead(V)))",
    "natural": "solve(-E(discounted(hessian(log(pi)), gamma)), grad(J_gamma))",
    "natural-dropped": "solve(-E(total(hessian(log(pi)))), E(total(psi*G)))",
    f"td(critic={_CRITIC}, lam=1/3)": f"E(total(grad({_CRITIC})*discounted({_TD}, gamma/3)))",
    "vtrace(critic=b, rho=3/2)": f"E(total({_RHO}*psi*(R + gamma*ahead({_TARGET}) - b)), mu)",
    "retrace(c=6/5, lam=1/2)": f"E(total({_R}*psi*Q), mu)",
    "emphatic": "grad(E(total(V), mu))",
    "dapo(group=2)": f"E(grad(total(pi/stop(pi)*{_A}))/{_TOKENS}, group=2)",
    "dapo(group=2, old=mu, high=0.4)": (
        f"E(grad(total(min({_R}*{_A}, clip({_R}, 0.8, 1.4)*{_A})))/{_TOKENS}, mu, group=2)"
    ),
    "gspo(group=2)": f"E(grad(exp(total(log(pi/stop(pi)))/total(1)))*{_A}, group=2)",
    # This is GSPO-token, which has the same gradient.
    "gspo(group=2, old=mu, low=0.3, high=0.4)": (
        f"E(grad(total(min({_S}*{_A}, clip({_S}, 0.7, 1.4)*{_A})))/total(1), mu, group=2)"
    ),
    "cispo(group=2, old=mu, cap=3/2)": (
        f"E(grad(total(stop({_RHO})*{_A}*log(pi)))/{_TOKENS}, mu, group=2)"
    ),
    "reinforce-pp(group=2)": (
        f"E(total(psi*divide_or_zero(G - {_MEAN}, sqrt({_VARIANCE})))/{_TOKENS}, group=2)"
    ),
}


@pytest.mark.parametrize(("name", "published"), OVER_RUNS.items())
def test_a_named_update_is_what_its_source_says(name, published):
    data = two_way.random_continuing(random.Random(1)) if "average" in published else EPISODIC
    closed = symgrad.derive(symgrad.MDP(**data), name, at=POINT).to_json()["value"]
    for index, written in closed.items():
        expected = oracle.value(data, published, POINT, index)
        assert expected and oracle.close(oracle.number(written), expected)
