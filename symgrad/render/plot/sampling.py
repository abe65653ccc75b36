"""A model's formulas as arrays of floats, for plots."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

import numpy
from numpy.typing import NDArray

from symgrad.algebra.grids import values_on
from symgrad.algebra.signs import line
from symgrad.algebra.signs.enclosure import decimal
from symgrad.engine.cases import Cases, Components
from symgrad.errors import InputError, at_option
from symgrad.mdp.model import Model
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import Interval

Array = NDArray[numpy.float64]

_REACH = 4.0
_MOST_TERMS = 5_000
_HALF = nodes.number(Fraction(1, 2))


def with_discount(model: Model) -> Model:
    """A free discount is fixed at 1/2, or else within its range."""
    name = model.discount_symbol
    if name is None or name in model.parameters or model.ranges[name].point is not None:
        return model
    span = model.ranges[name]
    value = _HALF if line.contains(span, _HALF) else line.inner_point(span)
    return model.restricted({name: Interval.only(value)})


def window(span: Interval) -> tuple[float, float]:
    """The part of a range to draw. It stops short of an open end, where a pole may be."""
    low, high = (None if end is None else decimal(end) for end in (span.low, span.high))
    left = low if low is not None else -_REACH if high is None else min(-_REACH, high - _REACH)
    right = high if high is not None else max(_REACH, left + _REACH)
    if not 1e-9 * max(abs(left), abs(right)) < right - left < numpy.inf:
        raise InputError(f"the range {span.pretty()} is too narrow or too wide to plot")
    margin = (right - left) / 20
    return (
        left + margin * (low is not None and not span.low_closed),
        right - margin * (high is not None and not span.high_closed),
    )


def require_numbers(formulas: Sequence[Cases[Components]], axes: Sequence[str]) -> None:
    """Nothing may be left free in them but the axes."""
    free: dict[str, None] = {}
    for case, components in (result for cases in formulas for result in cases.results):
        if any(closed.terms > _MOST_TERMS for closed in components.values()):
            raise InputError(f"a closed form has over {_MOST_TERMS:,} terms, too many to plot")
        used = nodes.names_in("symbol", *(closed.node for closed in components.values()))
        free |= dict.fromkeys(name for name in (*case, *used) if name not in axes)
    if free:
        fixing = at_option(list(free)[:12])
        raise InputError(f"a plot needs a number for each other symbol; add {fixing}")


def sampled(cases: Cases[Components], index: str | None, point: Mapping[str, Array]) -> Array:
    """One component at these points, each by the case that it lies in. NaN where it has none."""
    found = numpy.full(numpy.broadcast(*point.values()).shape, numpy.nan)
    with numpy.errstate(all="ignore"):
        for case, components in cases.results:
            holds = numpy.full(found.shape, True)
            for name, span in case.items():
                if span.low is not None:
                    low = decimal(span.low)
                    holds &= point[name] >= low if span.low_closed else point[name] > low
                if span.high is not None:
                    high = decimal(span.high)
                    holds &= point[name] <= high if span.high_closed else point[name] < high
            value = values_on(components[index].node, point)
            found = numpy.where(holds & numpy.isfinite(value), value, found)
    return found


def flow(grid: Array, speed: Array, start: int) -> tuple[Array, NDArray[numpy.intp]]:
    """The times at which θ' = speed passes the grid's points, and the numbers of those points.

    On a line the time is the integral of 1/speed, which is accurate however stiff the flow is.
    """
    direction = 1 if speed[start] > 0 else -1
    places = numpy.arange(start, len(grid) if direction > 0 else -1, direction)
    places = places[numpy.logical_and.accumulate(direction * speed[places] > 0)]
    if len(places) < 2:
        return numpy.array([0.0, 1.0]), numpy.array([start, start])
    slowness = 1 / speed[places]
    spent = numpy.diff(grid[places]) * (slowness[1:] + slowness[:-1]) / 2
    return numpy.concatenate([[0.0], numpy.cumsum(spent)]), places
