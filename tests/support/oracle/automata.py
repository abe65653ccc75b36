"""Means of step quantities on a model with cycles, by weighted automata.

An automaton reads an episode in which one step is marked. The weights of its runs add up to the
quantity's value at that step. Sums and products of quantities are unions and products of their
automata, so a mean is one linear solve over pairs of an automaton's state and the model's.
"""

import itertools
import math
from collections.abc import Callable
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from tests.support.oracle.arithmetic import ONE, ZERO, Undefined, Unknown, solve
from tests.support.oracle.terms import Term, applied, at_step
from tests.support.oracle.worlds import require_finite


class Automaton(NamedTuple):
    # (weight, state) for each state that it may begin in.
    starts: list
    # Takes a state, a step and whether that is marked, to a list of (weight, next state).
    moves: Callable
    # Whether a run may stop in a state.
    accepts: Callable


def _local(term):
    def moves(_, step, marked):
        weight = at_step(term, step) if marked else ONE
        return [(weight, None)] if weight else []

    return Automaton([(ONE, None)], moves, lambda _: True)


def _sum(*signed):
    def moves(state, step, marked):
        k, inner = state
        return [(weight, (k, after)) for weight, after in signed[k][1].moves(inner, step, marked)]

    starts = [(sign * w, (k, s)) for k, (sign, part) in enumerate(signed) for w, s in part.starts]
    return Automaton(starts, moves, lambda state: signed[state[0]][1].accepts(state[1]))


def _together(options):
    return [
        (math.prod(weight for weight, _ in chosen), tuple(state for _, state in chosen))
        for chosen in itertools.product(*options)
    ]


def _product(*factors):
    def moves(states, step, marked):
        return _together(x.moves(s, step, marked) for x, s in zip(factors, states, strict=True))

    def accepts(states):
        return all(x.accepts(state) for x, state in zip(factors, states, strict=True))

    return Automaton(_together(x.starts for x in factors), cache(moves), accepts)


# An operation over time chooses where its argument's mark goes. It has not begun, or is between
# its own mark and its argument's, or is done. For each phase, and whether this step has its own
# mark, it lists: whether the argument's is here, the next phase, and whether the weight is paid.
_BEFORE, _BETWEEN, _DONE = range(3)
_WAIT = (False, _BEFORE, False)
_HERE = (True, _DONE, False)
_SHIFTS = {
    "ahead": {
        (_BEFORE, False): [_WAIT],
        (_BEFORE, True): [(False, _BETWEEN, False)],
        (_BETWEEN, False): [_HERE],
    },
    "discounted": {
        (_BEFORE, False): [_WAIT],
        (_BEFORE, True): [_HERE, (False, _BETWEEN, True)],
        (_BETWEEN, False): [_HERE, (False, _BETWEEN, True)],
    },
    "behind": {
        (_BEFORE, False): [_WAIT, (True, _BETWEEN, False)],
        (_BETWEEN, True): [(False, _DONE, False)],
    },
    "trace": {
        (_BEFORE, False): [_WAIT, (True, _BETWEEN, False)],
        (_BEFORE, True): [_HERE],
        (_BETWEEN, False): [(False, _BETWEEN, True)],
        (_BETWEEN, True): [(False, _DONE, True)],
    },
    "at_start": {
        (_BEFORE, False): [(True, _BETWEEN, False)],
        (_BEFORE, True): [_HERE],
        (_BETWEEN, False): [(False, _BETWEEN, False)],
        (_BETWEEN, True): [(False, _DONE, False)],
    },
}


def _shifted(op, argument, factor=ONE):
    choices = _SHIFTS[op] | {(_DONE, False): [(False, _DONE, False)]}

    def moves(state, step, marked):
        return [
            (weight * at_step(factor, step) if pays else weight, (phase, after))
            for is_here, phase, pays in choices.get((state[0], marked), [])
            for weight, after in argument.moves(state[1], step, is_here)
        ]

    starts = [(weight, (_BEFORE, state)) for weight, state in argument.starts]
    return Automaton(starts, cache(moves), lambda s: s[0] == _DONE and argument.accepts(s[1]))


def _automaton(term, weights):
    """`weights` gains each sum's operation and weight."""
    if not isinstance(term, Term):
        return _local(term)
    op, (x, *others) = term.op, term.args
    is_local = not any(isinstance(other, Term) for other in others)
    if op == "product":
        is_last = applied("Sub", ONE, Term("ahead", ONE))
        return _automaton(Term("discounted", applied("Mult", x, is_last), x), weights)
    if op == "Div" and is_local:
        return _automaton(Term("Mult", x, applied("Div", ONE, *others)), weights)
    if op == "Pow" and isinstance(others[0], Decimal) and others[0] in range(1, 9):
        return _product(*[_automaton(x, weights)] * int(others[0]))
    if op in _SHIFTS and is_local:
        weights += [(op, weight) for weight in others]
        return _shifted(op, _automaton(x, weights), *others)
    if op not in ("Mult", "Add", "Sub", "USub"):
        raise Unknown(f"{op} of a quantity that reads other steps needs listed episodes")
    parts = [_automaton(arg, weights) for arg in term.args]
    if op == "Mult":
        return _product(*parts)
    return _sum(*zip({"Add": (1, 1), "Sub": (1, -1), "USub": (-1,)}[op], parts, strict=True))


def _require_convergence(world, table, weight):
    lengths = world.sums(table, lambda _: ONE, lambda step: abs(at_step(weight, step)))
    for state, visits in world.visits(table).items():
        if visits:
            require_finite(lengths[state])


def _mean(world, automaton, table):
    """The mean with the mark on step 0."""
    begun = [
        (weight * chance, (inner, state, True))
        for weight, inner in automaton.starts
        for state, chance in world.start.items()
        if state in world.states
    ]
    rows, pending = {}, [unknown for _, unknown in begun]
    for unknown in pending:
        if unknown in rows:
            continue
        (inner, state, marked), row = unknown, {None: ZERO}
        for chance, step in world.moves(state, table):
            going_on = world.going_on if step.to in world.states else ZERO
            for weight, after in automaton.moves(inner, step, marked):
                world.spend(3)
                if automaton.accepts(after):
                    row[None] += chance * weight * (1 - going_on)
                if going_on:
                    key = (after, step.to, False)
                    row[key] = row.get(key, ZERO) + chance * weight * going_on
                    pending.append(key)
        rows[unknown] = row
    solved = solve(rows)
    return sum((weight * solved[unknown] for weight, unknown in begun), ZERO)


def mean_by_solving(world, term, table, in_the_long_run=False):
    weights = []
    automaton = _automaton(term, weights)
    for op, weight in dict.fromkeys(weights):
        try:
            _require_convergence(world, table, weight)
        except Undefined:
            if op == "trace":
                # At any one step a trace is a finite sum, whatever its weight.
                raise Unknown("a trace grows") from None
            raise
    if not in_the_long_run:
        return _mean(world, automaton, table)
    return world.method.ending * _mean(world, _shifted("discounted", automaton), table)
