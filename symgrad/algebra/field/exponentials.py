"""exp, sigmoid and softmax in terms of as few generators as possible.

The probabilities of a softmax are generators themselves, which keeps linear solves small. Exponents
are reduced to a basis over ℚ by Gaussian elimination, so that e^{2θ}, e^{θ+1} and σ(θ₁+θ₂) can be
written in the generators that are already there.

With decimal features that would take powers in the hundreds. So with `as_written` each probability
gets its own generator, and only the simplest relations are used. Ignoring a relation is always
sound, but a zero may then go unrecognised.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

from flint import fmpq

from symgrad.algebra.field.elements import Element, Exponent, Field, Generator
from symgrad.errors import InputError
from symgrad.runtime import limits
from symgrad.syntax import node as nodes
from symgrad.syntax.node import Node
from symgrad.syntax.text import split_sign, text

# e^100 is better off as a generator than as the hundredth power of e.
_CONSTANT_POWER = 32
# The highest power of σ(θ)'s odds that σ(kθ) is written in, even with `as_written`.
_SMALL_POWER = 8

K = TypeVar("K")
_Combination = dict[int, fmpq]
# An echelon form of the basis: pivot → its rank, its row, and that row in the basis.
_Rows = dict[Node, tuple[int, Exponent, _Combination]]


def plus_multiple(left: dict[K, fmpq], right: dict[K, fmpq], scale: fmpq | int) -> dict[K, fmpq]:
    total = dict(left)
    for key, value in right.items():
        total[key] = total.get(key, 0) + value * scale
    return {key: value for key, value in total.items() if value}


def exponent_node(exponent: Exponent) -> Node:
    terms = []
    for key in sorted(exponent, key=lambda key: (key is nodes.ONE, text(key))):
        scale = abs(exponent[key])
        term = nodes.div(nodes.mul(nodes.number(int(scale.p)), key), nodes.number(int(scale.q)))
        terms.append(term if exponent[key] > 0 else nodes.neg(term))
    return nodes.add(*sorted(terms, key=lambda term: split_sign(term)[0]))


def _leads_negative(exponent: Exponent) -> bool:
    return bool(exponent[min(exponent, key=lambda key: (key is nodes.ONE, text(key)))] < 0)


def _in_one_symbol(exponent: Exponent) -> bool:
    return sum("symbol" in key.ops for key in exponent) <= 1


class Exponentials:
    def __init__(self, field: Field, evaluate: Callable[[Node], Element], as_written: bool) -> None:
        self._field, self._evaluate, self._as_written = field, evaluate, as_written
        self._rows: _Rows = {}
        # For each exponent of the basis: its exponential, and the softmax that it came from.
        self._powers: list[Callable[[], Element]] = []
        self._origins: list[object] = []
        # The exponentials of those exponents that got a generator outside the basis.
        self._outside: dict[frozenset[tuple[Node, fmpq]], Callable[[], Element]] = {}
        self._softmaxes: dict[tuple[object, ...], list[Element]] = {}
        self._logits: dict[int, Sequence[Exponent]] = {}
        # For each monomial in an exponent: the gcd of its coefficients so far, and the largest.
        self._steps: dict[Node, tuple[fmpq, fmpq]] = {}
        self._fractional: set[Node] = set()

    @property
    def ignores_relations(self) -> bool:
        """Whether some generators are functions of others, without the field's knowing it."""
        return bool(self._outside)

    def finer_basis(self) -> list[Exponent]:
        """Exponents to start afresh from, so that more are related. Empty if there are none."""
        if not self._as_written:
            return [{key: step} for key, (step, _) in self._steps.items() if self._fractional]
        return [
            {key: step}
            for key, (step, largest) in self._steps.items()
            if key in self._fractional and "symbol" in key.ops and largest <= _SMALL_POWER * step
        ]

    def _note(self, exponent: Exponent) -> None:
        for key, value in exponent.items():
            if "symbol" in key.ops and abs(value) > limits.EXPONENT:
                raise InputError(f"a coefficient in an exponent is beyond ±{limits.EXPONENT:,}")
            if not self._as_written or _in_one_symbol(exponent):
                step, largest = self._steps.get(key, (value, abs(value)))
                step = fmpq(math.gcd(int(step.p), int(value.p)), step.q.lcm(value.q))
                self._steps[key] = step, max(largest, abs(value))

    def _in_basis(self, exponent: Exponent) -> _Combination | None:
        """The exponent as an integer combination of the basis, if it is one that is worth using."""
        rest, powers = self._reduce(exponent, {})
        if rest:
            return None
        size = sum(abs(power) for power in powers.values())
        is_huge_constant = list(exponent) == [nodes.ONE] and size > _CONSTANT_POWER
        if is_huge_constant or any(power.q != 1 for power in powers.values()):
            if not self._as_written or _in_one_symbol(exponent):
                self._fractional.update(exponent)
            return None
        if not self._as_written or (_in_one_symbol(exponent) and size <= _SMALL_POWER):
            return powers
        # Such as the same softmax with its actions in another order.
        of_one_softmax = size <= 2 and len({self._origins[rank] for rank in powers}) == 1
        return powers if of_one_softmax else None

    def _reduce(self, exponent: Exponent, extra: _Rows) -> tuple[Exponent, _Combination]:
        combination: _Combination = {}
        while found := [
            (key, known) for key in exponent if (known := self._rows.get(key) or extra.get(key))
        ]:
            pivot, (_, row, in_basis) = min(found, key=lambda pair: pair[1][0])
            scale = exponent[pivot] / row[pivot]
            exponent = plus_multiple(exponent, row, -scale)
            combination = plus_multiple(combination, in_basis, scale)
        return exponent, combination

    def _new_rows(self, exponents: Sequence[Exponent]) -> _Rows | None:
        """The rows that these would add to the basis, if they are independent of it."""
        rows: _Rows = {}
        for rank, exponent in enumerate(exponents, len(self._powers)):
            rest, combination = self._reduce(exponent, rows)
            if not rest:
                return None
            rows[next(iter(rest))] = rank, rest, plus_multiple({rank: fmpq(1)}, combination, -1)
        return rows

    def value(self, exponent: Exponent) -> Element:
        return self._field.sum(self._evaluate(key).times(scale) for key, scale in exponent.items())

    def _slope(self, exponent: Exponent, name: str) -> Element:
        plain = self._field.number(exponent.get(nodes.symbol(name), 0))
        others = {key: scale for key, scale in exponent.items() if key.op != "symbol"}
        return plain + self.value(others).diff(name)

    def exp(self, exponent: Exponent) -> Element:
        if not exponent:
            return self._field.one
        if _leads_negative(exponent):
            return self.exp(plus_multiple({}, exponent, -1)).inverse()
        self._note(exponent)
        if (powers := self._in_basis(exponent)) is not None:
            parts = (self._powers[rank]() ** int(power.p) for rank, power in powers.items())
            return math.prod(parts, start=self._field.one)
        if known := self._outside.get(frozenset(exponent.items())):
            return known()
        node = nodes.call("exp", exponent_node(exponent))
        value: Element = self._field.adjoin(
            Generator(node, lambda name: value * self._slope(exponent, name), exponent)
        )
        self._record([exponent], [lambda: value], node)
        return value

    def _record(
        self, exponents: list[Exponent], powers: list[Callable[[], Element]], origin: object
    ) -> None:
        """Remember new generators: in the basis if their exponents are independent of it."""
        rows = self._new_rows(exponents)
        if rows is None:
            for exponent, power in zip(exponents, powers, strict=True):
                self._outside.setdefault(frozenset(exponent.items()), power)
        else:
            self._rows.update(rows)
            self._powers += powers
            self._origins += [origin] * len(powers)

    def _needs_own_generators(self, log_odds: list[Exponent]) -> bool:
        if self._new_rows(log_odds) is not None:
            return True
        distinct = {frozenset(relative.items()) for relative in log_odds if relative}
        on_a_line = len(log_odds) > 1 and _in_one_symbol(
            {k: c for relative in log_odds for k, c in relative.items()}
        )
        # New generators would hide the relations among the probabilities of this one softmax.
        if not self._as_written or len(distinct) < len(log_odds) or on_a_line:
            return False
        return not all(
            self._in_basis(relative) is not None or frozenset(relative.items()) in self._outside
            for relative in log_odds
        )

    def softmax(self, logits: Sequence[Exponent]) -> list[Element]:
        field = self._field
        log_odds = [plus_multiple(logit, logits[-1], -1) for logit in logits[:-1]]
        if len(log_odds) == 1 and log_odds[0] and _leads_negative(log_odds[0]):
            return self.softmax(logits[::-1])[::-1]
        for relative in log_odds:
            self._note(relative)
        key = tuple(frozenset(relative.items()) for relative in log_odds)
        if key in self._softmaxes:
            return self._with_last(self._softmaxes[key], len(logits))
        if not self._needs_own_generators(log_odds):
            weights = [*map(self.exp, log_odds), field.one]
            scale = field.sum(weights).inverse()
            return [weight * scale for weight in weights]
        indices = tuple(range(len(field.generators), len(field.generators) + len(log_odds)))
        probabilities = self._softmaxes[key] = list[Element]()

        def derivative(action: int) -> Callable[[str], Element]:
            def along(name: str) -> Element:
                slopes = [self._slope(relative, name) for relative in log_odds]
                average = field.sum(
                    probability * slope
                    for probability, slope in zip(probabilities, slopes, strict=False)
                )
                return probabilities[action] * (slopes[action] - average)

            return along

        def odds(action: int) -> Callable[[], Element]:
            return lambda: probabilities[action] / self._with_last(probabilities, len(logits))[-1]

        for action, relative in enumerate(log_odds):
            if len(log_odds) == 1:
                node, exponent = nodes.call("sigmoid", exponent_node(relative)), relative
            else:
                node, exponent = Node("softmax", map(exponent_node, logits), action), None
            probabilities.append(
                field.adjoin(Generator(node, derivative(action), exponent, softmax_group=indices))
            )
        self._record(log_odds, [odds(action) for action in range(len(log_odds))], indices)
        self._logits.update(dict.fromkeys(indices, (*log_odds, {})))
        return self._with_last(probabilities, len(logits))

    def _with_last(self, probabilities: list[Element], count: int) -> list[Element]:
        # Arithmetic can be stopped by the work meter, so it comes after all that is recorded.
        if len(probabilities) < count:
            probabilities.append(self._field.one - sum(probabilities, self._field.zero))
        return probabilities

    def known_log(self, positive: Element) -> tuple[Element, Element] | None:
        """(x, y) with log(positive) = x + log(y), for an exponential or a softmax's entry."""
        field = self._field
        used = positive.used()
        generator = field.generators[used[0]]
        if generator.node.op == "exp" and generator.exponent is not None:
            alone = not positive - field.generator(used[0])
            return (self.value(generator.exponent), field.one) if alone else None
        if not generator.softmax_group:
            return None
        probabilities = [field.generator(index) for index in generator.softmax_group]
        probabilities.append(field.one - sum(probabilities, field.zero))
        logits = self._logits[used[0]]
        for probability, logit in zip(probabilities[1:], logits[1:], strict=True):
            if not positive - probability:
                return self.value(plus_multiple(logit, logits[0], -1)), probabilities[0]
        return None
