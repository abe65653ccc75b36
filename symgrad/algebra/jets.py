"""Taylor-mode differentiation: truncated Taylor series (jets) with rational coefficients.

They give exact mixed partials at one point with no closed form, for the cost of a few solves over
the rationals (Griewank and Walther, Evaluating Derivatives, 2008, chapter 13).

>>> from symgrad.syntax.interval import REALS
>>> jets = Jets({"t": REALS}, {"t": nodes.ZERO}, derivatives=[("t", "t")])
>>> p = jets.evaluate(nodes.call("sigmoid", nodes.symbol("t")))
>>> (p * p).terms  # σ(t)² = 1/4 + t/4 + t²/16 + …
{(): 1/4, ('t',): 1/4, ('t', 't'): 1/16}
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from flint import fmpq

from symgrad.algebra.field.elements import Element
from symgrad.algebra.scalars import Scalars
from symgrad.algebra.solve.rational_system import RationalSystem, Solution
from symgrad.runtime.work import STEP, charge
from symgrad.syntax import node as nodes
from symgrad.syntax import operations
from symgrad.syntax.interval import Point, Ranges, pinned
from symgrad.syntax.node import Node
from symgrad.syntax.numbers import check_power
from symgrad.syntax.rules import Rules

# The parameters of one mixed derivative, sorted, with repeats.
Derivative = tuple[str, ...]


class NotRational(Exception):
    """The value at this point is not a rational number that a jet can hold."""


class Jet:
    __slots__ = ("space", "terms")

    def __init__(self, space: "Jets", terms: dict[Derivative, fmpq]) -> None:
        self.space = space
        self.terms = {derivative: value for derivative, value in terms.items() if value}

    @property
    def value(self) -> fmpq:
        return self.terms.get((), fmpq(0))

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __add__(self, other: "Jet") -> "Jet":
        return self.space.sum([self, other])

    def __sub__(self, other: "Jet") -> "Jet":
        return self + other.times(fmpq(-1))

    def times(self, scale: fmpq) -> "Jet":
        return Jet(
            self.space, {derivative: value * scale for derivative, value in self.terms.items()}
        )

    def __mul__(self, other: "Jet") -> "Jet":
        products, terms = self.space.products, dict[Derivative, fmpq]()
        for (left, a), (right, b) in itertools.product(self.terms.items(), other.terms.items()):
            if (derivative := products.get((left, right))) is not None:
                charge(STEP // 4 + a.height_bits() // 8 + b.height_bits() // 8)
                terms[derivative] = terms[derivative] + a * b if derivative in terms else a * b
        return Jet(self.space, terms)

    def inverse(self) -> "Jet":
        if not self.value:
            raise NotRational
        one = self.space.one
        small, total = one - self.times(1 / self.value), one
        for _ in range(len(self.space.derivatives[-1]) if small else 0):
            total = one + small * total
        return total.times(1 / self.value)

    def diff(self, name: str) -> "Jet":
        terms = {}
        for derivative, value in self.terms.items():
            if name in derivative:
                place = derivative.index(name)
                terms[derivative[:place] + derivative[place + 1 :]] = value * derivative.count(name)
        return Jet(self.space, terms)


class Jets:
    """Series that keep just the coefficients needed for the given derivatives."""

    def __init__(self, ranges: Ranges, point: Point, derivatives: Iterable[Derivative]) -> None:
        kept = {
            part
            for derivative in [(), *derivatives]
            for count in range(len(derivative) + 1)
            for part in itertools.combinations(sorted(derivative), count)
        }
        self.derivatives = sorted(kept, key=lambda derivative: (len(derivative), derivative))
        pairs = {pair: tuple(sorted(pair[0] + pair[1])) for pair in itertools.product(kept, kept)}
        self.products = {
            pair: derivative for pair, derivative in pairs.items() if derivative in kept
        }
        self.zero, self.one = Jet(self, {}), Jet(self, {(): fmpq(1)})
        self._ranges, self._at = ranges, Scalars(pinned(point))
        self._fields: dict[object, Scalars] = {}
        self._moving = {name for derivative in kept for name in derivative}
        self._values: dict[Node, Jet] = {}
        self._systems: list[RationalSystem] = []

    def evaluate(self, node: Node) -> Jet:
        if node not in self._values:
            terms: dict[Derivative, fmpq] = {(): _rational(self._at.evaluate(node))}
            names = frozenset(nodes.names_in("symbol", node))
            if self._moving & names:
                slopes = {self.derivatives[0]: self._field_of(node, names).evaluate(node)}
                for derivative in self.derivatives[1:]:
                    slopes[derivative] = slopes[derivative[:-1]].diff(derivative[-1])
                    repeats = math.prod(map(math.factorial, Counter(derivative).values()))
                    terms[derivative] = _rational(self._at.adopt(slopes[derivative])) / repeats
            self._values[node] = Jet(self, terms)
        return self._values[node]

    def _field_of(self, node: Node, names: frozenset[str]) -> Scalars:
        """A field for this entry or softmax alone. In a wide one, a derivative can take seconds."""
        key = node.args if node.op == "softmax" else node
        if key not in self._fields:
            ranges = {name: self._ranges[name] for name in sorted(names)}
            self._fields[key] = Scalars(ranges, names & self._moving, as_written=True)
        return self._fields[key]

    def sum(self, terms: Sequence[Jet]) -> Jet:
        total: dict[Derivative, fmpq] = {}
        for term in terms:
            for derivative, value in term.terms.items():
                charge(STEP // 4 + value.height_bits() // 8)
                total[derivative] = total[derivative] + value if derivative in total else value
        return Jet(self, total)

    def dot(self, pairs: Sequence[tuple[Jet, Jet]]) -> Jet:
        return self.sum([left * right for left, right in pairs])

    def apply(self, node: Node, args: Sequence[Jet]) -> Jet:
        return _RULES[node.op](node, args)

    def solve(
        self,
        weights: dict[str, dict[str, Jet]],
        constants: dict[str, Jet],
        wanted: Iterable[str] | None = None,
    ) -> dict[str, Jet]:
        """Solve x = constants + weights·x, one coefficient after another, all with one matrix."""
        plain = {
            state: {to: weight.value for to, weight in row.items()}
            for state, row in weights.items()
        }
        system = next((known for known in self._systems if known.weights == plain), None)
        if system is None:
            self._systems.append(system := RationalSystem(plain))
        solved: dict[Derivative, Solution] = {}
        for derivative in self.derivatives:
            right = {
                state: value.terms.get(derivative, fmpq(0)) for state, value in constants.items()
            }
            lower = [
                pair for pair, product in self.products.items() if product == derivative and pair[0]
            ]
            for (outer, inner), (state, row) in itertools.product(lower, weights.items()):
                for to, weight in row.items():
                    if outer in weight.terms:
                        right[state] += weight.terms[outer] * solved[inner][to]
            solved[derivative] = system.solve(right)
        return {
            state: Jet(self, {m: column[state] for m, column in solved.items()})
            for state in (weights if wanted is None else wanted)
        }


def _product(_: Node, factors: Sequence[Jet]) -> Jet:
    return math.prod(factors, start=factors[0].space.one)


def _power(node: Node, args: Sequence[Jet]) -> Jet:
    check_power(args[0].value.height_bits(), node.exponent)
    base = args[0] if node.exponent >= 0 else args[0].inverse()
    return math.prod([base] * abs(node.exponent), start=base.space.one)


def _positive(_: Node, args: Sequence[Jet]) -> Jet:
    if args[0].value <= 0:
        raise NotRational
    return args[0]


def _refused(_: Node, __: Sequence[Jet]) -> Jet:
    raise NotRational


_RULES: Rules[Callable[[Node, Sequence[Jet]], Jet]] = Rules(
    "values at a point",
    operations.NUMERIC & operations.LOWERED,
    {
        **dict.fromkeys(["exp", "log", "sigmoid", "softmax", "sqrt"], _refused),
        **dict.fromkeys(operations.BRANCHES, _refused),
        "add": lambda _, terms: terms[0].space.sum(terms),
        "mul": _product,
        "neg": lambda _, args: args[0].times(fmpq(-1)),
        "div": lambda _, args: args[0] * args[1].inverse(),
        "pow": _power,
        "positive": _positive,
    },
)


def _rational(element: Element) -> fmpq:
    if element.rational is None:
        raise NotRational
    return element.rational
