"""Rewrites of a drawn formula. Each is tried on any operation, so some keep its value and some do
not. The oracle says which.

A rewrite takes a grammar and a part of a formula. It gives another part, or None.
"""

import re

from symgrad.syntax.operations import OPERATIONS
from tests.support.soundness.grammar import Form
from tests.support.soundness.scenes import weighted

_TRIES = 20


def _spelled(spelling, like, *args):
    return Form("given", spelling, args, like.shape, like.level)


def commuted(_, part):
    """f(x, y) to f(y, x)"""
    return part.with_args(part.args[::-1]) if len(part.args) == 2 else None


def exchanged(grammar, part):
    """f(g(x)) to g(f(x)), and f(g(x, y)) to g(f(x), f(y)) or to g(f(x), y)"""
    inner = grammar.draw.choice(part.args) if part.args else part
    if not inner.args:
        return None
    chosen = grammar.draw.choice([inner.args, inner.args, [grammar.draw.choice(inner.args)]])
    args = tuple(part.replacing(inner, x) if x in chosen else x for x in inner.args)
    return inner._replace(args=args, shape=part.shape, level=part.level)


def by_definition(_, part):
    definition = part.op in OPERATIONS and OPERATIONS[part.op].definition
    if not definition:
        return None
    spelling = re.sub(r"\b[xy]\b", lambda name: f"{{{'xy'.index(name[0])}}}", definition)
    return _spelled(f"({spelling})", part, *part.args)


def split(grammar, part):
    """f(x) to f(x - y) + f(y)"""
    if not part.args:
        return None
    x = part.args[0]
    y = grammar.formula(x.shape, 0, x.level)
    first, second = (
        part.with_args([z, *part.args[1:]]) for z in (_spelled("({} - {})", x, x, y), y)
    )
    return _spelled("({} + {})", part, first, second)


def undone(grammar, part):
    """An operation, and then its inverse."""
    other = grammar.formula(part.shape, 0, part.level)
    spellings = [
        *("(({0} + {1}) - {1})", "({1} - ({1} - {0}))", "((3*{0})/3)", "(-(-{0}))"),
        *("log(exp({0}))", "(min({0}, {1}) + max({0}, {1}) - {1})"),
    ]
    return _spelled(grammar.draw.choice(spellings), part, part, other)


def mutated(grammar, part):
    """Another operation, on the same arguments."""
    takes = tuple(x.shape for x in part.args)
    uses = grammar.uses(part.level, lambda use: (use.takes, use.gives) == (takes, part.shape))
    if not uses:
        return None
    return grammar.applied(grammar.one_of(uses), 0, part.level, dict(enumerate(part.args)))


_REWRITES = {commuted: 3, exchanged: 4, by_definition: 3, split: 2, undone: 1, mutated: 1}


def rewritten(grammar, form):
    """The formula with one part rewritten, or as it is if no rewrite was well formed."""
    for _ in range(_TRIES):
        part = grammar.draw.choice(list(form.parts()))
        new = weighted(grammar.draw, _REWRITES)(grammar, part)
        whole = form.replacing(part, new) if new else form
        if str(whole) != str(form) and grammar.shape_of(whole) is form.shape:
            return whole
    return form


def nudged(grammar, form):
    """The formula with a hair of another added to one of its parts."""
    # Thinner ones would be lost to the oracle in a power.
    hair = f"1e-{grammar.draw.randint(3, 8)}"
    for _ in range(_TRIES):
        part = grammar.draw.choice(list(form.parts()))
        other = grammar.formula(part.shape, 0, part.level)
        whole = form.replacing(part, _spelled(f"({{}} + {hair}*{{}})", part, part, other))
        if grammar.shape_of(whole) is form.shape:
            return whole
    return _spelled(f"({{}}*(1 + {hair}))", form, form)
