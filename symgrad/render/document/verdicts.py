"""What to say about a decided claim: its verdict with its quantifiers, then the evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from symgrad.render.document import phrases, statements
from symgrad.render.document.blocks import (
    CONTINUED,
    Block,
    Headline,
    Inline,
    Items,
    Paragraph,
    Prose,
)
from symgrad.render.document.legible import as_node
from symgrad.render.document.phrases import equations, sentence
from symgrad.render.document.wording import (
    FURTHER_LEGEND,
    LEGEND,
    OPERATORS,
    RULES_OF_EXPANSION,
    reason_text,
)
from symgrad.results.evidence import DIFFERENCE, Because, Fact, Math, Open
from symgrad.results.findings import Asymmetry, Finding, Region
from symgrad.results.statements import Quantifier
from symgrad.syntax.interval import UNIT
from symgrad.syntax.node import ZERO, Node, sub
from symgrad.syntax.pretty import pretty

# Of several proofs in a row, only the first needs these.
SAID_ONCE = ("Notation", "Rules of expansion")
# Typeset formulas have no use for this note.
OPERATORS_LEAD = "Operators"
# Within a proof these reasons go without saying, or stand beside the closed form.
_PLAIN_REASONS = (Because.SAME_CLOSED_FORM, Because.SAME_NORMAL_FORM, Because.SIGNED)
_CHECK_WORDS = {
    "proved": ("A gradient", Quantifier.ALL),
    "refuted": ("Not a gradient", Quantifier.SOME),
}
_OPENINGS = {"proved": (), "refuted": ("the claim that ",), "undecided": ("whether ",)}
_SIGN_WORDS = {
    "<": "negative",
    ">": "positive",
    "<=": "never positive",
    ">=": "never negative",
    "!=": "never 0",
}


def _assumes(finding: Finding) -> bool:
    """Whether the verdict rests on its hypotheses. A counterexample needs none."""
    return finding.scope.model is not None or finding.witness is None


def _headline(finding: Finding, in_proof: bool) -> Headline:
    statement, scope, ruling = finding.statement, finding.scope, finding.ruling
    ending = [*statements.under_hypotheses(scope), "."] if _assumes(finding) else ["."]
    if finding.claim.op == "is_gradient" and scope.model and not in_proof and ruling != "undecided":
        verdict, quantifier = _CHECK_WORDS[ruling]
        over = statements.field_scope(
            ", as a field on ", scope.parameters, scope.ranges, quantifier
        )
        parts = (finding.claim.args[0], *over, *statements.by_component(statement), *ending)
        return Headline(verdict, ruling, parts)
    parts = (*_OPENINGS[ruling], *statements.claim_parts(statement), *ending)
    return Headline(ruling.capitalize(), ruling, parts)


def finding_blocks(finding: Finding, in_proof: bool) -> Iterator[Block]:
    claim, details = finding.claim, finding.gradient
    yield _headline(finding, in_proof)
    if not in_proof or finding.reason not in _PLAIN_REASONS:
        yield Paragraph((sentence(reason_text(finding.reason)),), "Why")
    if isinstance(finding.reason, Open):
        yield from _declined(finding.reason)
    if _assumes(finding):
        yield from statements.hypotheses_blocks(finding.scope)
    if finding.witness is not None:
        yield from phrases.witness_blocks(finding.witness)
    if not in_proof:
        field = phrases.values(claim.args[0], details.field) if details and details.field else []
        yield from equations(
            [*phrases.definitions(claim), *field], "The update" if field else "Definitions"
        )
    yield from _evidence(finding, in_proof)
    if details and details.agreement and claim.op == "is_gradient":
        yield Paragraph((*_agreement(details.agreement), "."), "Discount")
    if details and not in_proof:
        proved = ["Proved", *(statements.where_narrowed(finding.scope) or [" on the whole range"])]
        yield Paragraph((*(proved if details.continuous else ["Not claimed"]), "."), "Continuity")
        if details.continuous and details.field is None:
            unneeded = "Too large to derive here. The verdict does not need them."
            yield Paragraph((unneeded,), "Closed forms")


def _agreement(region: Region) -> list[Inline]:
    """Where the mixed partials agree. If the discount is the only other symbol, that is short."""
    scope, symbol = region.scope, region.symbol
    others = {name: span for name, span in scope.ranges.items() if name not in scope.parameters}
    if others == {symbol: UNIT} and not any(span.point for span in scope.ranges.values()):
        return ["All mixed partials agree ", *statements.values_of(region)]
    first, *rest = statements.region_parts(region, ["all mixed partials agree"])
    return [str(first).capitalize(), *rest]


def _declined(reason: Open) -> Iterator[Block]:
    """Each strategy, with its reason unless that was just given."""
    tried = [
        strategy if why in reason.why else f"{strategy} ({why})" for strategy, why in reason.tried
    ]
    if tried:
        yield Paragraph((sentence("; ".join(tried)),), "Tried")


def _evidence(finding: Finding, in_proof: bool) -> list[Block]:
    facts, relation = list(finding.facts), finding.claim.op
    if finding.gradient and finding.gradient.asymmetry:
        return _mixed_partials(finding.gradient.asymmetry)
    if finding.ruling != "proved" or finding.witness:
        lead = "In matrix notation" if finding.by_words else "Closed forms"
        return equations(facts, lead)
    if finding.by_words:
        steps = equations(finding.lemmas, "On the way")
        return [*steps, *equations(_derivation(facts), "In matrix notation")]
    if finding.reason is Because.SAME_CLOSED_FORM and relation == "==":
        facts = _each_value_once(facts, finding.claim)
    elif finding.reason is Because.SIGNED and relation in _SIGN_WORDS:
        facts = _with_signs(facts, finding.claim)
    return equations(facts, "" if in_proof else "Closed forms")


def _with_signs(facts: Sequence[Fact], claim: Node) -> list[Fact]:
    """The sign stands beside the difference, or beside the side that is compared with 0."""
    left, right = (side is ZERO for side in claim.args)
    op = claim.op.translate(str.maketrans("<>", "><")) if left and not right else claim.op
    return [
        replace(fact, remark=_SIGN_WORDS[op]) if left or right or fact.left is DIFFERENCE else fact
        for fact in facts
    ]


def _mixed_partials(asymmetry: Asymmetry) -> list[Block]:
    sides, difference, case = asymmetry
    found = equations([Fact(s.formula, (s.value,), case=case) for s in sides], "Mixed partials")
    for side in sides:
        if side.split:
            found.append(Paragraph((side.formula, " is the total of"), "Two sums"))
            found += equations([replace(fact, case=case) for fact in side.split])
    left = sub(sides[0].formula, sides[1].formula)
    return [*found, *equations([Fact(left, (difference,), case=case)], "Difference")]


def _same(first: Math, second: Math) -> bool:
    """Only called on two sides that were proved equal, so like summaries are alike too."""
    return as_node(first) is as_node(second)


def _derivation(facts: list[Fact]) -> list[Fact]:
    """Two sides with one normal form read as a chain from the first to the second."""
    has_two_sides = len(facts) == 2 and facts[1].left is not DIFFERENCE
    if not has_two_sides or not _same(facts[0].rights[0], facts[1].rights[0]):
        return facts
    return [
        replace(facts[0], remark="expanded by the rules"),
        Fact(CONTINUED, (facts[1].left,), "which expands to the same"),
    ]


def _each_value_once(facts: Sequence[Fact], claim: Node) -> list[Fact]:
    """One line for both sides of an identity, and none where the claim has the value already."""
    written = [
        sorted(pretty(as_node(part)))
        for side in claim.args
        for part in (side.args if side.op == "vector" else (side,))
    ]
    kept: list[Fact] = []
    for fact in facts:
        last = kept[-1] if kept else None
        if (
            last
            and not last.remark
            and last.case == fact.case
            and len({_index(last), _index(fact)} - {None}) <= 1
            and _same(last.rights[0], fact.rights[0])
        ):
            shorter = min(last, fact, key=lambda each: len(pretty(as_node(each.left))))
            kept[-1] = replace(shorter, remark="both sides")
        # Factors in another order are no news.
        elif sorted(pretty(as_node(fact.rights[0]))) not in written:
            kept.append(fact)
    return kept


def _index(fact: Fact) -> str | None:
    return fact.left.name if fact.left.op == "component" else None


def notation(findings: Sequence[Finding]) -> Iterator[Block]:
    if any(finding.by_words for finding in findings):
        assumed = {hypothesis for finding in findings for hypothesis in finding.scope.hypotheses}
        further = [words for needs, words in FURTHER_LEGEND.items() if assumed.intersection(needs)]
        yield Items(SAID_ONCE[0], tuple(map(Prose, [LEGEND, *further])))
        yield Items(SAID_ONCE[1], tuple(map(sentence, RULES_OF_EXPANSION)))
        yield Items(OPERATORS_LEAD, (OPERATORS,))


def method(findings: Sequence[Finding]) -> Iterator[Block]:
    """Said once for a whole proof, in place of the same reason under each step."""
    reasons = [finding.reason for finding in findings]
    ways = {
        Because.SAME_CLOSED_FORM: "in each identity, both sides reduce to one exact closed form",
        Because.SIGNED: "each sign is proved from the closed form, on the whole range",
    }
    if used := [words for reason, words in ways.items() if reason in reasons]:
        yield Items("Method", tuple(map(sentence, used)))
