"""The forms of the language that the verifier does not read."""

from symgrad.results.findings import Finding
from symgrad.syntax import node as nodes


def unread_form(finding: Finding) -> str | None:
    """The first such form in the claim, in words."""
    for node in nodes.walk(finding.claim):
        if node.op == "J_star":
            return node.op
        if node.op == "slope":
            return "a derivative in a symbol that is no parameter"
        if node.op == "entry" and node.entry.quantity == "V_star":
            return node.entry.quantity
    return None
