"""Rigorous bounds on the solution of a sparse system x = b + W·x.

A solve in floats gives a guess, which nothing trusts. If u > 0 and m = u − |W|·u > 0, then the
series in W converges, and a guess with the residual r is within u·max(|r|/m) of the solution.
Both m and r are computed in balls.

Such tests are surveyed in Rump, "Verification methods", Acta Numerica 2010.

>>> loop = Pattern(np.array([0]), np.array([0]), height=1, width=1)
>>> (x,) = System(loop, exactly([Fraction(9, 10)])).solve(exactly([Fraction(1)]))
>>> x.contains(10) and x.rad() < 1e-9
True
"""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from flint import arb, fmpq
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import linalg

from symgrad.algebra.field import polynomials
from symgrad.algebra.precision import working_precision
from symgrad.runtime.caches import cached_property
from symgrad.runtime.work import STEP, charge

# An array of FLINT's balls.
Balls = NDArray[Any]
Places = NDArray[np.intp]
Floats = NDArray[np.float64]

BITS = 128
# What one operation on a ball costs, in units of work.
BALL = STEP // 10
# Factoring a larger matrix can fill it in, so it is left for when iteration fails.
_FACTORED_STATES = 1_000
_ITERATIONS = 400
# Each step of iterative refinement gains about 13 digits. A larger system gets only the first.
_GUESSES, _REFINED_ENTRIES = 3, 200_000


class NoBounds(Exception):
    """No bounds were found. The message says why."""


class Pattern(NamedTuple):
    """Where a sparse matrix has its entries. Several may share one place."""

    rows: Places
    columns: Places
    height: int
    width: int

    def transposed(self) -> "Pattern":
        return Pattern(self.columns, self.rows, self.width, self.height)

    def times(self, entries: Balls, vector: Balls) -> Balls:
        """Return the product of the matrix with a vector."""
        return collected(entries * vector[self.columns], self.rows, self.height)


def collected(terms: Balls, places: Places, size: int) -> Balls:
    """Return, for each place, the sum of the terms that are sent to it."""
    charge(STEP + 2 * BALL * len(places))
    total = np.full(size, arb(0), dtype=object)
    np.add.at(total, places, terms)
    return total


def each(function: Callable[[Any], object], values: NDArray[Any]) -> Balls:
    """Return the function's value on each entry."""
    charge(STEP + 2 * BALL * len(values))
    return np.fromiter(map(function, values.tolist()), dtype=object, count=len(values))


class System:
    """x = b + W·x, for one matrix and any number of right-hand sides."""

    def __init__(self, pattern: Pattern, weights: Balls) -> None:
        self._pattern, self._weights = pattern, weights
        self._floats = _in_floats(weights)
        self._guess = _FloatSolver(pattern, self._floats)

    @cached_property
    def transposed(self) -> "System":
        return System(self._pattern.transposed(), self._weights)

    def solve(self, constants: Balls) -> Balls:
        """Return balls that hold the solution, or raise NoBounds."""
        scales, margins = self._scales
        guess, residual = self.approximate(constants)
        worst = max(each(arb.abs_upper, _finite(residual / margins)))
        found: Balls = guess + scales * arb(0, worst)
        return found

    def approximate(self, constants: Balls, guesses: int | None = None) -> tuple[Balls, Balls]:
        """Return a guess at the solution, and its residual."""
        if guesses is None:
            guesses = _GUESSES if len(self._weights) <= _REFINED_ENTRIES else 1
        guess, residual = np.full(len(constants), arb(0), dtype=object), constants
        for _ in range(guesses):
            guess = each(arb.mid, guess + each(arb, self._guess(_in_floats(residual))))
            residual = constants + self._pattern.times(self._weights, guess) - guess
        return guess, residual

    @cached_property
    def _scales(self) -> tuple[Balls, Balls]:
        """u and u − |W|·u, both shown to be positive."""
        solver = self._guess
        if (self._floats < 0).any():
            solver = _FloatSolver(self._pattern, abs(self._floats))
        scales = each(arb, solver(np.ones(self._pattern.height)))
        margins = scales - self._pattern.times(each(abs, self._weights), scales)
        if not all(x > 0 for x in (*scales, *margins)):
            raise NoBounds("a sum converges too slowly, if at all")
        return scales, margins


def _finite(balls: Balls) -> Balls:
    if not all(map(arb.is_finite, balls)):
        raise NoBounds("a value is not finite")
    return balls


def _in_floats(balls: Balls) -> Floats:
    charge(STEP + BALL * len(balls))
    found = balls.astype(np.float64)
    if not np.isfinite(found).all():
        raise NoBounds("a value is beyond the range of floats")
    return found


class _FloatSolver:
    def __init__(self, pattern: Pattern, weights: Floats) -> None:
        size = pattern.height
        moves = sparse.csr_array((weights, (pattern.rows, pattern.columns)), shape=(size, size))
        self._matrix = sparse.eye_array(size, format="csr") - moves
        self._iterates = size > _FACTORED_STATES

    def __call__(self, constants: Floats) -> Floats:
        """Return finite floats that may be near the solution."""
        scale = abs(constants).max()
        if not scale:
            return constants
        with np.errstate(all="ignore"):
            found: Floats = self._solve(constants / scale) * scale
        if not np.isfinite(found).all():
            raise NoBounds("a value is beyond the range of floats")
        return found

    def _solve(self, constants: Floats) -> Any:
        charge(STEP * self._matrix.nnz // 10)
        if self._iterates:
            # From 0, a right-hand side with few entries makes the iteration break down at once.
            first = np.random.default_rng(0).random(len(constants)) / len(constants)
            found, _ = linalg.bicgstab(
                self._matrix, constants, x0=first, rtol=1e-14, maxiter=_ITERATIONS
            )
            if abs(self._matrix @ found - constants).max() <= 1e-12 * abs(found).max():
                return found
            self._iterates = False
        return self._factors.solve(constants)

    @cached_property
    def _factors(self) -> Any:
        try:
            return linalg.splu(self._matrix.tocsc())
        except RuntimeError:
            raise NoBounds("a sum converges too slowly, if at all") from None


def approximate_solution(
    weights: list[tuple[int, int, Fraction]], constants: list[Fraction]
) -> list[Fraction]:
    """Return a close guess at the solution, given each weight with its row and its column."""
    rows, columns = (np.array([entry[k] for entry in weights], dtype=np.intp) for k in (0, 1))
    with working_precision(2 * BITS):
        system = System(
            Pattern(rows, columns, len(constants), len(constants)),
            exactly([weight for _, _, weight in weights]),
        )
        guess, _ = system.approximate(exactly(constants), _GUESSES)
        return [polynomials.to_fraction(x.fmpq()) for x in guess]


def exactly(numbers: list[Fraction]) -> Balls:
    """Return a ball around each number."""
    return each(lambda x: arb(fmpq(x.numerator, x.denominator)), np.array(numbers, dtype=object))
