"""Reverse-mode differentiation in exact arithmetic: one backward pass gives a whole gradient.

A linear solve costs one transposed solve on the way back, however many parameters there are. That
is the adjoint method (Griewank and Walther, Evaluating Derivatives, 2008).

>>> from symgrad.syntax.interval import pinned
>>> from symgrad.syntax.node import number, symbol
>>> tape = Tape(Scalars(pinned({"a": number(3), "b": number(5)})), parameters=["a", "b"])
>>> a, b = tape.evaluate(symbol("a")), tape.evaluate(symbol("b"))
>>> {name: slope.rational for name, slope in sorted((a * a * b).gradient().items())}
{'a': 30, 'b': 9}
"""

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from flint import fmpq

from symgrad.algebra.field.elements import Element
from symgrad.algebra.scalars import Scalars
from symgrad.algebra.sign_sets import POSITIVE
from symgrad.algebra.solve import linear
from symgrad.algebra.solve.components import transposed
from symgrad.syntax import operations
from symgrad.syntax.definitions import by_definition
from symgrad.syntax.node import Node
from symgrad.syntax.rules import Rules

# What a value passes back: each input with the slope of the result in that input.
_Inputs = Sequence[tuple["Taped", Element]]
Gradient = dict[str, Element]

_serials = itertools.count()


class NotSmooth(Exception):
    """An operation may have no derivative at this point."""


class Taped:
    """A node of the tape: a value, with its partial derivative in each of its inputs."""

    __slots__ = ("inputs", "moves", "origin", "serial", "value")

    def __init__(
        self, value: Element, inputs: _Inputs = (), origin: "str | _Solve | None" = None
    ) -> None:
        """`origin` is the parameter that it is, or the solve that gave it."""
        self.value, self.origin = value, origin
        self.inputs = [(x, slope) for x, slope in inputs if x.moves]
        # False proves that it is constant near the point, which is more than having no slope.
        self.moves: bool = bool(self.inputs or origin)
        self.serial = next(_serials)

    def __bool__(self) -> bool:
        return self.moves or bool(self.value)

    def key(self) -> tuple[object, ...]:
        """A key, such that values with the same key are equal near the point."""
        return (self.serial,) if self.moves else self.value.key()

    def __add__(self, other: "Taped") -> "Taped":
        one = self.value.field.one
        return Taped(self.value + other.value, [(self, one), (other, one)])

    def __sub__(self, other: "Taped") -> "Taped":
        return self + other.times(-1)

    def __mul__(self, other: "Taped") -> "Taped":
        if not (self and other):
            return Taped(self.value.field.zero)
        return Taped(self.value * other.value, [(self, other.value), (other, self.value)])

    def times(self, scale: fmpq | int) -> "Taped":
        return Taped(self.value.times(scale), [(self, self.value.field.number(scale))])

    def __pow__(self, exponent: int) -> "Taped":
        if not exponent:
            return Taped(self.value.field.one)
        lower = self.value ** (exponent - 1)
        return Taped(lower * self.value, [(self, lower.times(exponent))])

    def diff(self, name: str) -> "Taped":
        raise NotSmooth

    def gradient(self) -> Gradient:
        """The slope in each parameter. One that is left out has the slope 0."""
        field = self.value.field
        pending: dict[Taped, list[Element]] = {self: [field.one]}
        found: dict[str, list[Element]] = {}
        of_solves: dict[_Solve, dict[Taped, Element]] = {}
        for part in _inputs_last(self):
            if isinstance(part, _Solve):
                passed = part.passed_back(of_solves.get(part, {}))
            else:
                weight = field.sum(pending.pop(part, ()))
                if not weight:
                    continue
                if isinstance(part.origin, _Solve):
                    of_solves.setdefault(part.origin, {})[part] = weight
                elif part.origin is not None:
                    found.setdefault(part.origin, []).append(weight)
                passed = [(x, weight * slope) for x, slope in part.inputs]
            for x, adjoint in passed:
                pending.setdefault(x, []).append(adjoint)
        return {name: field.sum(adjoints) for name, adjoints in found.items()}


class _Solve:
    """x = b + W·x. Its derivatives are those of y·(b + W·x), where y solves the adjoint system."""

    def __init__(
        self, weights: Mapping[str, Mapping[str, Taped]], constants: Mapping[str, Taped]
    ) -> None:
        self.serial = next(_serials)
        self._weights, self._constants = weights, constants
        self._field = next(iter(constants.values())).value.field
        self._matrix = {s: {to: w.value for to, w in row.items()} for s, row in weights.items()}
        values = linear.solve(self._field, self._matrix, {s: b.value for s, b in constants.items()})
        origin = self if any(x.moves for x in self.operands()) else None
        self.results = {state: Taped(value, origin=origin) for state, value in values.items()}

    def operands(self) -> Iterable[Taped]:
        yield from self._constants.values()
        for row in self._weights.values():
            yield from row.values()

    def passed_back(self, weights: Mapping[Taped, Element]) -> _Inputs:
        if not weights:
            return ()
        right = {state: weights.get(x, self._field.zero) for state, x in self.results.items()}
        back = linear.solve(self._field, transposed(self._matrix), right)
        passed = [(b, back[state]) for state, b in self._constants.items() if b.moves]
        for state, row in self._weights.items():
            moving = ((w, self.results[to].value) for to, w in row.items() if w.moves)
            passed += [(w, back[state] * x) for w, x in moving]
        return passed


def _inputs_last(result: Taped) -> list[Taped | _Solve]:
    """Every node that the result depends on, in reverse topological order."""
    seen: set[Taped | _Solve] = {result}
    stack: list[Taped | _Solve] = [result]
    while stack:
        part = stack.pop()
        if isinstance(part, _Solve):
            earlier: list[Taped | _Solve] = [x for x in part.operands() if x.moves]
        else:
            earlier = (
                [part.origin] if isinstance(part.origin, _Solve) else [x for x, _ in part.inputs]
            )
        stack += [x for x in dict.fromkeys(earlier) if x not in seen]
        seen.update(earlier)
    return sorted(seen, key=lambda part: part.serial, reverse=True)


class Tape:
    """Arithmetic on taped values, in a field where the `parameters` are numbers."""

    def __init__(self, numbers: Scalars, parameters: Collection[str]) -> None:
        self.numbers, self._parameters = numbers, parameters
        self.zero, self.one = Taped(numbers.zero), Taped(numbers.one)
        self._values: dict[Node, Taped] = {}

    def evaluate(self, node: Node) -> Taped:
        if node not in self._values:
            value = self.numbers.evaluate(node)
            if node.op == "symbol" and node.name in self._parameters:
                self._values[node] = Taped(value, origin=node.name)
            elif node.op in operations.DEFINED:
                self._values[node] = self.evaluate(by_definition(node))
            else:
                self._values[node] = self._result(node, value, [*map(self.evaluate, node.args)])
        return self._values[node]

    def sum(self, terms: Sequence[Taped]) -> Taped:
        if len(terms) == 1:
            return terms[0]
        value = self.numbers.sum([term.value for term in terms])
        return Taped(value, [(term, self.numbers.one) for term in terms])

    def dot(self, pairs: Sequence[tuple[Taped, Taped]]) -> Taped:
        pairs = [(x, y) for x, y in pairs if x and y]
        value = self.numbers.dot([(x.value, y.value) for x, y in pairs])
        return Taped(value, [each for x, y in pairs for each in ((x, y.value), (y, x.value))])

    def apply(self, node: Node, args: Sequence[Taped]) -> Taped:
        return self._result(node, self.numbers.apply(node, [arg.value for arg in args]), args)

    def _result(self, node: Node, value: Element, args: Sequence[Taped]) -> Taped:
        is_zero = (node.op == "mul" and not all(args)) or (node.op == "div" and not args[0])
        if is_zero or not any(arg.moves for arg in args):
            return Taped(value)
        slopes = _RULES[node.op](self, node, value, args)
        return Taped(value, list(zip(args, slopes, strict=True)))

    def solve(
        self, weights: Mapping[str, Mapping[str, Taped]], constants: Mapping[str, Taped]
    ) -> dict[str, Taped]:
        return _Solve(weights, constants).results if constants else {}

    def choose(self, condition: Taped, below: Taped, tie: Taped, above: Taped) -> Taped:
        """Select by the condition's sign. At a tie, all three must agree in value and gradient."""
        sign = self.numbers.sign(condition.value)
        if not sign and condition.moves:
            for gap in (below - tie, above - tie):
                if gap.value or any(gap.gradient().values()):
                    raise NotSmooth
        return {-1: below, 0: tie, 1: above}[sign]


_Args = Sequence[Taped]


def _product(tape: Tape, _: Node, __: Element, args: _Args) -> list[Element]:
    values = [arg.value for arg in args]
    return [
        math.prod([*values[:k], *values[k + 1 :]], start=tape.numbers.one) for k in range(len(args))
    ]


def _quotient(_: Tape, __: Node, value: Element, args: _Args) -> list[Element]:
    inverse = args[1].value.inverse()
    return [inverse, -value * inverse]


def _power(tape: Tape, node: Node, _: Element, args: _Args) -> list[Element]:
    zero, exponent = tape.numbers.zero, node.exponent
    return [(args[0].value ** (exponent - 1)).times(exponent) if exponent else zero, zero]


def _sqrt(tape: Tape, _: Node, value: Element, args: _Args) -> list[Element]:
    if tape.numbers.signs(args[0].value) != POSITIVE:
        raise NotSmooth
    return [(value / args[0].value).times(fmpq(1, 2))]


def _softmax(tape: Tape, node: Node, value: Element, args: _Args) -> list[Element]:
    if not node.ops <= operations.LEAVES | operations.NUMERIC:
        raise NotSmooth
    entries = (tape.numbers.evaluate(Node("softmax", node.args, k)) for k in range(len(args)))
    return [
        value - value * x if k == node.component_index else -value * x
        for k, x in enumerate(entries)
    ]


def _chosen(tape: Tape, args: _Args, choice: Taped) -> list[Element]:
    place = next(k for k, arg in enumerate(args) if arg is choice)
    return [tape.numbers.one if k == place else tape.numbers.zero for k in range(len(args))]


def _larger(tape: Tape, x: Taped, y: Taped) -> Taped:
    return tape.choose(x - y, y, x, x)


def _smaller(tape: Tape, x: Taped, y: Taped) -> Taped:
    return tape.choose(x - y, x, x, y)


def _abs(tape: Tape, _: Node, __: Element, args: _Args) -> list[Element]:
    (x,) = args
    is_kept = tape.choose(x, x.times(-1), x, x) is x
    return [tape.numbers.one if is_kept else -tape.numbers.one]


def _clip(tape: Tape, _: Node, __: Element, args: _Args) -> list[Element]:
    x, low, high = args
    return _chosen(tape, args, _smaller(tape, _larger(tape, x, low), high))


def _divide_or_zero(tape: Tape, node: Node, value: Element, args: _Args) -> list[Element]:
    if tape.numbers.sign(args[1].value):
        return _quotient(tape, node, value, args)
    if args[0] and args[1].moves:
        raise NotSmooth
    return [tape.numbers.zero] * 2


# The slope of an operation in each of its arguments, given its own value and theirs.
_RULES: Rules[Callable[[Tape, Node, Element, _Args], list[Element]]] = Rules(
    "slopes on a tape",
    operations.NUMERIC & operations.LOWERED,
    {
        "add": lambda tape, _, __, args: [tape.numbers.one] * len(args),
        "mul": _product,
        "neg": lambda tape, _, __, ___: [-tape.numbers.one],
        "div": _quotient,
        "pow": _power,
        "exp": lambda _, __, value, ___: [value],
        "log": lambda _, __, ___, args: [args[0].value.inverse()],
        "sigmoid": lambda tape, _, value, __: [value * (tape.numbers.one - value)],
        "softmax": _softmax,
        "sqrt": _sqrt,
        "positive": lambda tape, _, __, ___: [tape.numbers.one],
        "abs": _abs,
        "min": lambda tape, _, __, args: _chosen(tape, args, _smaller(tape, *args)),
        "max": lambda tape, _, __, args: _chosen(tape, args, _larger(tape, *args)),
        "clip": _clip,
        "divide_or_zero": _divide_or_zero,
        "by_sign": lambda tape, _, __, args: _chosen(tape, args, tape.choose(*args)),
    },
)
