"""`--for-which`: proves through `decide` that a claim holds or fails on each range found."""

from collections.abc import Sequence

from symgrad.algebra.field import polynomials
from symgrad.algebra.scalars import Scalars
from symgrad.algebra.sign_sets import ANY_SIGN, NON_ZERO, Signs
from symgrad.algebra.signs import line, witness
from symgrad.algebra.signs.curves import Curves
from symgrad.checks import regions
from symgrad.checks.regions import Failure, Parts
from symgrad.checks.unknowns.confirming import confirm, confirm_claims, holds, require
from symgrad.checks.unknowns.decompositions import Decomposition
from symgrad.errors import OutOfBudget, Undecided
from symgrad.kernel.comparisons import Comparison
from symgrad.mdp.model import Model
from symgrad.results.findings import Region
from symgrad.results.statements import Statement
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import Interval, Point, pinned
from symgrad.syntax.node import ZERO
from symgrad.syntax.operations import RELATIONS

_RELATION_OF = {signs: relation for relation, signs in RELATIONS.items()}


def for_which(statement: Statement, name: str) -> Region:
    """The region, with the values that stay undecided, unless those are all."""
    region, why = regions.search(statement, name, confirmed)
    if region.undecided and not region.intervals and not region.failing:
        raise Undecided(why)
    return region


def confirmed(model: Model, compared: Sequence[Comparison], name: str, found: Parts) -> Parts:
    """Return the parts, with each one that `decide` does not prove marked as undecided."""
    proved, undecided = list[Interval](), dict(found.undecided)
    for piece in (*found.holding, *found.failures):
        there = model.restricted({name: piece})
        try:
            if piece in found.holding:
                for left, right, allowed, _ in compared:
                    confirm(there, left, _RELATION_OF[allowed], right)
            else:
                failure = found.failures[piece]
                _confirm_failure(there, compared[failure.condition], name, failure)
            proved.append(piece)
        except OutOfBudget:
            raise
        except Undecided as error:
            undecided[piece] = str(error)
    # A region takes all that is left to fail.
    require(not line.outside(model.ranges[name], [*proved, *undecided]))
    holding = [piece for piece in found.holding if piece in proved]
    return Parts(holding, {piece: undecided[piece] for piece in regions.in_order(undecided)}, {})


def _confirm_failure(model: Model, failed: Comparison, name: str, failure: Failure) -> None:
    """Confirm that at each value of the symbol, some values of the others break the comparison."""
    difference = nodes.sub(failed.left, failed.right)

    def fixing(point: Point) -> Model:
        point = {other: value for other, value in point.items() if other != name}
        require(all(line.contains(model.ranges[other], point[other]) for other in point))
        return model.restricted(pinned(point))

    if len(failure.points) == 1:
        confirm(fixing(*failure.points), difference, _opposite(failed.allowed), ZERO)
    elif failure.points:
        # The difference is continuous, so it is 0 somewhere between the two.
        require(failed.allowed == NON_ZERO)
        confirm_claims(model, [nodes.call("is_continuous", difference)])
        for point, relation in zip(failure.points, "<>", strict=True):
            confirm(fixing(point), difference, relation, ZERO)
    elif failure.corner:
        # A sign that is strictly wrong in a limit is wrong nearby.
        value, field = failure.difference, failure.difference.field
        top = polynomials.expanded(value.top, field.generator_nodes())
        scale = field.element(field.one.top, value.bottom).node()
        confirm(model, difference, "==", nodes.mul(top, scale))
        if not holds(model, scale, ">", ZERO):
            confirm(model, scale, "<", ZERO)
            top = nodes.neg(top)
        require(failed.allowed != NON_ZERO)
        limit = nodes.substitute(top, failure.corner)
        confirm(model, limit, _opposite(failed.allowed | {0}), ZERO)
    else:
        others = {other: span for other, span in model.ranges.items() if other != failure.along}
        there = fixing(witness.complete({}, others))
        value = Scalars(there.ranges, as_written=there.as_written).adopt(failure.difference)
        for each in Decomposition(there, difference, Curves(value, failure.along, name)).slices():
            require(any(part.sign not in failed.allowed for part in each.parts))


def _opposite(allowed: Signs) -> str:
    return _RELATION_OF[ANY_SIGN - allowed]
