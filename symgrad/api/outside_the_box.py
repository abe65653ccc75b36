"""A loss that branches may be known only on a box. This looks for a witness outside that box.

The loss is traced afresh at single points, where every branch has a known side.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

from symgrad.algebra.signs import line
from symgrad.api.deciding import decided
from symgrad.api.traced import narrower_ranges, with_origin
from symgrad.engine.interpreters.closed import ClosedFormInterpreter
from symgrad.engine.interpreters.points import varied_points
from symgrad.errors import InputError, OutOfBudget, Undecided
from symgrad.mdp.model import Model
from symgrad.render.document.wording import relation_text
from symgrad.results.findings import Audit, Finding, Multiple
from symgrad.results.origins import origins
from symgrad.results.statements import Quantifier, Scope
from symgrad.runtime.work import OPTIONAL_WORK, attempt, progress
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import Ranges, pinned
from symgrad.syntax.node import Node

T = TypeVar("T")

# For all points together: a few seconds' work.
_WORK = 20 * OPTIONAL_WORK


def settles_wider_ranges(finding: Finding) -> bool:
    """Return whether the finding has a witness, which serves on any wider ranges too."""
    if finding.statement.quantifier is Quantifier.SOME:
        return finding.ruling == "proved"
    return finding.ruling == "refuted" and finding.claim.op != "never_gradient"


def finding_outside(
    inside: Finding, asked: Model, at_point: Callable[[Ranges], Finding]
) -> Finding | None:
    """Return a finding at one point that settles the claim on all of the ranges, if any does."""
    if inside.claim.op == "never_gradient":
        return None
    witnessed = filter(settles_wider_ranges, _outside(inside.scope, asked, at_point))
    found = attempt(_WORK, lambda: next(witnessed, None))
    if found is None:
        return None
    return found.with_remarks(_explained(found.claim, inside))


def audit_outside(inside: Audit, asked: Model, at_point: Callable[[Ranges], Audit]) -> Audit:
    """Return the audit on the box, less each verdict that fails at a point outside it."""
    ascent, shown = inside.ascent, inside

    def look() -> None:
        nonlocal ascent, shown
        for there in _outside(inside.scope, asked, at_point):
            if ascent.ruling != "refuted" and there.ascent.ruling == "refuted":
                ascent = there.ascent
            if shown.relation != "not-gradient" and there.relation == "not-gradient":
                shown = there
            elif shown is inside and _breaks_the_proportion(inside, there):
                why = f"for {narrower_ranges(inside.scope.ranges, asked)}, {relation_text(inside)}"
                symmetry = Finding.undecided(there.equality.statement, why)
                shown = replace(there, multiple=Multiple("undecided"), symmetry=symmetry)
            if ascent.ruling == "refuted" and shown.relation == "not-gradient":
                return

    if ascent.ruling != "refuted" or shown.relation != "not-gradient":
        attempt(_WORK, look)
    if shown is inside:
        return replace(inside, ascent=ascent)
    if ascent.ruling == "proved":
        why = f"it never opposes the gradient for {narrower_ranges(inside.scope.ranges, asked)}"
        ascent = Finding.undecided(ascent.statement, f"{why}, and elsewhere that is not known")
    return replace(shown, update=_explained(shown.update, inside), ascent=ascent)


def _outside(box: Scope, asked: Model, at_point: Callable[[Ranges], T]) -> Iterator[T]:
    """Yield the answers at some simple points outside the box."""
    for point in varied_points(ClosedFormInterpreter.of(asked, [])):
        if all(line.contains(box.ranges[name], value) for name, value in point.items()):
            continue
        progress("looking for a witness outside the box")
        try:
            yield at_point(pinned(point))
        except OutOfBudget:
            raise
        except (InputError, Undecided):
            # A point at which the update has no known value is no witness.
            continue


def _breaks_the_proportion(inside: Audit, there: Audit) -> bool:
    """Whether the update is a positive multiple of the gradient on the box, and not that there."""
    if inside.relation not in ("equal", "positive-multiple") or there.equality.ruling != "refuted":
        return False
    factor = nodes.ONE if inside.relation == "equal" else inside.factor
    if factor is None:
        return there.multiple is not None and there.multiple.ruling == "refuted"
    update, gradient = there.equality.claim.args
    scaled = nodes.call("==", update, nodes.mul(factor, gradient))
    try:
        return decided(there.equality.statement.claiming(scaled)).ruling == "refuted"
    except InputError:
        # The factor has a pole there.
        return False


def _explained(formula: Node, inside: Finding | Audit) -> Node:
    """Return a formula that was traced at a point, with the reason that it is known only there."""
    reasons = {origin.label: origin.narrowed_because for origin in origins(inside)}

    def explain(node: Node) -> Node:
        if node.op != "traced" or not reasons.get(node.name):
            return node
        why = f"{reasons[node.name]}, so a witness was sought at single points"
        return with_origin(node, narrowed_because=why)

    return nodes.rewrite(formula, explain)
