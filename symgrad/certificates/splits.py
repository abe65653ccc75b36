"""The points at which a claim's branches and ranks change, for the verifier's cases."""

from functools import cmp_to_key

from symgrad.algebra.signs.constants import compare
from symgrad.engine.cases import by_cases, closed_forms
from symgrad.mdp.model import Model
from symgrad.syntax.node import Node
from symgrad.syntax.text import text


def splits(model: Model, claim: Node) -> dict[str, list[str]]:
    """For each symbol that the engine splits, the points in rising order."""
    cases = by_cases(
        model, [claim], lambda interpreter: [closed_forms(interpreter, x) for x in claim.args]
    )
    points: dict[str, list[Node]] = {}
    for ranges, _ in cases.results:
        for name, span in ranges.items():
            known = points.setdefault(name, [])
            if span.point is not None and all(compare(span.point, x) for x in known):
                known.append(span.point)
    rising = cmp_to_key(compare)
    return {name: [text(x) for x in sorted(known, key=rising)] for name, known in points.items()}
