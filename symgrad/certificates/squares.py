"""Finds the variables in which to complete squares, so that the verifier can sign a polynomial."""

from collections.abc import Callable, Iterator

from symgrad.algebra.field import polynomials
from symgrad.certificates.bridge import Bridge
from symgrad.verifier.box import Box
from symgrad.verifier.signs import NON_NEGATIVE, NON_POSITIVE, NON_ZERO, POSITIVE
from symgrad.verifier.values import ZERO, Value, number

# Each variable may be tried at each depth, and a discriminant has twice the degree.
_MOST_TRIES = 60
_MOST_TERMS = 400


class Squares:
    """Adds to the box's hints. `add_factors` adds the factors of a value to them."""

    def __init__(self, box: Box, add_factors: Callable[[Value], object]) -> None:
        self._box, self._add_factors, self._tries = box, add_factors, 0

    def complete(self, value: Value, strict: bool) -> None:
        """Give each factor of the value one sign if that can be done, with 0 unless `strict`."""
        if not value or len(value.top) > _MOST_TERMS:
            return
        self._add_factors(value)
        self._box.load_hints()
        bridge = Bridge([value])
        for poly, power in polynomials.factor(bridge.element(Value(value.top)).top)[1]:
            if power % 2 == 0 and not strict:
                continue
            for a, b, c, x in _quadratics(bridge, poly):
                signs = self._box.signs(bridge.part(poly))
                has_one_sign = signs <= NON_NEGATIVE or signs <= NON_POSITIVE
                if has_one_sign and (signs <= NON_ZERO or not strict):
                    break
                if not self._try(a, b, c, x, strict):
                    self._try(ZERO - a, ZERO - b, ZERO - c, x, strict)

    def _try(self, a: Value, b: Value, c: Value, x: Value, strict: bool) -> bool:
        """Add the hint for a·x² + b·x + c if it shows that to be positive, or else add none."""
        hints, self._tries = self._box.hints, self._tries + 1
        factors, squares = len(hints.factors), len(hints.squares)
        wanted = [(a, False), (c, strict), *([(number(4) * a * c - b * b, strict)] if b else [])]
        found = self._tries <= _MOST_TRIES and all(self._is_positive(*pair) for pair in wanted)
        if not found:
            del hints.factors[factors:], hints.squares[squares:]
        elif (hint := [str(part) for part in (a, b, c, x)]) not in hints.squares:
            hints.squares.append(hint)
        self._box.load_hints()
        return found

    def _is_positive(self, value: Value, strict: bool) -> bool:
        allowed = POSITIVE if strict else NON_NEGATIVE
        if not self._box.signs(value) <= allowed:
            self.complete(value, strict)
        return self._box.signs(value) <= allowed


def _quadratics(
    bridge: Bridge, poly: polynomials.Poly
) -> Iterator[tuple[Value, Value, Value, Value]]:
    """Each way to write it as a·x² + b·x + c in one variable."""
    for index in polynomials.variables(poly):
        if poly.degrees()[index] == 2:
            c, b, a = map(bridge.part, polynomials.coefficients_in(poly, index))
            yield a, b, c, bridge.value(bridge.field.generator(index))
