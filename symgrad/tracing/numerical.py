"""The update in float64 at one point, for a loss that tracing cannot follow. It proves nothing."""

import math

import numpy as np

from symgrad.errors import InputError, how_to_fix, option
from symgrad.mdp.model import Model
from symgrad.runtime import work
from symgrad.syntax.code import Code
from symgrad.tracing import floats
from symgrad.tracing.averaging import Tracer
from symgrad.tracing.batches import Batches
from symgrad.tracing.episodes import Episodes
from symgrad.tracing.failures import NotFinite


def numerical_update(code: Code, model: Model) -> dict[str, float]:
    """Return minus the mean gradient by parameter, from one run on every ordered batch."""
    if free := [name for name, span in model.ranges.items() if span.point is None]:
        raise InputError(f"{option('numerical')} needs a point: {how_to_fix(free[:6])}")
    episodes = Episodes(model, code)
    batches = Batches(episodes)
    batches.require_few_orders()
    tracer, point = Tracer(code), floats.AtPoint(episodes, floats.ordinary_point(model.ranges))
    totals = {state: np.zeros(episodes.actions) for state in model.states}
    work.progress("running the loss on every batch")
    for draw in batches:
        chance = math.prod(point.value(p) ** times for p, times in draw.chances.items())
        for batch in draw.orders():
            arrays = point.arrays(batch)
            gradient = tracer.runner.gradient(arrays)
            if batch == draw.first:
                tracer.require_repeatable(arrays, gradient)
            logit_grads = floats.logit_grads(arrays, gradient)
            if not np.isfinite(logit_grads).all():
                listed = ", ".join(map(episodes.describe, batch))
                raise NotFinite(
                    f"the gradient of the loss is NaN or infinite on the batch of the episodes "
                    f"{listed}, so it has no mean"
                )
            for episode, rows in zip(batch, logit_grads, strict=True):
                for step, row in zip(episodes.listed[episode].steps, rows, strict=False):
                    totals[step.state] += chance * row
    return {
        name: math.fsum(
            totals[state][action] * point.value(slope)
            for (state, action), slope in episodes.logit_slopes(name).items()
        )
        for name in model.parameters
    }
