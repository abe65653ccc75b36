"""Cramer's rule, by Laplace expansion with memoised minors (Gentleman and Johnson 1976).

It never divides, and always multiplies a minor by a single entry. A minor is named by its set
of columns. Few sets arise when the matrix is small, or narrow as on a line, a ring or a tree.

>>> from flint import fmpq_mpoly_ctx
>>> a, b, c, d = fmpq_mpoly_ctx.get(("a", "b", "c", "d"), "lex").gens()
>>> Expansion([{0: a, 1: b, 2: a**0}, {0: c, 1: d}], wanted=[0]).solve()  # b = (1, 0)
(a*d - b*c, {0: d})
"""

from collections.abc import Collection, Iterator, Sequence

from symgrad.algebra.field import polynomials
from symgrad.algebra.field.polynomials import Poly
from symgrad.runtime.work import STEP, charge, foresee, progress

# The non-zero entries of a row of [A | b]. With n rows, b is column n.
Row = dict[int, Poly]
# A minor, a column to add, and the two together.
_Extension = tuple[int, int, int]

_KEPT_EXTENSIONS = 1_000
_REPORTED_WORK = 5_000_000
_ROWS_COMPARED = 3


class Expansion:
    """Computes det A and, for each wanted unknown, its numerator in Cramer's rule."""

    def __init__(self, rows: Sequence[Row], wanted: Collection[int]) -> None:
        self._rows, self._wanted = rows, wanted
        supports = [sum(1 << column for column in row) for row in rows]
        self.order = _narrow_order(supports)
        self._spare = sum(1 << column for column in (*wanted, len(rows)))
        # After each row, the columns that no later row has an entry in.
        self._closed: list[int] = []
        self._planned: dict[int, list[_Extension]] = {}
        closed = (2 << len(rows)) - 1
        for index in reversed(self.order):
            self._closed.insert(0, closed)
            closed &= ~supports[index]

    def _extensions(self, step: int, minors: Collection[int]) -> list[_Extension]:
        """The ways to extend the minors by this row that can still lead to a result."""
        if step in self._planned:
            return self._planned[step]
        closed, spare, found = self._closed[step], self._spare, []
        for column in self._rows[self.order[step]]:
            bit = 1 << column
            for columns in minors:
                if not columns & bit:
                    # In the end just one column is left out: that of b, or of a wanted unknown.
                    missed = closed & ~(columns | bit)
                    if not missed or (missed & spare and not missed & (missed - 1)):
                        found.append((columns, column, columns | bit))
        if len(found) <= _KEPT_EXTENSIONS:
            self._planned[step] = found
        return found

    def products(self) -> Iterator[int]:
        """How many multiplications each row will take, in order."""
        minors = {0}
        for step, index in enumerate(self.order):
            charge(STEP * len(minors) * len(self._rows[index]))
            extensions = self._extensions(step, minors)
            minors = {both for _, _, both in extensions}
            yield len(extensions)

    def solve(self) -> tuple[Poly, dict[int, Poly]]:
        """Return the determinant and the numerators, up to a common sign that cancels."""
        size = len(self._rows)
        context = next(iter(self._rows[0].values())).context()
        minors, works = {0: context.constant(1)}, list[int]()
        for step, index in enumerate(self.order):
            row = self._rows[index]
            signed = {column: (entry, -entry) for column, entry in row.items()}
            extensions = self._extensions(step, minors)
            # The minors of one step have coefficients of about one length.
            longest = max(minors.values(), key=len)
            words = polynomials.size(longest) // max(1, len(longest))
            terms = sum([len(minors[columns]) * len(row[j]) for columns, j, _ in extensions])
            work = STEP * len(extensions) + words * terms
            charge(work)
            works.append(work)
            self._foresee(works)
            if work > _REPORTED_WORK:
                progress(f"solving for {size} states that lead to one another: row {step + 1}")
            larger: dict[int, Poly] = {}
            for columns, column, both in extensions:
                term = signed[column][(columns >> column).bit_count() & 1] * minors[columns]
                if both in larger:
                    larger[both].iadd(term)
                else:
                    larger[both] = term
            minors = larger
        every, zero = (2 << size) - 1, context.constant(0)
        numerators = {}
        for column in self._wanted:
            minor = minors.get(every ^ (1 << column), zero)
            # Cramer's rule has b in this column's place, and the minor has it last.
            numerators[column] = minor if (size - column) % 2 else -minor
        return minors[every ^ (1 << size)], numerators

    def _foresee(self, works: list[int]) -> None:
        """Give up early if the work, extrapolated at its present growth, exceeds the budget."""
        if len(works) <= _ROWS_COMPARED or works[-1] < _REPORTED_WORK:
            return
        growth = min(2.0, (works[-1] / max(1, works[-1 - _ROWS_COMPARED])) ** (1 / _ROWS_COMPARED))
        met: set[int] = set()
        fresh_rows = 0
        for step, index in enumerate(self.order):
            used = {v for entry in self._rows[index].values() for v in polynomials.variables(entry)}
            if step >= len(works) and not used <= met:
                fresh_rows += 1
            met |= used
        # The last rows are cheaper than this supposes, so only half of them are counted.
        foresee(works[-1] * growth ** min(fresh_rows // 2, 200), describe_solve(len(self._rows)))


def describe_solve(size: int) -> str:
    return f"closed forms for {size:,} states that lead to one another"


def _narrow_order(supports: list[int]) -> list[int]:
    """Rows in an order that meets new columns as late as it can, from a sparse row onward."""
    size = len(supports)
    charge(STEP // 8 * size**2)
    left = {index: support & ~(1 << size) for index, support in enumerate(supports)}
    order, unmet = [], (1 << size) - 1
    while left:
        # A row whose own column has been met is preferred, since it helps to close that column.
        _, index = min(
            (2 * (support & unmet).bit_count() + (unmet >> index & 1), index)
            for index, support in left.items()
        )
        order.append(index)
        unmet &= ~left.pop(index)
    return order
