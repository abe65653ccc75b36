"""Solves the verifier's problems of linear algebra: averages, `solve`, and eigenvalues."""

from symgrad.algebra.field import polynomials
from symgrad.algebra.field.elements import Element, Field
from symgrad.algebra.solve import linear
from symgrad.algebra.solve.components import blocks
from symgrad.algebra.solve.matrices import characteristic, dot

Column = dict[str, Element]
Matrix = dict[str, Column]


def gain_and_bias(field: Field, chain: Matrix, means: Column) -> tuple[Column, Column]:
    """g and h with g = P·g and g + h = means + P·h. In each recurrent class h is 0 in one state."""
    classes = [b for b in blocks(chain) if all(to in b for state in b for to in chain[state])]
    anchors = {members[0] for members in classes}
    cut = {s: {to: p for to, p in row.items() if to not in anchors} for s, row in chain.items()}
    # Between two visits to an anchor: the sum of the means, and the number of steps.
    earned = linear.solve(field, cut, means)
    lengths = linear.solve(field, cut, dict.fromkeys(chain, field.one))
    arriving = {
        state: field.sum(p * earned[to] / lengths[to] for to, p in row.items() if to in anchors)
        for state, row in chain.items()
    }
    gain = linear.solve(field, cut, arriving)
    return gain, linear.solve(field, cut, {state: means[state] - gain[state] for state in chain})


def multipliers(matrix: Matrix, target: Column) -> Column:
    """The y of least norm with M·Mᵀ·y = target, if there is one. It has no pole while M keeps its
    rank."""
    linked = {i: [j for j in matrix if matrix[i][j] or matrix[j][i]] for i in matrix}
    found: Column = {}
    for block in blocks(linked):
        rows, y = [[matrix[i][j] for j in block] for i in block], [target[i] for i in block]
        if any(matrix[i][j] - matrix[j][i] for i in block for j in block):
            y = _pseudo_inverse_times([[dot(a, b) for b in rows] for a in rows], y, 1)
        else:
            y = _pseudo_inverse_times(rows, y, 2)
        found.update(zip(block, y, strict=True))
    return found


def characteristic_factors(matrix: list[list[Element]], x: Element) -> list[list[Element]]:
    """The monic factors of det(x·I − matrix), each as its coefficients after the leading 1."""
    (index,), whole = x.used(), x.field.zero
    for coefficient in characteristic(matrix):
        whole = whole * x + coefficient
    found = []
    for poly, power in polynomials.factor(whole.top)[1]:
        *lower, leading = map(x.field.element, polynomials.coefficients_in(poly, index))
        if lower:
            found += [[coefficient / leading for coefficient in reversed(lower)]] * power
    return found


def _pseudo_inverse_times(
    symmetric: list[list[Element]], vector: list[Element], times: int
) -> list[Element]:
    """By Cayley–Hamilton on the matrix's range, which the vector must lie in."""
    coefficients = characteristic(symmetric)
    while not coefficients[-1]:
        coefficients.pop()
    for _ in range(times):
        total = [x.field.zero for x in vector]
        for coefficient in coefficients[:-1]:
            rows = zip(symmetric, vector, strict=True)
            total = [dot(row, total) + coefficient * x for row, x in rows]
        vector = [-x / coefficients[-1] for x in total]
    return vector
