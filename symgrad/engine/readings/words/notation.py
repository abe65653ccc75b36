"""Prints a normal form in matrix notation."""

from symgrad.algebra.field import polynomials
from symgrad.algebra.field.elements import Element
from symgrad.engine.lowering import PI, R
from symgrad.engine.readings.words.letters import (
    CHANGE_OF_MEASURE,
    CLOSE,
    ONES,
    OPEN,
    STATIONARY,
    Letter,
    NormalForm,
    word_key,
)
from symgrad.engine.readings.words.monomials import Monomial, base_of
from symgrad.engine.readings.words.normal_form import Words
from symgrad.syntax import node as nodes
from symgrad.syntax.node import Node
from symgrad.syntax.operations import GUARDED, MODEL_OPS
from symgrad.syntax.pretty import pretty
from symgrad.syntax.text import split_sign

_MOST_LEMMAS = 10


def lemmas(words: Words) -> list[tuple[Node, Node]]:
    """The steps on the way to a normal form, as far as they are short enough to help."""
    if words.continuing:
        # Its sums of weight 1 are formal, and no equations by themselves.
        return []
    found = [
        (nodes.rewrite(left, _as_written), nodes.rewrite(right, _as_written))
        for left, right in words.vectors.slopes.taken.items()
    ]
    for product, vector in words.vectors.solved.items():
        quantity = nodes.rewrite(nodes.mul(*product), _as_written)
        if quantity is not nodes.ZERO and not any(scalars for scalars, _ in vector):
            form: NormalForm = {(word,): value for (_, word), value in vector.items()}
            found.append(
                (nodes.call("from_state", quantity), matrix_notation(words, form, from_start=False))
            )
    return [
        (left, right)
        for left, right in found
        if len(pretty(left)) <= 60
        and len(pretty(right)) <= 220
        and "by_sign" not in left.ops | right.ops
    ][:_MOST_LEMMAS]


def _as_written(node: Node) -> Node:
    """Undoes one step of lowering, and drops derivatives that are 0 by hypothesis."""
    first = node.args[0] if node.args else None
    match node.op:
        case "partial" if first is R or not node.ops & (MODEL_OPS - {"table"}):
            return nodes.ZERO
        case "mul" if nodes.ZERO in node.args:
            return nodes.ZERO
        case "ahead" | "discounted" | "neg" if first is nodes.ZERO:
            return nodes.ZERO
        case "add":
            return nodes.add(*node.args)
        case "discounted" if node.args[1] is nodes.ONE:
            return nodes.call("total", node.args[0])
        case "discounted" if node.args == (R, nodes.GAMMA):
            return Node("G")
        case "div" if (
            first is not None and first.op == "partial" and first.args == (node.args[1],) == (PI,)
        ):
            return nodes.component(Node("psi"), node.args[0].name)
        case "positive":
            return node.args[0]
    return Node(node.op, node.args) if node.op in GUARDED else node


def matrix_notation(words: Words, form: NormalForm, from_start: bool = True) -> Node:
    terms = []
    for key in sorted(form, key=lambda product: [word_key(word) for word in product]):
        letters = [letter for word in key for letter in word]
        second = {len(letters) - 1 - k for k, letter in enumerate(letters) if letter == CLOSE}
        parts = _with_poles_apart(words, form[key], len(letters))
        for scale, gaps in (term for part in parts for term in _separated(words, part, second)):
            factors = []
            for position, letter in enumerate(letters):
                is_first = position == 0 or letters[position - 1].kind == "v"
                if from_start and is_first and letter != STATIONARY:
                    factors.append(nodes.label("d₀"))
                factors += [*gaps.get(len(letters) - 1 - position, ()), _letter(letter)]
            negative, magnitude = split_sign(scale)
            term = nodes.mul(magnitude, *factors)
            terms.append(nodes.neg(term) if negative else term)
    return nodes.add(*terms)


def _with_poles_apart(words: Words, value: Element, gaps: int) -> list[Element]:
    """Split the value so that the deviation matrix is alone at its position in each term."""
    parts = [value]
    for gap in range(gaps if words.continuing else 0):
        split = [words.gaps.at_one(part, gap) for part in parts]
        parts = [term for poles, rest in split for term in (rest, *poles) if term]
    return parts


def _separated(
    words: Words, value: Element, second: set[int]
) -> list[tuple[Node, dict[int, list[Node]]]]:
    """Expand a function of the x_k into terms: a coefficient, and the matrices at each position.

    The positions in `second` hold functions of the second policy's matrix.
    """
    field = value.field
    resolvents: dict[int, list[Node]] = {}
    scale = field.one
    for poly, power in value.bottom_factors():
        constant = field.element(poly)
        if (found := words.gaps.resolvent(poly)) is not None:
            gap, constant, weight = found
            resolvent = Node("resolvent", [weight.node()])
            if gap in second:
                ratio = nodes.mul(weight.node(), _monomial(CHANGE_OF_MEASURE))
                resolvent = Node("letter", [ratio], "N")
            elif words.continuing and weight.rational == 1:
                resolvent = nodes.label("H")
            resolvents.setdefault(gap, []).append(nodes.power(resolvent, power))
        scale *= constant**-power
    terms = [(value.top, resolvents)]
    for index, gap in words.gaps.numbers.items():
        terms = [
            (coefficient, {**gaps, gap: [*_power_of_p(degree, gap in second), *gaps.get(gap, [])]})
            for poly, gaps in terms
            for degree, coefficient in enumerate(polynomials.coefficients_in(poly, index))
            if coefficient
        ]
    return [((field.element(poly) * scale).node(), gaps) for poly, gaps in terms]


def _power_of_p(degree: int, of_the_second: bool) -> list[Node]:
    matrix = _letter(Letter("M", CHANGE_OF_MEASURE)) if of_the_second else nodes.label("P")
    return [nodes.power(matrix, degree)] if degree else []


def _letter(letter: Letter) -> Node:
    if letter in (OPEN, CLOSE):
        return nodes.ONE
    if letter == STATIONARY:
        return nodes.label("d")
    if letter in (ONES, Letter("v", ((R, 1),))):
        return nodes.label("𝟙" if letter == ONES else "r")
    return Node("letter", [_monomial(letter.monomial)], letter.kind)


def _monomial(monomial: Monomial) -> Node:
    """The monomial as a tree, with ∂π/π written as ψ."""
    spare = dict(monomial).get(PI, 0)
    scores, others, below = [], [], []
    for atom, power in monomial:
        if atom.op == "partial" and atom.args[0] is PI:
            scores.append(nodes.power(nodes.component(Node("psi"), base_of(atom)[1][0]), power))
            spare += power
        elif atom is not PI and power > 0:
            others.append(nodes.power(nodes.rewrite(atom, _as_written), power))
        elif atom is not PI:
            below.append(nodes.power(atom, -power))
    if spare > 0:
        others.append(nodes.power(PI, spare))
    if spare < 0:
        below.append(nodes.power(PI, -spare))
    return nodes.div(nodes.mul(*scores, *others), nodes.mul(*below))
