"""The search for a witness by rigorous bounds. Importing this module imports SciPy."""

import itertools
import math
from collections.abc import Iterable
from fractions import Fraction

from symgrad.algebra import ball_arrays
from symgrad.algebra.ball_arrays import EVERY, NotLinear, Span
from symgrad.algebra.sign_sets import NON_ZERO
from symgrad.algebra.sparse import NoBounds
from symgrad.checks.conditions import Comparison, comparison_in
from symgrad.checks.question import Declined, Question
from symgrad.engine.readings import points
from symgrad.engine.readings.bounds import BoundsReading, layout_for
from symgrad.errors import InputError
from symgrad.results.evidence import Witness
from symgrad.runtime.work import progress
from symgrad.syntax import node as nodes
from symgrad.syntax.node import OWN_POLICY, Node

_COMPARISONS_TRIED = 3
# A smaller model is read at more points: about so many outcomes are read in all.
_OUTCOMES_READ, _FEWEST_POINTS, _MOST_POINTS = 30_000, 2, 16
# Bounds are rounded outwards, at this many digits of the gap between them.
_DIGITS = 9


def find_witness(question: Question) -> tuple[Comparison, Witness]:
    """Return a comparison that a smooth claim implies and a witness against it, or decline."""
    closed = question.reading
    try:
        layout = layout_for(closed, [question.claim])
    except InputError as error:
        # A table need be a policy only in the states that it reaches by itself.
        raise Declined(str(error)) from None
    if not layout.start:
        raise Declined("every episode starts in a terminal state")
    affordable = _OUTCOMES_READ // len(layout.steps[OWN_POLICY].outcomes)
    count = max(_FEWEST_POINTS, min(_MOST_POINTS, affordable))
    likely = list(itertools.islice(question.kind.likely_failures(question), _COMPARISONS_TRIED))
    why = "the bounds did not show it to fail at the points that were tried"
    for point in itertools.islice(points.varied_points(closed), count):
        progress("looking for a witness by bounds")
        try:
            with ball_arrays.precision():
                found = _at(question, BoundsReading(closed, layout, point), likely)
        except NoBounds as error:
            why = f"at one of the points that were tried, {error}"
        except RecursionError:
            raise Declined("the formula is nested too deeply") from None
        else:
            if found is not None:
                return found
    raise Declined(why)


def _at(
    question: Question, reading: BoundsReading, likely: list[Comparison]
) -> tuple[Comparison, Witness] | None:
    # With the last parameter left open, each stands for the comparisons in all parameters.
    whole = dict.fromkeys(
        _with_last(question, each, EVERY) if each.parameters else each for each in likely
    )
    try:
        return _first_failure(question, reading, whole)
    except NotLinear:
        return _first_failure(question, reading, likely)


def _with_last(question: Question, comparison: Comparison, name: str) -> Comparison:
    return comparison_in(question.reading, question.claim, (*comparison.parameters[:-1], name))


def _first_failure(
    question: Question, reading: BoundsReading, comparisons: Iterable[Comparison]
) -> tuple[Comparison, Witness] | None:
    for comparison in comparisons:
        left, right = reading.read(comparison.left), reading.read(comparison.right)
        place = ball_arrays.clearest(left - right, NON_ZERO - comparison.allowed)
        if place is None:
            continue
        spans = [ball_arrays.span(left, place), ball_arrays.span(right, place)]
        gap = max(spans[0][0] - spans[1][1], spans[1][0] - spans[0][1])
        if gap <= 0:
            continue
        failed, order = comparison, question.model.parameters
        if EVERY in comparison.parameters:
            failed = _with_last(question, comparison, order[place])
        if question.claim.op == "is_gradient":
            # A pair of mixed partials is named in the model's order. A matrix's entry is not.
            pair = tuple(sorted(failed.parameters, key=order.index))
            if pair != failed.parameters:
                failed = comparison_in(question.reading, question.claim, pair)
                spans.reverse()
        sides = (failed.left, failed.right)
        bounds = tuple(_rounded(side, span, gap) for side, span in zip(sides, spans, strict=True))
        return failed, Witness(reading.point, sides, (), failed.parameters, bounds=bounds)
    return None


def _rounded(side: Node, span: Span, gap: Fraction) -> tuple[Node, Node]:
    """Return short decimals around a span, with room to spare for a verifier's own bounds."""
    if side.op == "number":
        return side, side
    magnitude = math.floor(math.log10(gap.numerator) - math.log10(gap.denominator))
    unit = Fraction(10) ** (magnitude - _DIGITS)
    low, high = math.floor(span[0] / unit) - 1, math.ceil(span[1] / unit) + 1
    return nodes.number(low * unit), nodes.number(high * unit)
