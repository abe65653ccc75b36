"""A closed form's value in floating point, for plots and tables. It never decides anything."""

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from symgrad.algebra.signs.enclosure import approximately
from symgrad.syntax import operations
from symgrad.syntax.definitions import in_primitives
from symgrad.syntax.node import Node
from symgrad.syntax.rules import Rules


class _Floats(NamedTuple):
    point: Mapping[str, Any]
    library: Any
    real: Callable[[Fraction], Any]


def numerically(
    root: Node, point: Mapping[str, Any], library: Any, real: Callable[[Fraction], Any]
) -> Any:
    """The tree's value at a point. The tree is walked, so no code is generated from it.

    `library` is mpmath or NumPy, and `real` turns a Fraction into its kind of number.
    """
    floats, done = _Floats(point, library, real), dict[Node, Any]()

    def visit(node: Node) -> Any:
        if node not in done:
            done[node] = _RULES[node.op](floats, node, *map(visit, node.args))
        return done[node]

    return visit(in_primitives(root))


def _softmax(floats: _Floats, node: Node, *logits: Any) -> Any:
    return 1 / sum(floats.library.exp(logit - logits[node.component_index]) for logit in logits)


_RULES: Rules[Callable[..., Any]] = Rules(
    "floats",
    operations.CLOSED,
    {
        "number": lambda floats, node: floats.real(node.value),
        "symbol": lambda floats, node: floats.point[node.name],
        "root": lambda floats, node: floats.real(approximately(node, 30) or Fraction(0)),
        "add": lambda _, __, *terms: sum(terms),
        "mul": lambda _, __, *factors: math.prod(factors),
        "neg": lambda _, __, x: -x,
        "div": lambda _, __, top, bottom: top / bottom,
        "pow": lambda _, node, base, __: base**node.exponent,
        "exp": lambda floats, _, x: floats.library.exp(x),
        "log": lambda floats, _, x: floats.library.log(x),
        "sqrt": lambda floats, _, x: floats.library.sqrt(x),
        "sigmoid": lambda floats, _, x: 1 / (1 + floats.library.exp(-x)),
        "softmax": _softmax,
    },
)
