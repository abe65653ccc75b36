"""Cramer's rule for A = I − c·P, from the characteristic polynomial of P.

With det(I − tP) = Σ d_k t^k, the Cayley–Hamilton theorem gives adj(I − tP)·b = Σ N_k t^k, where
N_0 = b and N_k = P·N_{k−1} + d_k·b. The d_k are interpolated from integer matrices, within
proven bounds on their degrees. The factor c, which is usually γ, needs no points of its own,
and nor does anything in b.

N_n is computed too. That it is 0 proves (I − tP)·Σ N_k t^k = (Σ d_k t^k)·b as polynomials,
however the d_k were found.

>>> from flint import fmpq_mpoly_ctx
>>> (c,) = fmpq_mpoly_ctx.get(("c",), "lex").gens()
>>> rows = [{0: c**0, 1: -c, 2: c**0}, {0: -c, 1: c**0}]  # [A | b] for a cycle of two states
>>> Adjugate(rows, wanted=[0, 1]).solve()
(-c^2 + 1, {0: 1, 1: c})
"""

import math
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence

from flint import fmpq, fmpq_mat, fmpq_mpoly, fmpz, fmpz_mat, fmpz_mpoly, fmpz_mpoly_ctx, fmpz_poly

from symgrad.algebra.field import polynomials
from symgrad.algebra.field.polynomials import Poly
from symgrad.algebra.solve.interpolation import Group, LowerSet, Powers, interpolate
from symgrad.algebra.solve.minors import Row
from symgrad.runtime.work import STEP, charge, progress

Place = tuple[int, int]
# Variables by number, with their powers.
Monomial = tuple[tuple[int, int], ...]

_REPORTED_POINTS = 500
_FEW_VARIABLES = 4


class Adjugate:
    """Computes det A and, for each wanted unknown, its numerator in Cramer's rule."""

    def __init__(self, rows: Sequence[Row], wanted: Collection[int]) -> None:
        self._rows, self._size, self._wanted = rows, len(rows), wanted
        self._context = next(iter(rows[0].values())).context()
        self._integers = fmpz_mpoly_ctx.get(("x", self._context.nvars()), "lex")
        zero = self._context.constant(0)
        self._right = [row.get(self._size, zero) for row in rows]
        weights = {
            (i, j): weight
            for i, row in enumerate(rows)
            for j in {i, *row} - {self._size}
            if (weight := int(i == j) - row.get(j, zero))
        }
        terms = sum(map(len, weights.values()))
        charge(terms * (3 * STEP + 8 * self._context.nvars()))
        self._factor = sum((w.term_content() for w in weights.values()), zero).term_content()
        self._entries = {place: weight / self._factor for place, weight in weights.items()}
        # P as a polynomial with matrix coefficients: a matrix of numbers for each monomial.
        self._layers: dict[Monomial, dict[Place, fmpq]] = {}
        monomials: dict[Powers, Monomial] = {}
        for place, entry in self._entries.items():
            for powers, coefficient in zip(entry.monoms(), entry.coeffs(), strict=True):
                if powers not in monomials:
                    monomials[powers] = tuple((v, int(p)) for v, p in enumerate(powers) if p)
                self._layers.setdefault(monomials[powers], {})[place] = coefficient
        self._variables, self._exponents = _degree_bounds(self._layers)
        self._scale = math.lcm(*{int(c.q) for at in self._layers.values() for c in at.values()})
        self.points = self._exponents.most_members()
        self.variables = len(self._variables)
        self.terms_per_entry = -(-terms // max(1, len(weights)))
        # About the length of a coefficient of the determinant.
        self.words = 1 + self._size * self._scale.bit_length() // 64

    def work(self) -> int:
        """Estimate the work of `solve`, in the units of `runtime.work`."""
        products = self._size * len(self._entries)
        terms = self.points // (1 + min(self.variables, 3))
        return self._evaluation_work() + products * (
            STEP + terms * self.terms_per_entry * 2 * self.words
        )

    def _evaluation_work(self) -> int:
        size, highest = self._size, self._exponents.total
        primes = 1 + size * (self._scale * size * (1 + highest)).bit_length() // 64
        return self.points * (STEP * (8 + size + self.variables) + size**3 * primes // 4)

    def solve(self) -> tuple[Poly, dict[int, Poly]]:
        # In integers, since each sum of rational polynomials looks for a common factor.
        size, coefficients = self._size, self._characteristic()
        runs = list(self._runs())
        cleared = math.lcm(*{int(c.q) for poly in self._right for c in poly.coeffs()})
        vector = right = [self._in_integers(poly, cleared) for poly in self._right]
        parts = {index: [vector[index]] for index in self._wanted}
        for power in range(1, size + 1):
            if self.points > _REPORTED_POINTS:
                progress(f"solving for {size} states that lead to one another: step {power}")
            terms = sum(len(vector[j]) * len(poly) for _, poly, run in runs for j, _ in run)
            terms += len(coefficients[power]) * sum(map(len, right))
            charge(STEP * len(self._entries) + terms * (self.words + self._context.nvars() // 8))
            vector, before = [coefficients[power] * poly for poly in right], vector
            for i, poly, ((first, scale), *others) in runs:
                total = before[first] if scale == 1 and not others else before[first] * scale
                for j, scale in others:
                    total.iadd(before[j] * scale)
                vector[i].iadd(total * poly)
            for index, listed in parts.items():
                listed.append(vector[index])
        if any(vector):
            raise AssertionError("an adjugate does not solve its system")

        def in_rationals(listed: list[fmpz_mpoly]) -> Poly:
            polys = [fmpq_mpoly(poly, self._context) for poly in listed]
            return _series(polys, self._factor / self._scale)

        numerators = {i: in_rationals(listed[:-1]) / cleared for i, listed in parts.items()}
        determinant = in_rationals(coefficients)
        self._check_solution(determinant, numerators)
        return determinant, numerators

    def _runs(self) -> Iterator[tuple[int, fmpz_mpoly, list[tuple[int, fmpz]]]]:
        """P in integers, as a sum of parts: a row, a polynomial, and its multiple in each column.

        Scaling and adding is quicker than multiplying, except in very few variables.
        """
        if self.variables <= _FEW_VARIABLES:
            for (i, j), entry in self._entries.items():
                yield i, self._in_integers(entry, self._scale), [(j, fmpz(1))]
            return
        for monomial, entries in self._layers.items():
            powers = (self._integers.gen(variable) ** power for variable, power in monomial)
            term = math.prod(powers, start=self._integers.constant(1))
            by_row: dict[int, list[tuple[int, fmpz]]] = {}
            for (i, j), coefficient in entries.items():
                by_row.setdefault(i, []).append((j, (coefficient * self._scale).p))
            yield from ((i, term, run) for i, run in by_row.items())

    def _in_integers(self, poly: Poly, scale: int) -> fmpz_mpoly:
        charge(len(poly) * (STEP + self._context.nvars()))
        return self._integers.from_dict({powers: c.p for powers, c in (poly * scale).terms()})

    def _check_solution(self, determinant: Poly, numerators: dict[int, Poly]) -> None:
        """Compare the whole result with a plain solve, at a point that was not used to find it."""
        point = [fmpq(-2 - 3 * axis) for axis in range(self._context.nvars())]
        charge(sum(map(polynomials.size, [determinant, *numerators.values()])) + self._size**3)
        matrix, right = fmpq_mat(self._size, self._size), fmpq_mat(self._size, 1)
        for i, row in enumerate(self._rows):
            right[i, 0] = self._right[i](*point)
            for j in row.keys() - {self._size}:
                matrix[i, j] = row[j](*point)
        scale = determinant(*point)
        if scale != matrix.det():
            raise AssertionError("a determinant is wrong at a further point")
        if scale:
            solved = matrix.solve(right)
            if any(top(*point) != scale * solved[i, 0] for i, top in numerators.items()):
                raise AssertionError("an adjugate is wrong at a further point")

    def _characteristic(self) -> list[fmpz_mpoly]:
        """The coefficients d_0 … d_n, for P with its denominators cleared."""
        charge(min(self._evaluation_work(), sys.maxsize))
        size, points = self._size, self._exponents.members()
        values: dict[Powers, fmpz_poly] = {}
        for point, matrix in zip(points, self._matrices(points), strict=True):
            if len(values) % _REPORTED_POINTS == _REPORTED_POINTS - 1:
                charge(STEP)
                progress(
                    f"solving for {size} states that lead to one another: "
                    f"point {len(values) + 1:,} of {len(points):,}"
                )
            values[point] = matrix.charpoly()
        interpolate(values)
        self._check(values)
        tables: list[dict[Powers, fmpz]] = [{} for _ in range(size + 1)]
        powers = [0] * self._context.nvars()
        for point, value in values.items():
            for variable, power in zip(self._variables, point, strict=True):
                powers[variable] = power
            key = tuple(powers)
            for table, coefficient in zip(tables, value.coeffs(), strict=False):
                if coefficient:
                    table[key] = coefficient
        return [self._integers.from_dict(table) for table in reversed(tables)]

    def _check(self, coefficients: dict[Powers, fmpz_poly]) -> None:
        """Check the interpolation at a distant point, where a wrong degree bound would show."""
        far = tuple(1009 + 10 * axis**3 for axis in range(self.variables))
        charge(len(coefficients) * (STEP + self._size * self.words))
        found = sum(poly * math.prod(map(pow, far, at)) for at, poly in coefficients.items())
        if found != next(self._matrices([far])).charpoly():
            raise AssertionError("an interpolated determinant is wrong at a further point")

    def _matrices(self, points: Iterable[Powers]) -> Iterator[fmpz_mat]:
        """P at each point, with its denominators cleared."""
        axis = {variable: place for place, variable in enumerate(self._variables)}
        layers = []
        for monomial, entries in self._layers.items():
            charge(self._size**2)
            layer = fmpz_mat(self._size, self._size)
            for place, coefficient in entries.items():
                layer[place] = (coefficient * self._scale).p
            layers.append(([(axis[variable], power) for variable, power in monomial], layer))
        matrix, before = fmpz_mat(self._size, self._size), [0] * len(layers)
        for point in points:
            now = [math.prod([point[a] ** power for a, power in at]) for at, _ in layers]
            # Neighbouring points differ in few monomials.
            for (_, layer), old, new in zip(layers, before, now, strict=True):
                if new != old:
                    matrix = matrix + layer * (new - old)
            before = now
            yield matrix


def _degree_bounds(layers: dict[Monomial, dict[Place, fmpq]]) -> tuple[list[int], LowerSet]:
    """The variables, and the exponents that they can have in any minor of P.

    A minor's term has at most one entry from each row and from each column. So its degree is at
    most the sum of the rows' highest degrees, and likewise for the columns.
    """
    lines = {
        monomial: [{place[side] for place in places} for side in (0, 1)]
        for monomial, places in layers.items()
    }
    uses: dict[int, list[Monomial]] = {}
    for monomial in layers:
        for variable, _ in monomial:
            uses.setdefault(variable, []).append(monomial)

    def bound(variables: Collection[int]) -> int:
        highest: list[dict[int, int]] = [{}, {}]
        for monomial in {monomial for variable in variables for monomial in uses[variable]}:
            degree = sum(power for variable, power in monomial if variable in variables)
            for found, occupied in zip(highest, lines[monomial], strict=True):
                for line in occupied:
                    found[line] = max(degree, found.get(line, 0))
        return min(sum(found.values()) for found in highest)

    # Variables that share their rows or columns, as those of one softmax do, share a bound too.
    grouped: dict[tuple[int, frozenset[int]], list[int]] = {}
    for variable, monomials in uses.items():
        sides = [frozenset().union(*(lines[m][side] for m in monomials)) for side in (0, 1)]
        side = int(len(sides[1]) < len(sides[0]))
        grouped.setdefault((side, sides[side]), []).append(variable)
    groups = [Group(tuple(bound({v}) for v in group), bound(group)) for group in grouped.values()]
    return [v for group in grouped.values() for v in group], LowerSet(groups, bound(uses))


def _series(coefficients: list[Poly], ratio: Poly) -> Poly:
    """Σ coefficients[k]·ratio^k, summed in pairs so that few sums are long."""
    while len(coefficients) > 1:
        charge(sum(STEP // 2 + polynomials.size(poly) for poly in coefficients))
        pairs = zip(coefficients[::2], coefficients[1::2], strict=False)
        odd = coefficients[-1:] if len(coefficients) % 2 else []
        coefficients, ratio = [low + high * ratio for low, high in pairs] + odd, ratio * ratio
    return coefficients[0]
