"""Numerical solutions of θ' = F(θ). They illustrate, and never decide."""

from collections.abc import Callable, Sequence
from typing import Any

import mpmath

from symgrad.engine.cases import evaluate
from symgrad.engine.readings.floats import numerically
from symgrad.errors import InputError, listing
from symgrad.mdp.model import Model
from symgrad.syntax import node as nodes
from symgrad.syntax.node import Node

_DIGITS = 12
# A table shows six digits. The degree is odd since mpmath sizes a step by the last coefficient,
# and the even ones vanish where the update is symmetric about the start.
_TOLERANCE, _DEGREE = 1e-8, 9


def _as_function(model: Model, formula: Node, context: Any) -> Callable[[Any], Any]:
    results = evaluate(model, formula).results
    if len(model.parameters) != 1 or len(results) != 1:
        raise InputError("a flow is integrated for one parameter, and with no branch in the update")
    (name,), (closed,) = model.parameters, results[0][1].values()
    if model.ranges[name].point is not None:
        raise InputError("a flow moves the parameter, so leave that free")
    if free := set(nodes.names_in("symbol", closed.node)) - {name}:
        raise InputError(f"a flow needs a value for {listing(sorted(free))}")
    return lambda value: numerically(
        closed.node, {name: value}, context, lambda exact: context.fdiv(*exact.as_integer_ratio())
    )


def along_flow(
    model: Model, update: Node, start: float, times: Sequence[float], shown: Sequence[Node]
) -> list[list[float]]:
    """For each time: the parameter, and then each formula in `shown`."""
    # The caller's threads share the precision of `mpmath.mp`.
    context = mpmath.mp.clone()
    context.dps = _DIGITS
    slope = _as_function(model, update, context)
    columns = [_as_function(model, formula, context) for formula in shown]
    if any(time < 0 for time in times):
        raise InputError("a flow starts at time 0, so no time can be negative")
    path = context.odefun(lambda _, value: slope(value), 0, start, _TOLERANCE, _DEGREE)
    return [
        [float(x) for x in (path(time), *(column(path(time)) for column in columns))]
        for time in times
    ]
