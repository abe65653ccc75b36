"""Trees as a person would write them: γ·σ(θ₁)·(1 − σ(θ₂))."""

from symgrad.syntax import node as nodes
from symgrad.syntax import operations
from symgrad.syntax.names import SUBSCRIPTS, SUPERSCRIPTS, pretty_name
from symgrad.syntax.node import INDICES, Node
from symgrad.syntax.operations import OPERATIONS
from symgrad.syntax.rules import Rules
from symgrad.syntax.text import (
    ATOM,
    POWER,
    PRODUCT,
    SUM,
    TEXT_RULES,
    Bound,
    Printer,
    PrintRule,
    indexed,
    infix,
    root_polynomial,
)


class _Pretty(Printer):
    minus, times = "−", "·"

    def rule(self, op: str) -> PrintRule:
        return _RULES[op]

    def name(self, name: str) -> str:
        return pretty_name(name)

    def operation(self, op: str) -> str:
        return OPERATIONS[op].pretty or pretty_name(op)


def named_potential(vector: Node) -> str | None:
    """F, for a vector that was given the name ∇F. Its partials print as second ones of F."""
    if vector.op == "named" and vector.name.startswith("∇") and " " not in vector.name:
        return vector.name.removeprefix("∇") or None
    return None


def property_words(op: str) -> str:
    """What follows a formula in a claim about it, where no scope is printed."""
    words = str(OPERATIONS[op].words)
    return f"{words} for some values" if OPERATIONS[op].existential else words


def _subscript(rank: int) -> str:
    return str(rank + 1).translate(SUBSCRIPTS)


def _power(printer: Printer, node: Node) -> Bound:
    return printer.show(node.args[0], ATOM) + str(node.exponent).translate(SUPERSCRIPTS), POWER


def _entry(printer: Printer, node: Node) -> Bound:
    quantity, place = node.entry
    heads = {"d": "d_γ", "stationary": quantity, "V_star": "V*_γ"}
    head = heads.get(quantity) or printer.operation(quantity)
    return f"{head}({', '.join(place)})", ATOM


def _softmax(printer: Printer, node: Node) -> Bound:
    return f"softmax{_subscript(node.component_index)}({printer.listed(node.args)})", ATOM


def _root(printer: Printer, node: Node) -> Bound:
    polynomial = printer.show(root_polynomial(node, nodes.symbol("x")))
    return f"root{_subscript(node.root.rank)}({polynomial})", ATOM


def _component(printer: Printer, node: Node) -> Bound:
    operand, indices = indexed(node)
    if set(indices) <= set(INDICES):
        shown, script = printer.show(operand, ATOM), "".join(indices)
        subscripted = "_" in shown and not shown.endswith(")")
        return f"({shown})_{script}" if subscripted else f"{shown}_{script}", ATOM
    shown = printer.show(operand, POWER if operand.op == "grad" else ATOM)
    return f"{shown}[{', '.join(map(pretty_name, indices))}]", ATOM


def _partial(printer: Printer, node: Node) -> Bound:
    inner, outer = node.args[0], pretty_name(node.name)
    if node.name in INDICES:
        least = PRODUCT if inner.op == "partial" else ATOM
        return f"∂_{node.name} {printer.show(inner, least)}", PRODUCT
    if inner.op == "component" and (potential := named_potential(inner.args[0])):
        return f"∂²{potential}/∂{outer}∂{pretty_name(inner.name)}", PRODUCT
    if inner.op == "partial":
        return f"∂²{printer.show(inner.args[0], ATOM)}/∂{outer}∂{pretty_name(inner.name)}", PRODUCT
    return f"∂{printer.show(inner, ATOM)}/∂{outer}", PRODUCT


def _property(printer: Printer, node: Node) -> Bound:
    return f"{printer.show(node.args[0])} {property_words(node.op)}", ATOM


def _interval(printer: Printer, node: Node) -> Bound:
    return node.name[0] + printer.listed(node.args) + node.name[1], ATOM


def _within(printer: Printer, node: Node) -> Bound:
    return f"{printer.listed(node.args[:-1])} ∈ {printer.show(node.args[-1])}", SUM


_RULES: Rules[PrintRule] = Rules(
    "terminal notation",
    operations.ALL,
    {
        **TEXT_RULES.rules,
        **dict.fromkeys(operations.PROPERTIES, _property),
        **dict.fromkeys(["named", "place", "code", "traced"], lambda _, node: (node.name, ATOM)),
        "pow": _power,
        "root": _root,
        "softmax": _softmax,
        "sqrt": lambda p, node: ("√" + p.show(node.args[0], ATOM), POWER),
        "entry": _entry,
        "grad": lambda p, node: ("∇" + p.show(node.args[0], ATOM), POWER),
        "partial": _partial,
        "vector": lambda p, node: (f"({p.listed(node.args)})", ATOM),
        "component": _component,
        "state_sum": lambda p, node: (f"Σ_s {p.show(node.args[0], PRODUCT)}", PRODUCT),
        "from_state": lambda p, node: (f"E({p.show(node.args[0])} | S = ·)", ATOM),
        "resolvent": lambda p, node: (f"N_{p.show(node.args[0], ATOM)}", ATOM),
        "letter": lambda p, node: (f"{node.name}[{p.show(node.args[0])}]", ATOM),
        "interval": _interval,
        "within": _within,
        "approx": infix,
    },
)


def pretty(node: Node) -> str:
    return _Pretty().show(node)


def brief(node: Node, limit: int = 100) -> str:
    """The tree as `pretty` prints it, cut short for a message."""
    shown = pretty(node)
    return shown if len(shown) <= limit else shown[:limit] + "…"


def pretty_point(point: dict[str, Node], limit: int = 12) -> str:
    parts = [f"{pretty_name(name)} = {brief(value)}" for name, value in point.items()]
    return ", ".join(parts[:limit]) + (", …" if len(parts) > limit else "")
