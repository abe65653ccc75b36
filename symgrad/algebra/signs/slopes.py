"""Signs in one symbol by the mean value theorem, as for e^θ ≥ 1 + θ."""

from symgrad.algebra.field.elements import Element
from symgrad.algebra.sign_sets import ANY_SIGN, NON_NEGATIVE, NON_POSITIVE, Signs
from symgrad.algebra.signs import enclosure, line, witness
from symgrad.algebra.signs.on_ranges import signs
from symgrad.errors import InputError, Undecided
from symgrad.syntax.interval import Interval
from symgrad.syntax.node import Node

_DERIVATIVES = 2


def signs_by_slope(element: Element, name: str) -> Signs:
    whole = element.field.ranges[name]
    ends = [end for end in (whole.low, whole.high) if end is not None]
    anchors = dict.fromkeys([*witness.candidates(whole)[:3], *ends])
    return ANY_SIGN.intersection(*(_signs_around(element, name, anchor) for anchor in anchors))


def _sign_at(element: Element, name: str, anchor: Node) -> int | None:
    """The sign at the anchor. At an open end, that is the limit's sign if no divisor is 0 there."""
    point = {name: anchor}
    if all(enclosure.sign_at(poly, element.field, point) for poly, _ in element.bottom_factors()):
        return witness.sign_at(element, point)
    return None


def _signs_around(element: Element, name: str, anchor: Node) -> Signs:
    whole, start = element.field.ranges[name], _sign_at(element, name, anchor)
    if start is None:
        return ANY_SIGN
    found = frozenset({start} if line.contains(whole, anchor) else ())
    for side, half in ((-1, Interval(None, anchor)), (1, Interval(anchor, None))):
        part = line.intersect(whole, half)
        if part is not None:
            found |= _signs_beyond(element, name, part, anchor, side, _DERIVATIVES)
    return found


def _signs_beyond(
    element: Element, name: str, part: Interval, anchor: Node, side: int, depth: int
) -> Signs:
    """The signs on an interval that has the anchor as an open end."""
    direct = signs(element, {**element.field.ranges, name: part})
    start = _sign_at(element, name, anchor)
    if len(direct) == 1 or not depth or start is None:
        return direct
    try:
        slope = _signs_beyond(element.diff(name), name, part, anchor, side, depth - 1)
    except (InputError, Undecided):
        return direct
    change = frozenset(side * sign for sign in slope)
    for same in (NON_NEGATIVE, NON_POSITIVE):
        if change | {start} <= same:
            return direct & (frozenset({start}) if start else change)
    return direct
