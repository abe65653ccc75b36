"""A step that holds exactly on part of one symbol's range, as one claim for each stretch."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from symgrad.algebra.signs import witness
from symgrad.mdp.model import Model
from symgrad.results.findings import LinearFlow, Region
from symgrad.syntax.interval import Interval
from symgrad.syntax.shapes import Shape, Shapes
from symgrad.syntax.text import text

_INDICES = {Shape.SCALAR: 0, Shape.VECTOR: 1, Shape.MATRIX: 2}


class Stretch(NamedTuple):
    model: Model
    claim: str
    verdict: str
    # Each is to be tried in turn.
    evidence: list[dict[str, Any]]


def stretches(result: Region | LinearFlow) -> Iterator[Stretch]:
    """The claims that say where the step's own claim holds, and that it fails elsewhere."""
    model = result.scope.model
    assert model is not None
    region = result if isinstance(result, Region) else result.stable

    def on(span: Interval) -> Model:
        assert isinstance(region, Region)
        return model.restricted({region.symbol: span})

    holding = list(map(on, region.intervals)) if isinstance(region, Region) else [model]
    failing = list(map(on, region.failing)) if isinstance(region, Region) else []
    if isinstance(result, LinearFlow):
        update = text(result.update)
        yield from (Stretch(part, f"converges({update})", "proved", [{}]) for part in holding)
        yield from (Stretch(part, f"never_converges({update})", "proved", [{}]) for part in failing)
        return
    claim = text(result.statement.claim)
    yield from (Stretch(part, claim, "proved", [{}]) for part in holding)
    yield from (Stretch(part, claim, "refuted", _witnesses(part, result)) for part in failing)


def _witnesses(model: Model, region: Region) -> list[dict[str, Any]]:
    """Witnesses that leave the region's symbol free, so that each covers all of its stretch."""
    claim = region.statement.claim
    choices: list[tuple[str, ...]]
    if claim.op == "is_gradient":
        choices = list(itertools.combinations(model.parameters, 2))
    else:
        count = max(_INDICES[Shapes(model.parameters).of(side)] for side in claim.args)
        choices = list(itertools.product(model.parameters, repeat=count))
    simplest = witness.complete({}, model.ranges)
    at = {name: text(value) for name, value in simplest.items() if name != region.symbol}
    return [{"at": at} | ({"parameters": list(chosen)} if chosen else {}) for chosen in choices]
