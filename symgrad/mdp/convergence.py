"""Whether Σ W^t converges on the whole range, for a matrix W with no negative entry.

It converges exactly if I − W is a nonsingular M-matrix, that is, if Gaussian elimination meets only
positive pivots (Berman and Plemmons, Nonnegative Matrices in the Mathematical Sciences, 1979).

>>> from symgrad.syntax.interval import BELOW_ONE, UNIT
>>> from symgrad.syntax.node import GAMMA
>>> for numbers in Scalars({"gamma": BELOW_ONE}), Scalars({"gamma": UNIT}):
...     print(convergence(numbers, {"s": {"s": numbers.evaluate(GAMMA)}})[0].name)
EVERYWHERE
NOT_SHOWN
"""

from enum import Enum, auto

from symgrad.algebra.field.elements import Element
from symgrad.algebra.scalars import Scalars
from symgrad.algebra.sign_sets import NON_NEGATIVE, NON_POSITIVE, POSITIVE
from symgrad.algebra.solve.components import blocks, transposed

Matrix = dict[str, dict[str, Element]]


class Convergence(Enum):
    EVERYWHERE = auto()
    NOWHERE = auto()
    NOT_SHOWN = auto()


def convergence(numbers: Scalars, sizes: Matrix) -> tuple[Convergence, list[str]]:
    """What is proved of the series, and the states at fault if it may not converge."""
    for block in blocks(sizes):
        members = set(block)
        inner = {s: {to: x for to, x in sizes[s].items() if to in members} for s in block}
        found = _by_pivots(numbers, _without_leaking_states(numbers, inner))
        if found is not Convergence.EVERYWHERE:
            return found, block
    return Convergence.EVERYWHERE, []


def _without_leaking_states(numbers: Scalars, sizes: Matrix) -> Matrix:
    """If W is substochastic, drop the states that leak mass, since they cannot cause divergence."""

    def lost(row: dict[str, Element]) -> frozenset[int]:
        return numbers.signs(numbers.one - numbers.sum(list(row.values())))

    if not all(lost(row) <= NON_NEGATIVE for row in sizes.values()):
        return sizes
    kept, sources = {state: dict(row) for state, row in sizes.items()}, transposed(sizes)
    pending = list(kept)
    while pending:
        state = pending.pop()
        if state in kept and lost(kept[state]) == POSITIVE:
            del kept[state]
            for source in [source for source in sources[state] if source in kept]:
                del kept[source][state]
                pending.append(source)
    return kept


def _by_pivots(numbers: Scalars, sizes: Matrix) -> Convergence:
    """The series converges exactly where eliminating in I − W meets only positive pivots."""
    rows = {state: dict(row) for state, row in sizes.items()}
    while rows:
        state, row = rows.popitem()
        pivot = numbers.one - row.pop(state, numbers.zero)
        signs = numbers.signs(pivot)
        if signs != POSITIVE:
            return Convergence.NOWHERE if signs <= NON_POSITIVE else Convergence.NOT_SHOWN
        for other in rows.values():
            if state in other:
                scale = other.pop(state) / pivot
                for to, size in row.items():
                    other[to] = other.get(to, numbers.zero) + scale * size
    return Convergence.EVERYWHERE
