"""Turns a formula into a claim that is true or false by a hair, with the oracle's values."""

import itertools
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

from symgrad.syntax.operations import RELATIONS
from tests.support import oracle
from tests.support.soundness import judging
from tests.support.soundness.claims import Span

_BOUNDS = ["<", "<=", ">", ">="]


def tiny(draw, claim=None):
    """The oracle knows a loss only as floats, so its hairs are thicker."""
    return f"1e-{draw.randint(2, 7) if claim and claim.loss else draw.randint(9, 25)}"


def _written(number):
    """The number as a simple fraction if it is one, and otherwise to 35 places."""
    simple = Fraction(number).limit_denominator(10_000)
    if oracle.close(number, oracle.number(simple)):
        return f"({simple})"
    return f"({number.quantize(Decimal('1e-35'), context=oracle.CONTEXT):f})"


def _hair(draw, claim, levels):
    """It may be no hair at all if each level is exact."""
    is_exact = not any("." in level for level in levels)
    return draw.choice([f" + {tiny(draw, claim)}", f" - {tiny(draw, claim)}", *[""] * is_exact])


def _literal(entries, count):
    """The scalar, vector or matrix with these entries, row after row."""
    while len(entries) > 1:
        rows = (entries[k : k + count] for k in range(0, len(entries), count))
        entries = [f"vector({', '.join(row)})" for row in rows]
    return entries[0]


def _at(claim, point):
    return claim.within({name: Span.only(x) for name, x in point.items()})


def near_its_value(draw, claim):
    """The left side at a point against its own value there, or that moved by a hair."""
    point = {name: span.sample(draw) for name, span in claim.ranges.items()}
    levels = list(map(_written, judging.values(claim, claim.meaning or claim.left, point)))
    hairs = [_hair(draw, claim, levels)] * len(levels)
    # One entry may go its own way, which is then the only one to fail.
    hairs[draw.randrange(len(hairs))] = draw.choice([hairs[0], _hair(draw, claim, levels)])
    entries = [level + hair for level, hair in zip(levels, hairs, strict=True)]
    right = _literal(entries, len(claim.model["parameters"]))
    return _at(replace(claim, relation=draw.choice(list(RELATIONS)), right=right), point)


def within_a_hair(draw, claim):
    """Its distance from its own value against a hair. A wrong value changes this verdict on
    whichever side it lies."""
    point = {name: span.sample(draw) for name, span in claim.ranges.items()}
    left = f"abs({claim.left} - {_written(judging.value(claim, claim.left, point))})"
    claim = replace(claim, left=left, relation=draw.choice(_BOUNDS), right=tiny(draw, claim))
    return _at(claim, point)


def touching(draw, claim, free):
    """A square in one free symbol that touches 0 at a known point, lifted or lowered a hair."""
    point = {name: span.sample(draw) for name, span in claim.ranges.items()}
    level = _written(judging.value(claim, claim.left, point))
    left = f"({claim.left} - {level})**2{_hair(draw, claim, [level])}"
    claim = replace(
        claim, left=left, relation=draw.choice([">", ">="]), right="0", suspects=(point,)
    )
    return _at(claim, {name: x for name, x in point.items() if name != free}).narrowed(
        draw, 0.5, [free]
    )


def grid(draw, claim):
    options = {
        name: dict.fromkeys([*span.edges(), span.inner(draw)])
        for name, span in claim.ranges.items()
    }
    return [dict(zip(options, row, strict=True)) for row in itertools.product(*options.values())]


def against_its_extreme(draw, claim):
    """The left side against its largest or least value on a grid that has the ranges' ends."""
    found = []
    for point in grid(draw, claim):
        try:
            found += [(number, point) for number in judging.values(claim, claim.left, point)]
        except oracle.NoValue:
            continue
    if not found:
        raise oracle.Unknown("no value on the grid")
    relation = draw.choice(_BOUNDS)
    extreme = (max if "<" in relation else min)(number for number, _ in found)
    level = _written(extreme)
    if "." in level:
        level += f" {draw.choice('+-')} {tiny(draw, claim)}"
    reaching = [point for number, point in found if oracle.close(number, extreme)]
    return replace(claim, relation=relation, right=level, suspects=tuple(reaching[-4:]))
