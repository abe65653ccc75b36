"""Jobs on models of an ordinary size, each checked against NumPy or a binomial sum."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any

import symgrad
from benchmarks import targets
from benchmarks.families import END
from benchmarks.results import Results
from benchmarks.stopwatch import Stopwatch
from benchmarks.tasks import TASKS, Task

_GROUP = 64
_TREE = "the 4×5 token tree"


def _loaded(name: str, watch: Stopwatch) -> tuple[Task, Any]:
    task = TASKS[name]()
    description = task.description()
    # So that no import is timed.
    symgrad.audit(symgrad.example("figure1"), "dropped-discount")
    with watch.setup():
        model = symgrad.MDP(**description)
    return task, model


def _close(found: float, expected: float, tolerance: float = 1e-8) -> bool:
    return math.isclose(found, expected, rel_tol=tolerance, abs_tol=1e-12)


def _floats(vector: Any) -> dict[str, float]:
    """The components that were timed, with no new solve."""
    ((_, components),) = vector._cases.results
    return {name: float(vector._owner.to_sympy(x.node)) for name, x in components.items()}


def _shows_asymmetry(task: Task, witness: Any) -> bool:
    """Whether central differences give the witness's two mixed partials, and tell them apart."""
    point = {str(symbol): float(value) for symbol, value in witness.at.items()}
    i, j = witness.parameters
    expected = [task.mixed_partial(point, point["gamma"], *pair) for pair in ((i, j), (j, i))]
    found = witness.values or [low for low, _ in witness.bounds]
    agree = all(_close(float(x), y, 1e-4) for x, y in zip(found, expected, strict=True))
    return agree and not _close(*expected, 1e-4)


def at_a_point(name: str, watch: Stopwatch) -> bool:
    task, model = _loaded(name, watch)
    zeros = dict.fromkeys(task.parameters, 0)
    with watch.job():
        fixed = model.at({**zeros, "gamma": "9/10"})
        value, gradient = fixed.J_gamma, fixed.grad("J_gamma")
    expected, slopes = task.solved(zeros, 0.9, 0.9)
    found = _floats(gradient)
    return _close(float(value), expected) and all(_close(found[n], slopes[n]) for n in slopes)


def at_trained_weights(name: str, watch: Stopwatch) -> bool:
    task, model = _loaded(name, watch)
    weights = {parameter: round(math.sin(k), 2) for k, parameter in enumerate(task.parameters)}
    with watch.job():
        found = symgrad.derive(model, "grad(J_gamma)", at={**weights, "gamma": "9/10"})
    bounds, slopes = found.to_json()["bounds"], task.solved(weights, 0.9, 0.9)[1]
    return all(_close(float(Fraction(end)), slopes[n]) for n in slopes for end in bounds[n])


def audit(name: str, watch: Stopwatch) -> bool:
    task, model = _loaded(name, watch)
    with watch.job():
        found = symgrad.audit(model, "dropped-discount")
    uneven = {parameter: math.sin(k) for k, parameter in enumerate(task.parameters)}
    (_, update), (_, gradient) = (task.solved(uneven, 0.5, outer) for outer in (1, 0.5))
    ascends = all(update[n] * gradient[n] > -1e-12 for n in update)
    asymmetric = _shows_asymmetry(task, found._witness(found._result.symmetry.witness))
    return (found.relation, found.ascent) == ("not-gradient", "always") and asymmetric and ascends


def check(name: str, watch: Stopwatch) -> bool:
    task, model = _loaded(name, watch)
    with watch.job():
        found = symgrad.check(model)
    return found.verdict == "not-gradient" and _shows_asymmetry(task, found.witness)


def in_shares(name: str, watch: Stopwatch) -> bool:
    task, model = _loaded(name, watch)
    with watch.job():
        share, value = model.evaluate('pi["s0", "r"]'), model.J
    point = {"w1": 0.5, "w2": -2}
    at_point = float(value.to_sympy().subs(point))
    is_short = repr(share) == "σ(31·w₁/100 + 87·w₂/100)"
    return is_short and _close(at_point, task.solved(point, 1, 1)[0])


def _texts(task: Task, state: str) -> Iterator[tuple[list[tuple[str, str]], int]]:
    """Each way from a state to the end, as its states and actions, with its reward."""
    for action, (move,) in task.moves[state].items():
        rests = [([], move.reward)] if move.to == END else _texts(task, move.to)
        yield from (([(state, action), *rest], reward) for rest, reward in rests)


def _grpo_at_zero(task: Task) -> dict[str, float]:
    texts = [(steps, reward, 0.25 ** len(steps)) for steps, reward in _texts(task, "t")]
    win = sum(chance for _, reward, chance in texts if reward)

    def advantage(reward: int) -> float:
        total = 0.0
        for others in range(_GROUP):
            wins = others + reward
            spread = math.sqrt(wins * (_GROUP - wins) / (_GROUP * (_GROUP - 1)))
            chance = (
                math.comb(_GROUP - 1, others) * win**others * (1 - win) ** (_GROUP - 1 - others)
            )
            total += chance * (reward - wins / _GROUP) / spread if spread else 0
        return total

    update, advantages = dict.fromkeys(task.parameters, 0.0), [advantage(0), advantage(1)]
    for steps, reward, chance in texts:
        for state, taken in steps:
            for action in task.moves[state]:
                score = (0.75 if action == taken else -0.25) / len(steps)
                update[f"t_{state}_{action}"] += chance * score * advantages[reward]
    return update


def grpo(name: str, watch: Stopwatch) -> bool:
    task, model = _loaded(name, watch)
    with watch.job():
        fixed = model.at({**dict.fromkeys(task.parameters, 0), "gamma": 1})
        update = fixed.evaluate(f"grpo(group={_GROUP})")
    found = _floats(update)
    return all(_close(found[n], expected) for n, expected in _grpo_at_zero(task).items())


def rloo(name: str, watch: Stopwatch) -> bool:
    """The verdict is a published theorem's. The update at a point is checked as well."""
    task, model = _loaded(name, watch)
    with watch.job():
        found = symgrad.audit(model, f"rloo(group={_GROUP})")
    zeros = dict.fromkeys(task.parameters, 0)
    update = _floats(model.at({**zeros, "gamma": 1}).evaluate(f"rloo(group={_GROUP})"))
    agrees = all(_close(update[n], slope) for n, slope in task.solved(zeros, 1, 1)[1].items())
    return found.relation == "equal" and agrees


# The job, its title, the model, and its target in seconds.
ROWS = [
    ("at_a_point", "J_γ and ∇J_γ with every symbol fixed", "FrozenLake 8×8", 2),
    ("at_a_point", "J_γ and ∇J_γ with every symbol fixed", "Taxi", 5),
    ("at_trained_weights", "Bounds on ∇J_γ at trained weights", "FrozenLake 8×8", 2),
    ("audit", "`audit`", "3 states × 3 actions", 5),
    ("audit", "`audit`", "FrozenLake 8×8", 5),
    ("audit", "`audit`", "Taxi", 20),
    ("check", "`check`", "linear FrozenLake 4×4", 5),
    ("check", "`check`", "linear FrozenLake 8×8", 5),
    ("check", "`check`", "linear CliffWalking", 5),
    ("check", "`check`", "linear Taxi", 20),
    ("in_shares", "π and J, in closed form", "a ring with decimal features", 2),
    ("grpo", f"`grpo(group={_GROUP})` at a point", _TREE, 10),
    ("rloo", f"`audit` of `rloo(group={_GROUP})`", _TREE, 10),
]
_MEGABYTES = 2_000


def rows(results: Results) -> Iterator[targets.Row]:
    for job, title, model, seconds in ROWS:
        found = results.once(3 * seconds + 20, f"cliffs.{job}", model)
        loaded = replace(found, seconds=found.seconds + found.setup_seconds, setup_seconds=0)
        yield targets.within(results, f"{title} on {model}", loaded, seconds, _MEGABYTES)
