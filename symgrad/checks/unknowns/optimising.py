"""`optimise`: the largest or smallest value of a formula, for all values of the other symbols."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from symgrad.algebra import systems
from symgrad.algebra.failures import NeedsCases, Undefined
from symgrad.algebra.field.elements import Element
from symgrad.algebra.scalars import Scalars
from symgrad.algebra.signs import line, witness
from symgrad.algebra.signs.zeros import breakpoints
from symgrad.checks.unknowns.confirming import (
    RELATION_OF_SIGN,
    confirm,
    holds,
    in_algebra,
    membership_claims,
    ruling_on,
)
from symgrad.checks.unknowns.limits import limit_at_end
from symgrad.checks.unknowns.naming import Unknowns, put_in, symbols_asked
from symgrad.engine.cases import Cases, by_cases, relating_if_needed
from symgrad.engine.interpreters.closed import ClosedFormInterpreter
from symgrad.engine.scope import with_symbols
from symgrad.errors import InputError, Undecided, how_to_fix
from symgrad.mdp.model import Model
from symgrad.results.answers import Optimum
from symgrad.results.evidence import Theorem
from symgrad.results.statements import Scope
from symgrad.runtime.work import progress
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import REALS, Interval, Point, pinned
from symgrad.syntax.node import Node


class _Peak(NamedTuple):
    """The best end of a stretch on which the objective is monotone."""

    # None if the objective has no bound there.
    value: Node | None
    # None if the end is not in the range.
    at: Node | None


def optimise(model: Model, objective: Node, asked: Unknowns, sense: int) -> Optimum:
    """`sense` is 1 for the largest value, and −1 for the smallest."""
    model = with_symbols(model, [objective])
    over = symbols_asked(model, asked, objective, "objective")

    def closed_form(interpreter: ClosedFormInterpreter) -> Element:
        interpreter.lowering.shapes.require_objective(objective)
        return interpreter.substituted(objective)

    def on(chosen: Model) -> Optimum:
        progress("deriving the objective")
        cases = by_cases(chosen, [objective], closed_form)
        for ranges, value in cases.results:
            confirm(cases.model.restricted(ranges), objective, "==", value.node())
        question = Optimum(objective, Scope.of(cases), over, sense)
        why = "over several symbols, the objective must be quadratic in them"
        if len(over) == 1:
            try:
                return _on_a_line(question, cases)
            except (Undecided, Undefined) as error:
                why = str(error)
        (_, value), *others = cases.results
        found = None
        if not others:
            found = _stationary(question, cases.model, value)
            found = found or _along_a_ray(question, cases.model, value)
        if found is not None:
            return found
        if free := [name for name in model.ranges if name in value.symbols() - set(over)]:
            why = f"no answer was proved for all values of the others; {how_to_fix(free[:4])}"
        elif len(over) > 1:
            why = f"no candidate was proved to be the best; {why}"
        raise Undecided(why)

    try:
        return relating_if_needed(model, [objective], on)
    except Undecided as error:
        return Optimum(objective, Scope.on(model), over, sense, why_open=str(error))


def _at_least_as_good(sense: int) -> str:
    return ">=" if sense > 0 else "<="


def _on_a_line(question: Optimum, cases: Cases[Element]) -> Optimum:
    """Optimise in one symbol, by comparing the ends of intervals of proved monotonicity."""
    (name,), sense, model = question.over, question.sense, cases.model
    if any(split != name for ranges, _ in cases.results for split in ranges):
        raise Undecided("a branch depends on another symbol")
    peaks = [
        peak
        for ranges, value in cases.results
        for peak in _peaks(model.restricted(ranges), value, name, sense)
    ]
    question = replace(question, theorems=(Theorem.MEAN_VALUE,))
    values = [peak.value for peak in peaks if peak.value is not None]
    if len(values) < len(peaks):
        return replace(question, verdict="unbounded")
    reached = [peak.value for peak in peaks if peak.value is not None and peak.at is not None]
    for value, at in sorted(peaks, key=lambda peak: peak.at is None):
        assert value is not None
        rivals = [other for other in values if other is not value]
        if not all(holds(model, value, _at_least_as_good(sense), other) for other in rivals):
            continue
        if at is not None:
            confirm(model.restricted(pinned({name: at})), question.objective, "==", value)
            return replace(question, verdict="attained", value=value, at={name: at})
        if all(holds(model, value, RELATION_OF_SIGN[sense], other) for other in reached):
            return replace(question, verdict="approached", value=value)
    raise Undecided("the values at the peaks could not be put in order")


def _peaks(model: Model, value: Element, name: str, sense: int) -> Iterator[_Peak]:
    """The peak of each stretch. One that is a limit is strictly better than all of its stretch."""
    span = model.ranges[name]

    def reached(at: Node) -> _Peak:
        found = witness.value_at(value, {name: at}).node()
        confirm(in_algebra(model, pinned({name: at})), value.node(), "==", found)
        return _Peak(found, at)

    # A square root may have no slope at an end, but it is continuous there.
    inner = replace(span, low_closed=False, high_closed=False)
    if span.point is not None or name not in value.symbols():
        yield reached(line.inner_point(span))
        return
    slope = Scalars({**model.ranges, name: inner}, as_written=model.as_written).adopt(value)
    slope = slope.diff(name)
    derivative = nodes.partial(value.node(), name)
    confirm(in_algebra(model, {name: inner}, name), derivative, "==", slope.node())
    for piece in line.cut(inner, breakpoints(slope).get(name, [])):
        if piece.point is not None:
            continue
        part = model.restricted({name: piece})
        if holds(part, slope.node(), "==", nodes.ZERO):
            yield reached(line.inner_point(piece))
            continue
        for upper, end in ((True, piece.high), (False, piece.low)):
            sign = sense if upper else -sense
            if end is not None and line.contains(span, end):
                if holds(part, slope.node(), _at_least_as_good(sign), nodes.ZERO):
                    yield reached(end)
                    break
            elif holds(part, slope.node(), RELATION_OF_SIGN[sign], nodes.ZERO):
                yield _Peak(_limit(model, value, name, upper), None)
                break
        else:
            raise Undecided(f"the slope's sign is not known for {piece.describe(name)}")


def _limit(model: Model, value: Element, name: str, upper: bool) -> Node | None:
    """The limit at an end of the range, or None if it is infinite."""
    span = model.ranges[name]
    end = span.high if upper else span.low
    if end is not None:
        # A closed form is continuous wherever it is defined.
        with suppress(InputError, Undecided, NeedsCases):
            there = in_algebra(model, {name: Interval.only(end)})
            at_the_end = Scalars(there.ranges).evaluate(value.node()).node()
            confirm(there, value.node(), "==", at_the_end)
            return at_the_end
    found = limit_at_end(model, value, name, upper)
    return found if isinstance(found, Node) else None


def _stationary(question: Optimum, model: Model, value: Element) -> Optimum | None:
    """A point where each slope is 0 or a range ends, if the checker proves that none is better."""
    numbers = Scalars(model.ranges, as_written=model.as_written)
    equations = []
    for name in question.over:
        try:
            equation = numbers.adopt(value).diff(name)
        except Undefined:
            return None
        for end in model.ranges[name].closed_ends:
            equation *= numbers.evaluate(nodes.sub(nodes.symbol(name), end))
        equations.append(equation)
    for candidate in systems.solve(numbers, equations, question.over).candidates:
        free = {n: line.inner_point(model.ranges[n]) for n in question.over if n not in candidate}
        chosen = {n: free.get(n) or put_in(candidate[n], free) for n in question.over}
        try:
            at = {name: numbers.evaluate(each).node() for name, each in chosen.items()}
            best = numbers.evaluate(put_in(value.node(), at)).node()
        except (InputError, Undecided, NeedsCases):
            continue
        claims = [
            *(claim for name in at for claim in membership_claims(at[name], model.ranges[name])),
            nodes.call("==", put_in(value.node(), at), best),
            nodes.call(_at_least_as_good(question.sense), best, question.objective),
        ]
        progress("checking a candidate")
        if all(ruling_on(model, claim) == "proved" for claim in claims):
            return replace(question, verdict="attained", value=best, at=at)
    return None


def _along_a_ray(question: Optimum, model: Model, value: Element) -> Optimum | None:
    """The verdict "unbounded", if the objective has no bound along some line in the ranges."""
    real = [each for each in question.over if model.ranges[each] == REALS]
    if not real:
        return None
    numbers = Scalars(model.ranges, as_written=model.as_written)
    for direction in _directions(numbers, value, real):
        name = next(each for each in real if direction.get(each, nodes.ZERO) is not nodes.ZERO)
        ray = {each: line.inner_point(model.ranges[each]) for each in question.over}
        ray |= {
            each: nodes.mul(direction.get(each, nodes.ZERO), nodes.symbol(name)) for each in real
        }
        with suppress(InputError, Undecided, NeedsCases):
            along = numbers.evaluate(put_in(value.node(), ray))
            confirm(model, put_in(value.node(), ray), "==", along.node())
            if question.sense in (limit_at_end(model, along, name, up) for up in (True, False)):
                return replace(question, verdict="unbounded")
    return None


def _directions(numbers: Scalars, value: Element, names: list[str]) -> Iterator[Point]:
    """Axes, diagonals, and the lines on which a quadratic is stationary in the first few."""
    yield from ({name: nodes.ONE} for name in names)
    for first, second in itertools.combinations(names, 2):
        yield from ({first: nodes.ONE, second: nodes.number(side)} for side in (1, -1))
    origin = dict.fromkeys(names, nodes.ZERO)
    for count in range(1, len(names)):
        held = {**dict.fromkeys(names[count:], nodes.ZERO), names[count]: nodes.ONE}
        try:
            slopes = [numbers.adopt(value).diff(name) for name in names[:count]]
            bends = [
                systems.substituted(numbers, slope, held)
                - systems.substituted(numbers, slope, origin)
                for slope in slopes
            ]
        except (InputError, Undecided, NeedsCases):
            return
        for candidate in systems.solve(numbers, bends, names[:count]).candidates:
            steps = {name: put_in(step, origin) for name, step in candidate.items()}
            yield {**steps, names[count]: nodes.ONE}
