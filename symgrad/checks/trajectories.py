"""Numerical solutions of θ' = F(θ). They illustrate, and never decide."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import mpmath

from symgrad.algebra.signs.enclosure import binary
from symgrad.engine.cases import evaluate
from symgrad.errors import InputError, listing
from symgrad.mdp.model import Model
from symgrad.syntax import node as nodes
from symgrad.syntax.node import Node
from symgrad.syntax.pretty import brief

_DIGITS = 12
# A table shows six digits. The degree is odd since mpmath sizes a step by the last coefficient,
# and the even ones vanish where the update is symmetric about the start.
_TOLERANCE, _DEGREE = 1e-8, 9


def _as_function(context: Any, model: Model, formula: Node) -> Callable[[Any], Any]:
    results = evaluate(model, formula).results
    if len(model.parameters) != 1 or len(results) != 1:
        raise InputError("a flow is integrated for one parameter, and with no branch in the update")
    (name,), (closed,) = model.parameters, results[0][1].values()
    if model.ranges[name].point is not None:
        raise InputError("a flow moves the parameter, so leave that free")
    if free := set(nodes.names_in("symbol", closed.node)) - {name}:
        raise InputError(f"a flow needs a value for {listing(sorted(free))}")

    def at(value: Any) -> Any:
        exact = nodes.number(Fraction(*mpmath.libmp.to_rational(context.mpf(value)._mpf_)))
        found = binary(closed.node, {name: exact}, context.prec)
        if found is None:
            raise InputError(f"{brief(formula)} has no value at {float(value):.6g}, on the flow")
        return context.ldexp(*found)

    return at


def along_flow(
    model: Model, update: Node, start: float, times: Sequence[float], shown: Sequence[Node]
) -> list[list[float]]:
    """For each time: the parameter, and then each formula in `shown`."""
    # A context of its own, since the caller's threads share mpmath's precision.
    context = mpmath.MPContext()
    context.dps = _DIGITS
    slope = _as_function(context, model, update)
    columns = [_as_function(context, model, formula) for formula in shown]
    if any(time < 0 for time in times):
        raise InputError("a flow starts at time 0, so no time can be negative")
    path = context.odefun(lambda _, value: slope(value), 0, start, _TOLERANCE, _DEGREE)
    return [
        [float(x) for x in (path(time), *(column(path(time)) for column in columns))]
        for time in times
    ]
