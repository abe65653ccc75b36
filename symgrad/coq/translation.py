"""A model and its formulas as terms. What the library has no words for is refused here."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from symgrad.coq import terms
from symgrad.coq.shares import Shares, linear_logit
from symgrad.coq.syntax import OutOfScope
from symgrad.coq.terms import Index, Term, Weight
from symgrad.errors import how_to_fix
from symgrad.mdp.model import Model
from symgrad.runtime import limits
from symgrad.syntax import node as nodes
from symgrad.syntax.definitions import by_definition
from symgrad.syntax.interval import fixed_in
from symgrad.syntax.node import OWN_POLICY, Node, Sampling
from symgrad.syntax.numbers import rational
from symgrad.syntax.operations import STEP_OPS
from symgrad.syntax.pretty import brief
from symgrad.syntax.text import split_sign

# A polynomial with so many terms gets a name in the statement.
_NAMED_TERMS = 6
_SIGNALS = {"R": "Reward", "G": "Return", "V": "StateValue", "Q": "ActionValue"}
_ENTRIES = {"V": "ValueOf", "Q": "ActionValueOf", "d": "Weighting"}
_OBJECTIVES = {"J_gamma": Weight.DISCOUNTED, "J": Weight.UNDISCOUNTED}
_SCORES = (Node("psi"), nodes.call("grad", nodes.call("log", Node("pi"))))


class Move(NamedTuple):
    probability: Fraction
    reward: Fraction
    to: str


class Choice(NamedTuple):
    action: str
    policy: Term
    moves: tuple[Move, ...]


class Translation:
    """Of one model, in which each symbol but the discount and the parameters has a value."""

    def __init__(self, model: Model) -> None:
        rows = model.transitions
        if not rows:
            raise OutOfScope("Coq checks a result on one model, and this one speaks of none")
        if model.discount_symbol in model.parameters:
            raise OutOfScope("the discount is a parameter, and the Coq library keeps the two apart")
        count = sum(len(moves) for row in rows.values() for moves in row.values())
        if count > limits.COQ_TRANSITIONS:
            raise OutOfScope(f"the model has more than {limits.COQ_TRANSITIONS:,} transitions")
        self.model = model
        self.shares = Shares()
        # The polynomials that have names, each after those that it uses.
        self.named: dict[Node, Term] = {}
        self._shares: dict[Node, Term] = {}
        self._sums: dict[str, str] = {}
        self._fixed = {
            nodes.symbol(name): value
            for name, value in fixed_in(model.ranges).items()
            if name not in model.parameters
        }
        # Its symbol, or its value if it has one.
        self.discount = nodes.substitute(model.discount, self._fixed)
        if model.discount_symbol is None:
            self.discount = nodes.number(self._constant(model.discount, "the discount"))
        self.start = {s: self._constant(p, "a start probability") for s, p in model.start.items()}
        self.rows = {state: [self._choice(state, a) for a in row] for state, row in rows.items()}

    def _constant(self, node: Node, role: str) -> Fraction:
        node = nodes.substitute(node, self._fixed)
        if (value := rational(node)) is not None:
            return value
        free = sorted(set(nodes.names_in("symbol", node)).difference(self.model.parameters))
        advice = f"; {how_to_fix(free)}" if free else ""
        raise OutOfScope(f"{role} is {brief(node)}, and must be a rational number{advice}")

    def _choice(self, state: str, action: str) -> Choice:
        written = nodes.substitute(self.model.policy[state][action], self._fixed)
        policy = self._term(written, None)
        if not policy.is_polynomial or _has_gamma(policy):
            raise OutOfScope(
                f"the policy holds {brief(written)}, and must be made of sigmoids, softmaxes and "
                "rational numbers, with no other division"
            )
        moves = tuple(
            Move(
                self._constant(outcome.probability, "a transition probability"),
                self._constant(outcome.reward, "a reward"),
                outcome.to,
            )
            for outcome in self.model.transitions[state][action]
        )
        return Choice(action, policy, moves)

    def formula(self, node: Node, index: Index | None = None) -> Term:
        """Return a scalar, or one component of a vector."""
        # A fixed discount stays a name, so that a statement reads as the claim was written.
        values = {s: x for s, x in self._fixed.items() if not self._is_gamma(s)}
        return self._term(nodes.substitute(nodes.without_remarks(node), values), index)

    def _is_gamma(self, node: Node) -> bool:
        return node.op == "symbol" and node.name in ("gamma", self.model.discount_symbol)

    def _term(self, node: Node, index: Index | None) -> Term:
        if (value := rational(node)) is not None:
            return terms.number(value)
        if node in self.named:
            return self.named[node]
        match node.op:
            case "symbol" if self._is_gamma(node):
                return Term("Gamma")
            case "symbol" if node.name not in self.model.parameters:
                raise OutOfScope(f"{brief(node)} has no value; {how_to_fix([node.name])}")
            case "symbol":
                raise OutOfScope(f"the parameter {brief(node)} stands outside a sigmoid or softmax")
            case "add":
                signed = map(split_sign, node.args)
                total = terms.signed_sum([(minus, self._term(x, index)) for minus, x in signed])
                is_long = total.is_polynomial and len(node.args) >= _NAMED_TERMS
                return self._with_a_name(node, total) if is_long else total
            case "mul":
                return terms.product([self._term(factor, index) for factor in node.args])
            case "neg":
                return terms.opposite(self._term(node.args[0], index))
            case "div":
                return _quotient(*(self._term(arg, index) for arg in node.args))
            case "pow":
                power = Term("Power", (self._term(node.args[0], index),), power=abs(node.exponent))
                return power if node.exponent >= 0 else _quotient(terms.number(1), power)
            case "sigmoid" | "softmax":
                return self._share(node)
            case "tanh":
                return self._term(by_definition(node), index)
            case _:
                return self._of_the_model(node, index)

    def _share(self, node: Node) -> Term:
        if node not in self._shares:
            logits = [linear_logit(arg, self.model.parameters) for arg in node.args]
            if node.op == "sigmoid":
                self._shares[node] = self.shares.sigmoid(logits[0])
            else:
                self._shares[node] = self.shares.softmax(logits, node.component_index)
        return self._shares[node]

    def _with_a_name(self, node: Node, polynomial: Term) -> Term:
        name = f"z{len(self.named) + 1}"
        arguments = "gamma theta" if _has_gamma(polynomial) else "theta"
        self.named[node] = Term("Named", (polynomial,), spelling=f"{name} {arguments}", name=name)
        return self.named[node]

    def _of_the_model(self, node: Node, index: Index | None) -> Term:
        parameters = self.model.parameters
        match node.op:
            case "J" | "J_gamma":
                return Term("Objective", weight=_OBJECTIVES[node.op])
            case "entry" if node.entry.quantity in _ENTRIES:
                return Term(_ENTRIES[node.entry.quantity], places=node.entry.place)
            case "entry" if node.entry.quantity == "A":
                state, action = node.entry.place
                gap = nodes.sub(nodes.entry("Q", state, action), nodes.entry("V", state))
                return self._term(gap, None)
            case "entry" if node.entry.quantity == "pi":
                state, action = node.entry.place
                return next(way.policy for way in self.rows[state] if way.action == action)
            case "component" if node.args[0].op != "hessian":
                return self._term(node.args[0], Index(node.name))
            case "vector" if index is not None and index.name is not None:
                return self._term(node.args[parameters.index(index.name)], None)
            case "dot":
                pairs = ([self._term(x, Index(name)) for x in node.args] for name in parameters)
                return terms.signed_sum([(False, terms.product(pair)) for pair in pairs])
            case "grad" if index is not None:
                return Term("Partial", (self._term(node.args[0], None),), index=index)
            case "partial" if node.name in parameters:
                return Term("Partial", (self._term(node.args[0], index),), index=Index(node.name))
            case "E" if node.sampling == Sampling():
                return self._mean(node.args[0], index)
        raise _no_words_for(node)

    def _weight(self, node: Node) -> Weight | None:
        # This comes first, so that a total stays one in the statement where the discount is 1.
        if node is nodes.ONE:
            return Weight.UNDISCOUNTED
        return Weight.DISCOUNTED if self._is_gamma(node) or node is self.discount else None

    def _mean(self, body: Node, index: Index | None) -> Term:
        if body.op in ("G", "total"):
            body = by_definition(body)
        weight = self._weight(body.args[1]) if body.op == "discounted" else None
        if weight is None:
            raise OutOfScope(
                f"a mean is of {brief(body)}, and must be of total(…) or discounted(…, gamma)"
            )
        summand = body.args[0]
        parts = map(split_sign, summand.args if summand.op == "add" else [summand])
        if not any(score in nodes.walk(summand) for score in _SCORES):
            return self._named_mean(summand, weight, None)
        means = [(minus, self._scored_mean(part, weight, index)) for minus, part in parts]
        return terms.signed_sum(means)

    def _scored_mean(self, summand: Node, weight: Weight, index: Index | None) -> Term:
        factors = list(_factors(summand))
        for place, factor in enumerate(factors):
            score = index
            if factor.op == "component":
                factor, score = factor.args[0], Index(factor.name)
            if factor in _SCORES and score is not None:
                others = nodes.mul(*factors[:place], *factors[place + 1 :])
                return self._named_mean(others, weight, score)
        return self._named_mean(summand, weight, None)

    def _named_mean(self, signal: Node, weight: Weight, score: Index | None) -> Term:
        mean = Term("Mean", (self._signal(signal),), weight=weight, index=score)
        mean.name = self._sums.setdefault(terms.sum_definition(mean), f"X{len(self._sums) + 1}")
        return mean

    def _signal(self, node: Node) -> Term:
        """Return a step quantity that is linear in the return, with no derivative in it."""
        if not node.ops & {*STEP_OPS, "stop", "grad", "partial"}:
            coefficient = self._term(node, None)
            if coefficient.is_polynomial:
                return coefficient
        match node.op:
            case "R" | "G" | "V" | "Q" if node.policy == OWN_POLICY:
                return Term(_SIGNALS[node.op])
            case "A":
                return self._signal(by_definition(node))
            case "stop":
                return self._signal(node.args[0])
            case "discounted" if node.args[0].op == "R" and self._is_gamma(node.args[1]):
                return Term("Return")
            case "ahead" if node.args[1:] in ((), (nodes.ONE,)) and node.args[0] is Node("V"):
                return Term("NextValue")
            case "add":
                signed = map(split_sign, node.args)
                return terms.signed_sum([(minus, self._signal(x)) for minus, x in signed])
            case "neg":
                return terms.opposite(self._signal(node.args[0]))
            case "mul" | "div":
                factors = sorted(map(self._signal, _factors(node, node)), key=_reads_ahead)
                if sum(map(_reads_ahead, factors)) <= 1:
                    return terms.product(factors)
        raise _no_words_for(node)


def _factors(node: Node, must_split: Node | None = None) -> Iterator[Node]:
    if node.op == "mul":
        for factor in node.args:
            yield from _factors(factor)
    elif node.op == "div" and (divisor := rational(node.args[1])):
        yield nodes.number(1 / divisor)
        yield from _factors(node.args[0])
    elif node is must_split:
        raise _no_words_for(node)
    else:
        yield node


def _quotient(top: Term, bottom: Term) -> Term:
    if bottom.form == "Number" and bottom.value:
        return terms.product([top, terms.number(1 / bottom.value)])
    return Term("Quotient", (top, bottom))


def _has_gamma(polynomial: Term) -> bool:
    return any(part.form == "Gamma" for part in polynomial.walk(into_polynomials=True))


def _reads_ahead(signal: Term) -> bool:
    return any(part.form == "Return" for part in signal.walk())


def _no_words_for(node: Node) -> OutOfScope:
    return OutOfScope(
        f"the Coq library has no words for {brief(node)}. It has V, Q, d, J, J_gamma, their "
        "derivatives, and sums over steps of psi times R, G, V and Q"
    )
