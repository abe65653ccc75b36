"""The bias and the variance of several updates at one point, for a table of figures."""

from collections.abc import Sequence
from functools import partial

from symgrad.algebra.signs import line
from symgrad.engine.cases import Cases, Components, evaluate
from symgrad.errors import InputError, Undecided
from symgrad.mdp.model import Model
from symgrad.results.findings import Audit
from symgrad.results.steps import SpotValues
from symgrad.runtime.stages import stage
from symgrad.runtime.work import OPTIONAL_WORK, attempt
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import Interval, Point
from symgrad.syntax.node import Node

_WORK_FOR_A_VALUE, _WORK_AT_ONCE = 4 * OPTIONAL_WORK, 10_000_000
_LARGEST_VALUE = 50_000


def if_small(model: Model, formula: Node) -> Cases[Components] | None:
    """Return a formula's closed forms, as a stage of an audit, unless they take long."""

    def small() -> Cases[Components] | None:
        cases = attempt(_WORK_FOR_A_VALUE, partial(evaluate, model, formula), _WORK_AT_ONCE)
        if cases is None:
            return None
        size = sum(value.size for _, parts in cases.results for value in parts.values())
        return cases if size <= _LARGEST_VALUE else None

    try:
        return stage(("value", formula, *model.ranges.items()), small)
    except Undecided:
        return None


def simple_point(model: Model) -> Point:
    """Return the simplest value of each symbol that lies inside its range."""
    return {name: span.point or line.inner_point(span) for name, span in model.ranges.items()}


def variance_formula(update: Node) -> Node | None:
    """Return the variance of one estimate: from one episode, or the mean over one batch."""
    plain = nodes.without_remarks(update)
    if plain.op != "E":
        return None
    if not plain.sampling.is_batch:
        return Node("Var", plain.args, plain.sampling)
    # Var(batch_mean(x)) would read 0 for the whole batch if its first episode starts ended.
    # The episodes are exchangeable, so the mean's square has the mean of x·batch_mean(x).
    (term,) = plain.args
    square = plain.with_args([nodes.mul(term, nodes.call("batch_mean", term))])
    return nodes.sub(square, nodes.mul(plain, plain))


def spot_values(model: Model, point: Point, audits: Sequence[Audit]) -> tuple[SpotValues, ...]:
    """Return each update's exact figures there. They need no closed form on the whole range."""
    there = model.restricted({name: Interval.only(value) for name, value in point.items()})
    return tuple(
        SpotValues(
            _value(there, nodes.sub(audit.update, nodes.call("grad", audit.objective))),
            _value(there, variance_formula(audit.update)),
        )
        for audit in audits
    )


def _value(there: Model, formula: Node | None) -> Components | None:
    if formula is None:
        return None
    try:
        cases = if_small(there, formula)
    except InputError:
        return None
    return None if cases is None else cases.results[0][1]
