"""Draws losses from a grammar of tensor operations, grad modes, dtypes and views.

Every tensor has two axes, for episodes and steps, and either may have the length 1. So any two
can be combined. A tensor carries a gradient (g), or is data (d), or is a flag (f). In a row, x is
of the same sort as the result.
"""

import re
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module

from tests.support.generators import random_model, random_prompts
from tests.support.soundness.scenes import Scene, weighted

_PRELUDE = {
    "torch": """import torch
from torch import float32, float64


def under(mode, job):
    with mode():
        result = job()
    # A tensor that was made in inference mode cannot be saved for the backward pass.
    return result.clone()


def written(x, write):
    x = x.clone()
    write(x)
    return x
""",
    "jax": "import jax\nimport jax.numpy as jnp\nfrom jax.numpy import float32, float64\n",
}


def _both(*rows):
    return [(row, row) for row in rows]


def _methods(*rows):
    """JAX has a function for each of these methods of torch."""
    return [(f"<x>.{row}", f"jnp.{row.replace('(', '(<x>, ', 1)}") for row in rows]


# A row is (torch, JAX), with None where the framework has no such thing. No threshold is a value
# that the data can take, since floats and real numbers may disagree on a tie.
_LEAVES = {
    "g": [
        *_both("b.log_probs", "b.log_probs", "b.log_probs", "b.logits[..., 1]"),
        ("(b.log_probs - b.old_log_probs).exp()", "jnp.exp(b.log_probs - b.old_log_probs)"),
        ("b.logits.softmax(-1)[..., 0]", "jax.nn.softmax(b.logits)[..., 0]"),
        (
            "b.logits.log_softmax(-1).gather(2, b.actions[..., None])[..., 0]",
            "jnp.take_along_axis(jax.nn.log_softmax(b.logits), b.actions[..., None], 2)[..., 0]",
        ),
        ("torch.distributions.Categorical(logits=b.logits).log_prob(b.actions)", None),
    ],
    "d": [
        *_both("b.rewards", "b.rewards", "b.returns", "b.returns", "b.advantages", "b.values"),
        *_both("b.next_values", "b.mask", "b.dones", "b.terminated", "b.truncated"),
        *_both("(b.lengths[:, None]*b.mask)", "(b.actions*b.mask)", "(b.groups[:, None]*b.mask)"),
        ("(b.old_log_probs - b.ref_log_probs).exp()", "jnp.exp(b.old_log_probs - b.ref_log_probs)"),
        (
            "(b.gamma**torch.arange(b.mask.shape[1], dtype=float64)[None])",
            "(b.gamma**jnp.arange(b.mask.shape[1])[None])",
        ),
    ],
    "f": _both(
        "(b.rewards > <level>)", "(b.rewards < <level>)", "(b.actions == 1)", "(b.mask > 0)"
    ),
}
_ARITHMETIC = [
    *_both("(<x> + <d>)", "(<x> - <x>)", "(<x>*<d>)", "(<x>*<x>)", "(<x>/(1 + <d>**2))"),
    *_both("(-<x>)", "(b.gamma*<x>)", "(0.5*<x>)", "(<x>**2)", "abs(<x> - <level>)"),
    ("<x>.tanh()", "jnp.tanh(<x>)"),
    ("<x>.sigmoid()", "jax.nn.sigmoid(<x>)"),
    *_methods("clip(-1.37, 0.83)"),
    ("torch.maximum(<x>, <d> + <level>)", "jnp.maximum(<x>, <d> + <level>)"),
    ("torch.where(<f>, <x>, <d>)", "jnp.where(<f>, <x>, <d>)"),
    ("torch.add(<x>, <d>, alpha=2)", None),
    ("torch.lerp(<x>.double(), <d>.double(), 0.25)", None),
]
_REDUCTIONS = [
    *_methods("sum(<axes>, keepdims=True)", "mean(<axes>, keepdims=True)", "cumsum(<axis>)"),
    *_methods("amax(<axes>, keepdims=True)", "prod(1, keepdims=True)", "cumprod(1)"),
    ("<x>.var(<axes>, correction=0, keepdim=True)", "<x>.var(<axes>, keepdims=True)"),
    ("<x>.var(1, False, True)", None),
]
_VIEWS = [
    *_methods("roll(1, <axis>)"),
    ("<x>.flip(<axis>)", "jnp.flip(<x>, <axis>)"),
    *_both("<x>[:, :1]", "<x>[:, -1:]", "<x>[:1]", "<x>.T.T"),
    ("<x>.t().contiguous().t()", None),
    ("<x>.expand_as(b.mask)", "jnp.broadcast_to(<x>, b.mask.shape)"),
    ("<x>.expand_as(b.mask).reshape(-1).view_as(b.mask)", None),
    ("<x>.expand_as(b.mask).t().flatten().view(b.mask.shape[::-1]).t()", None),
    ("<x>.clone()", None),
]
_WRITES = [
    ("written(<x>, lambda y: y[:, :1].mul_(2))", "<x>.at[:, :1].add(2)"),
    ("written(<x>, lambda y: y.t()[-1].zero_())", "<x>.at[:, -1].set(0)"),
    ("written(<x>*b.mask, lambda y: y.masked_fill_(<f>, 0.5))", None),
    ("written(<x>*b.mask, lambda y: y.add_(<d>))", None),
]
_CASTS = [
    ("<x>.to(<dtype>)", "<x>.astype(<dtype>)"),
    ("<x>.type_as(b.mask)", None),
]
_CUTS = [
    ("<g>.detach()", "jax.lax.stop_gradient(<g>)"),
    ("under(torch.no_grad, lambda: <g>)", None),
    ("torch.tensor(<f>.tolist(), dtype=float64)", None),
    ("(<d> if <f>.any() else <d>)", None),
]
_MODES = [(f"under(torch.{x}, lambda: <x>)", None) for x in ("no_grad", "inference_mode")]
_FROM_FLAGS = [
    ("<f>.to(<dtype>)", "<f>.astype(<dtype>)"),
    ("<f>.double()", None),
    ("(<f>.long()*b.mask)", "(<f>.astype(int)*b.mask)"),
]
_LOGIC = [
    *_both("(<d> > <level>)", "(<d> < <level>)", "(~<x>)", "(<x> & <x>)"),
    *_methods("any(<axes>, keepdims=True)", "all(<axes>, keepdims=True)"),
]
# One of a sort's families is drawn, and then one of its rows.
_FAMILIES = {
    "g": [_ARITHMETIC, _REDUCTIONS, _VIEWS, _WRITES, _CASTS],
    "d": [_ARITHMETIC, _REDUCTIONS, _VIEWS, _WRITES, _CASTS, _CUTS, _MODES, _FROM_FLAGS],
    "f": [_LOGIC, _LOGIC, _VIEWS, _MODES],
}
_WHOLE = ["-(<g>*<d>*b.mask).sum()", "-(<g>*<d>*b.mask).sum(1).mean()", "(<g>*<d>).mean()"]
_WORDS = {
    "axis": ["1", "1", "0"],
    "axes": ["1", "0", "(0, 1)"],
    "level": ["0.371", "-0.629", "1.371"],
    "dtype": ["float64", "float64", "float32"],
}
# What may give another value when the episodes of a batch are put in another order.
_BY_ORDER = re.compile(r"\[:1\]|b\.groups|(cumsum|flip|roll)\(.*\b0\)")
_EPISODES = {1: 2, 2: 4, 3: 2, 4: 1, 6: 1, 8: 1, 12: 1}


@dataclass(frozen=True, eq=False)
class Loss:
    framework: str
    body: str
    # The keywords of `from_code`.
    options: dict = field(default_factory=dict)

    @property
    def source(self):
        return f"{_PRELUDE[self.framework]}\n\ndef loss(b):\n    return {self.body}\n"

    @cached_property
    def function(self):
        import_module(self.framework)
        names = {}
        exec(self.source, names)
        return names["loss"]

    @property
    def may_depend_on_order(self):
        return bool(_BY_ORDER.search(self.body))

    @property
    def rounding(self):
        """About how far the framework's gradient may be from that in real numbers."""
        return 1e-6 if "float32" in self.body else 1e-13


def _filled(draw, framework, row, sort, size):
    """The row with a drawn tensor in each of its places. They share `size` operations."""
    sizes = [0] * len(re.findall("<[xgdf]>", row))
    for _ in range(size if sizes else 0):
        sizes[draw.randrange(len(sizes))] += 1

    def part(found):
        if found[1] in _WORDS:
            return draw.choice(_WORDS[found[1]])
        return _tensor(draw, framework, found[1].replace("x", sort), sizes.pop())

    return re.sub(r"<(\w+)>", part, row)


def _tensor(draw, framework, sort, size):
    column = list(_PRELUDE).index(framework)
    families = _FAMILIES[sort] if size > 0 else [_LEAVES[sort]]
    spelled = [[row[column] for row in family if row[column]] for family in families]
    row = draw.choice(draw.choice([rows for rows in spelled if rows]))
    return _filled(draw, framework, row, sort, size - 1)


def _model(draw, cycles):
    """Each state has two actions and their logits, so that a batch has no −∞."""
    if not cycles and draw.random() < 0.8:
        # Episodes of two lengths give padding, and make the discount and the axis of steps matter.
        model = random_prompts(draw)
        model["transitions"]["s0"]["a"] = "s1"
        return model | {"start": draw.choice(["s0", "s0", model["start"]])}
    while True:
        model = random_model(draw, cycles, most_states=2)
        if not model["policy"] and all(len(row) == 2 for row in model["transitions"].values()):
            return model


def random_loss(draw, framework):
    """A loss, and the scene of a model to run it on."""
    cycles, options = draw.random() < 0.15, {"episodes": weighted(draw, _EPISODES)}
    for option, value, chance in (
        ("prompts", 2, 0.1),
        ("behaviour", "mu", 0.2),
        ("critic", "b", 0.3),
    ):
        if draw.random() < chance:
            options[option] = value
    if cycles or draw.random() < 0.1:
        options["steps"] = draw.randint(1, 2)
    whole = draw.choice(_WHOLE)
    graded = _filled(draw, framework, "<g>", "g", draw.randint(0, 2))
    body = _filled(draw, framework, whole.replace("<g>", graded), "d", draw.randint(1, 5))
    return Loss(framework, body, options), Scene(_model(draw, cycles), bounded=not cycles)
