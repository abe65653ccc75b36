"""`discounts`: for each γ, the optimal policy, where the update ends, and J there."""

from dataclasses import replace

from symgrad.algebra.field.closed_form import ClosedForm
from symgrad.algebra.field.elements import Element
from symgrad.algebra.field.polynomials import to_number
from symgrad.algebra.signs import enclosure, line
from symgrad.algebra.signs.curves import Curves
from symgrad.checks.unknowns.confirming import confirm_claims, membership_claims
from symgrad.checks.unknowns.decompositions import Decomposition
from symgrad.checks.unknowns.endings import Endings
from symgrad.checks.unknowns.flows import branched
from symgrad.checks.unknowns.optimal_policies import optimal_policies
from symgrad.engine.cases import by_cases, relating_if_needed
from symgrad.engine.interpreters.closed import ClosedFormInterpreter
from symgrad.engine.scope import symbol_of, with_symbols
from symgrad.errors import InputError, OutOfBudget, Undecided, option, quoted, unknown
from symgrad.mdp.dynamics import MayDiverge
from symgrad.mdp.model import Model
from symgrad.results.answers import Discounts
from symgrad.results.statements import Scope
from symgrad.runtime.memory import make_room_for_scipy
from symgrad.runtime.work import attempt, progress, share
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import Interval, Point
from symgrad.syntax.node import Node
from symgrad.syntax.pretty import pretty

_J = Node("J")
# For exact answers. The rest is kept for the numerical sweep and for the optimal policies.
_FRACTION_OF_WORK = 0.7
_ONE_LEFT_OUT = "γ = 1 is left out, since some policy has episodes that may not end"


def discounts(model: Model, update: Node, start: Point) -> Discounts:
    """`start` has values for some parameters. The others start at 0, or inside their ranges."""
    symbol = model.discount_symbol
    if symbol is None:
        raise InputError("the model fixes its discount; to vary it, remove `discount` from it")
    if symbol in model.parameters or model.fixed_parameters:
        raise InputError(
            "the update moves the parameters, so leave those free, and the discount out of them; "
            f"to choose where they start, use {option('start')}"
        )
    model = with_symbols(model, [update])
    found = Discounts(update, Scope.on(model), symbol, _start(model, start))
    found = _with_endings(found, model)
    try:
        optimal = optimal_policies(model)
    except OutOfBudget:
        raise
    except Undecided as error:
        return replace(found, about_optimal=str(error), is_open=True)
    covered = line.joined([policy.where for policy in optimal])
    is_whole = bool(covered) and line.same_interval(covered[0], model.ranges[symbol])
    return replace(found, optimal=tuple(optimal), about_optimal="" if is_whole else _ONE_LEFT_OUT)


def _start(model: Model, given: Point) -> Point:
    start = {}
    for name in model.parameters:
        span = model.ranges[name]
        start[name] = nodes.ZERO if line.contains(span, nodes.ZERO) else line.inner_point(span)
    chosen: Point = {}
    for written, value in given.items():
        name = symbol_of(model, written)
        if name not in start:
            raise InputError(unknown("parameter", name, model.parameters))
        if not line.contains(model.ranges[name], value):
            raise InputError(
                f"the start {pretty(value)} is outside {model.ranges[name].describe(name)}"
            )
        if chosen.setdefault(name, value) is not value:
            raise InputError(f"{option('start')} gives {quoted(name)} two values")
    return start | chosen


def _closed_forms(model: Model, update: Node) -> tuple[Model, list[Element], Element]:
    """The update and J in one field, with the model on whose ranges both are defined."""

    def read(interpreter: ClosedFormInterpreter) -> tuple[list[Element], Element]:
        interpreter.lowering.shapes.require_update(update)
        return [interpreter.read(update, name) for name in model.parameters], interpreter.read(_J)

    cases = by_cases(model, [update, _J], read)
    if len(cases.results) > 1:
        raise branched()
    return cases.model, *cases.results[0][1]


def _with_endings(found: Discounts, model: Model) -> Discounts:
    if not model.parameters:
        return replace(found, about_endings="the model has no parameter for an update to move")
    try:
        by_cases(model, [_J], lambda interpreter: interpreter.read(_J))
    except MayDiverge:
        return replace(found, about_endings="J is undefined, since episodes may not end")
    why = "exact outcomes are found only for one parameter"
    try:
        if len(model.parameters) == 1:
            why = "the exact outcomes would take too long"
            exact = attempt(
                share(_FRACTION_OF_WORK),
                lambda: relating_if_needed(model, [found.update, _J], lambda m: _exact(found, m)),
            )
            if exact is not None:
                return exact
    except OutOfBudget:
        raise
    except Undecided as error:
        why = str(error)
    if not make_room_for_scipy():
        return replace(
            found, about_endings=f"{why}, and SciPy does not fit the budget", is_open=True
        )
    # SciPy takes longer to import than most exact answers take to find.
    from symgrad.checks.unknowns import sweeping

    try:
        model, update, objective = _closed_forms(model, found.update)
        trees = [value.node() for value in update]
        rows = tuple(sweeping.sweep(model, trees, objective.node(), found.start))
    except OutOfBudget:
        raise
    except Undecided as error:
        return replace(found, about_endings=str(error), is_open=True)
    return replace(found, sweep=rows, sweep_time=sweeping.TIME, about_endings=why)


def _exact(found: Discounts, given: Model) -> Discounts:
    model, (value,), objective = _closed_forms(given, found.update)
    (name,) = model.parameters
    progress("finding where the update ends")
    curves = Curves(value, name, found.symbol, objective)
    start = curves.x.at(found.start[name])
    # Flows on a line keep their order, so a start between two others that end alike ends so too.
    around = None if start.op == "number" else enclosure.bounds(start, 24)
    starts = [start] if around is None else [to_number(end) for end in around]
    if not all(line.contains(curves.x_range, each) for each in starts):
        raise Undecided("the start is too near an end of its range")
    first = nodes.substitute(curves.x.node, {nodes.symbol(name): found.start[name]})
    confirm_claims(model, membership_claims(first, Interval(starts[0], starts[-1], True, True)))
    decomposition = Decomposition(model, found.update, curves)
    flow, *others = (Endings(model, decomposition, objective, x, found.start[name]) for x in starts)
    endings = flow.listed()
    if any(other.listed() != endings for other in others):
        raise Undecided("the start is not rational in the closed form, and the outcome turns on it")
    found = replace(
        found,
        endings=tuple(endings),
        coordinate=(curves.x.node, curves.x_range),
        objective=ClosedForm.of(objective),
    )
    if model.ranges[found.symbol] != given.ranges[found.symbol]:
        found = replace(found, about_endings="γ = 1 is left out, since episodes may not end")
    progress("finding the best discount")
    try:
        best = attempt(share(_FRACTION_OF_WORK / 2), lambda: flow.best(endings))
        why = "it would take too long to find"
    except OutOfBudget:
        raise
    except Undecided as error:
        best, why = None, str(error)
    return replace(found, best=best) if best else replace(found, about_best=why, is_open=True)
