"""What a drawn claim is about: a model of one of several families, or every MDP."""

from fractions import Fraction
from typing import NamedTuple

from tests.support.generators import PARAMETERS, random_model, random_prompts
from tests.support.two_way import random_continuing

MOST_STATES = 9


class Scene(NamedTuple):
    # With the structure of a model file. None for every MDP.
    model: dict | None
    continuing: bool = False
    # Whether its episodes can be listed.
    bounded: bool = False

    @property
    def is_large(self):
        return self.model is not None and len(self.model["transitions"]) > 3


def small_model(draw, cycles=True):
    model = random_model(draw, cycles, most_states=draw.choice([1, 2, 2]))
    if draw.random() < 0.5:
        # Then `lam` is there only in a claim that uses it.
        del model["ranges"]["lam"]
    return model


def edge_model(draw):
    """Probabilities vanish at some values of the parameters, and episodes may then never end."""
    chances = ["{0}", "1 - {0}", "{0}/2", "1 - {0}/2", "1/(1 + {0}**2)", "t1*t2", "4*{0}*(1 - {0})"]
    states = ["s0", "s1"][: draw.randint(1, 2)]
    model = {"start": "s0", "terminal": ["end"], "parameters": PARAMETERS}
    model |= {key: {} for key in ("transitions", "rewards", "policy")}
    model["ranges"] = {name: draw.choice(["[0, 1]", "[0, 1]", "(0, 1]"]) for name in PARAMETERS}
    for state, name in zip(states, PARAMETERS, strict=False):
        chance = draw.choice(chances).format(name)
        onward = "end" if state == states[-1] else draw.choice(["s1", "s1", "end"])
        model["transitions"][state] = {"a": draw.choice(states), "b": onward}
        model["rewards"][state] = {"a": draw.choice([0, 0, 0, 1, -1]), "b": draw.randint(0, 2)}
        model["policy"][state] = {"a": chance, "b": f"1 - ({chance})"}
    return model


def _with_tables(draw, model):
    states = model["transitions"]
    shares = {state: Fraction(draw.randint(1, 3), 4) for state in states}
    functions = {
        "b": {state: draw.randint(-2, 2) for state in states},
        "u": {state: {action: draw.randint(-2, 2) for action in "ab"} for state in states},
        "mu": {state: {"a": str(p), "b": str(1 - p)} for state, p in shares.items()},
    }
    return model | {"functions": functions}


def _large_model(draw):
    """So tangled that closed forms are costly, and bounds take their place."""
    states = [f"s{k}" for k in range(draw.randint(5, MOST_STATES))]
    parameters = [f"t{k + 1}" for k in range(draw.randint(2, 4))]
    model = {"start": "s0", "terminal": ["end"], "parameters": parameters}
    model |= {key: {} for key in ("ranges", "transitions", "rewards", "logits")}
    for k, state in enumerate(states):
        following = states[(k + 1) % len(states)]
        other = draw.choice([each for each in states if each != following])
        model["transitions"][state] = {
            "a": {following: "1/2", other: "1/2"},
            "b": {draw.choice(states): "3/4", "end": "1/4"},
        }
        model["rewards"][state] = {action: draw.randint(-3, 3) for action in "ab"}
        model["logits"][state] = {"a": parameters[k % len(parameters)] + f" + {k}/8" * (k > 3)}
    return _with_tables(draw, model)


def _bounded(draw):
    model = draw.choice([random_prompts, lambda _: small_model(draw, cycles=False)])(draw)
    if draw.random() < 0.1:
        model["start"] = {"s0": "3/4", "end": "1/4"}
    return Scene(model, bounded=True)


# Each with its weight.
_ON_A_MODEL = {
    _bounded: 8,
    lambda draw: Scene(small_model(draw)): 4,
    lambda draw: Scene(random_continuing(draw, draw.random() < 0.6), continuing=True): 3,
    lambda draw: Scene(_with_tables(draw, edge_model(draw))): 2,
    lambda draw: Scene(_large_model(draw)): 1,
}


def weighted(draw, weights):
    """A key of the dictionary, by a chance in proportion to its value."""
    return draw.choices(list(weights), list(weights.values()))[0]


def on_a_model(draw):
    return weighted(draw, _ON_A_MODEL)(draw)


def any_scene(draw):
    if draw.random() < 0.8:
        return on_a_model(draw)
    continuing = draw.random() < 0.2
    return Scene(None, continuing, bounded=not continuing and draw.random() < 0.3)
