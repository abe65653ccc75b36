"""Solves A·x = b over the integers, by p-adic lifting (Dixon 1982).

One inverse modulo a prime serves every right-hand side. Rational reconstruction guesses a solution
from its first digits, which is returned only once it has been multiplied out exactly.

>>> IntegerSystem([{0: 2, 1: 1}, {0: 1, 1: 3}]).solve([1, 0])  # x = (3/5, −1/5)
([3, -1], 5)
"""

import math
from operator import mul

from flint import fmpq_mat, fmpz, fmpz_poly, nmod_mat

from symgrad.runtime.work import STEP, charge

# Small enough that FLINT sums a row's products in two words.
_PRIME = 2**58 - 27
# Up to this size, FLINT's own solver is quicker.
_DIRECT_SIZE = 40


class IntegerSystem:
    def __init__(self, rows: list[dict[int, int]]) -> None:
        """`rows` holds the non-zero entries of an invertible matrix, by column."""
        self._rows = [(list(row), list(row.values())) for row in rows]
        self._inverse = self._modular_inverse() if len(rows) > _DIRECT_SIZE else None
        # Solutions share most of a denominator, and knowing it halves the digits needed.
        self._denominator = 1

    def _modular_inverse(self) -> nmod_mat | None:
        size = len(self._rows)
        charge(size**3 // 8)
        matrix = nmod_mat(size, size, _PRIME)
        for i, (columns, values) in enumerate(self._rows):
            for j, value in zip(columns, values, strict=True):
                matrix[i, j] = value % _PRIME
        try:
            return matrix.inv()
        except ZeroDivisionError:
            return None

    def solve(self, right: list[int]) -> tuple[list[int], int]:
        """Return the solution's numerators, and their common denominator."""
        if self._inverse is None:
            return self._solve_directly(right)
        size, residual = len(right), right
        # Python's own integers divide in quadratic time, so the long ones are FLINT's.
        known, modulus, steps = [fmpz(0)] * size, fmpz(1), 2
        while True:
            digits = []
            for _ in range(steps):
                charge(size * (STEP + size // 8 + modulus.bit_length() // 64))
                column = self._inverse * nmod_mat(size, 1, [r % _PRIME for r in residual], _PRIME)
                digits.append(digit := list(map(int, column.entries())))
                reached = self._times(digit)
                residual = [(r - s) // _PRIME for r, s in zip(residual, reached, strict=True)]
            known = [
                low + modulus * fmpz_poly(list(high))(fmpz(_PRIME))
                for low, high in zip(known, zip(*digits, strict=True), strict=True)
            ]
            modulus *= _PRIME**steps
            guess = _fractions(known, modulus, self._denominator)
            if guess and self._times(guess[0]) == [guess[1] * value for value in right]:
                self._denominator = guess[1]
                return guess
            steps += 1 + steps // 4

    def _times(self, vector: list[int]) -> list[int]:
        entry = vector.__getitem__
        return [sum(map(mul, values, map(entry, columns))) for columns, values in self._rows]

    def _solve_directly(self, right: list[int]) -> tuple[list[int], int]:
        size = len(right)
        bits = sum(max(map(abs, values)).bit_length() for _, values in self._rows)
        words = 1 + (bits + max(map(abs, right)).bit_length()) // 64
        charge(STEP + size**2 * (size + STEP // 8 + words * math.isqrt(words)))
        matrix = fmpq_mat(size, size)
        for i, (columns, values) in enumerate(self._rows):
            for j, value in zip(columns, values, strict=True):
                matrix[i, j] = value
        tops, bottom = matrix.solve(fmpq_mat(size, 1, right)).numer_denom()
        return list(map(int, tops.entries())), int(bottom)


def _fractions(residues: list[fmpz], modulus: fmpz, known: int) -> tuple[list[int], int] | None:
    """Likely fractions with these residues, over a multiple of the known denominator."""
    # The margin grows with the modulus, so that wrong guesses come to an end.
    most_bits = modulus.bit_length() * 31 // 32 - 32
    words, tops, bottom = modulus.bit_length() // 64, list[fmpz](), fmpz(known)
    for residue in residues:
        charge(STEP + words**2)
        found = _short_fraction(residue * bottom % modulus, modulus, most_bits)
        if found is None:
            return None
        top, factor = found
        if factor != 1:
            tops, bottom = [earlier * factor for earlier in tops], bottom * factor
        tops.append(top)
    return list(map(int, tops)), int(bottom)


def _short_fraction(residue: fmpz, modulus: fmpz, most_bits: int) -> tuple[fmpz, fmpz] | None:
    """Rational reconstruction: the first fraction in Euclid's algorithm with so few bits."""
    last_top, top, last_bottom, bottom = modulus, residue, fmpz(0), fmpz(1)
    while top.bit_length() + bottom.bit_length() > most_bits:
        if not top:
            return None
        quotient, rest = divmod(last_top, top)
        last_top, top = top, rest
        last_bottom, bottom = bottom, last_bottom - quotient * bottom
    return (top, bottom) if bottom > 0 else (-top, -bottom)
