"""A formula is not continuous on its ranges if one of its operations has no value somewhere."""

import itertools
from collections.abc import Iterator

from symgrad.verifier.checks import Claim, Setting
from symgrad.verifier.formulas import Context, Reader
from symgrad.verifier.operations import CLOSED, DOMAINS
from symgrad.verifier.refusals import NotShown
from symgrad.verifier.signs import ANY, NEGATIVE, NON_ZERO, POSITIVE, Signs
from symgrad.verifier.syntax import Tree, operands_of
from symgrad.verifier.vocabulary import rank_of


def discontinuous(claim: Claim, setting: Setting) -> list[str]:
    """Check that an operand leaves its domain at the witness, or between its two points."""
    has_two = "other" in setting.evidence
    reader = setting.whole if has_two else setting.reader_at(setting.point(), setting.parameters)
    for operand, domain in _guarded(claim.operands[0], reader):
        for index in itertools.product(setting.parameters, repeat=rank_of(operand)):
            if not has_two:
                if not reader.box.signs(reader.value(operand, Context(index))) & domain:
                    return [f"witness: an operation has no value at {setting.described()}"]
            elif domain == NON_ZERO:
                # It is continuous on the box, so it is 0 between two signs.
                divisor = reader.smooth_value(operand, Context(index))
                if setting.signs_at_both_points(divisor) == {NEGATIVE, POSITIVE}:
                    points = f"{setting.described()} and at {setting.described('other')}"
                    return [f"witness: a divisor has opposite signs at {points}"]
    raise NotShown("the witness does not show that the formula is not continuous")


def _guarded(tree: Tree, reader: Reader) -> Iterator[tuple[Tree, Signs]]:
    """Yield each operand that has a domain, the innermost first.

    Inside a mean it might fail only at a step that is not taken, and inside a limit only at the
    limit's own point.
    """
    if tree[0] in CLOSED:
        return
    for operand in operands_of(tree):
        yield from _guarded(operand, reader)
    if DOMAINS.get(tree[0], ANY) != ANY:
        yield tree[1], DOMAINS[tree[0]]
    elif tree[0] == "**" and reader.value(tree[2], Context()).rational() < 0:
        yield tree[1], NON_ZERO
