"""A result as a paper gives it: a true sentence, its conditions, and an argument in prose.

The material is that of `documents.blocks`, so a paper and a terminal show the same evidence.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from symgrad.render.document import documents, phrases, statements
from symgrad.render.document.blocks import (
    Block,
    Equations,
    Headline,
    Inline,
    ModelView,
    Paragraph,
    Prose,
)
from symgrad.render.document.legible import as_node
from symgrad.render.document.phrases import sentence
from symgrad.render.document.wording import reason_text, relation_text
from symgrad.results.answers import Discounts, FlowByDiscount, IsolatedPoints, Optimum, Solutions
from symgrad.results.evidence import DIFFERENCE, Because, Counterexample, Fact, NoValue
from symgrad.results.findings import Audit, Derivation, Finding, Flow, LinearFlow, Region
from symgrad.results.statements import Quantifier
from symgrad.results.steps import Descent, Illustration, Result, SideBySide, Survey
from symgrad.syntax import node as nodes
from symgrad.syntax.interval import Ranges
from symgrad.syntax.node import Node
from symgrad.syntax.operations import RELATIONS

# Becomes "of (7)" where the claim is a displayed formula, and otherwise nothing.
OF_THE_CLAIM = Prose(" of the claim")

# Each goes on with a display, or with "given by" and the number of an earlier one.
_OPENINGS = {
    "": "The closed forms are",
    "Closed forms": "The closed forms are",
    "The update": "The update is",
    "The gradient": "The gradient is",
    "The update minus the gradient": "Their difference is",
    "Mixed partials": "The mixed partials are",
    "Difference": "Their difference is",
    "On the way": "By the rules of expansion, the intermediate terms are",
    "In matrix notation": "In matrix notation, the expansion is",
    "Characteristic polynomial": "The characteristic polynomial is",
}
# What a paper has no use for, or says in its own way.
_LEFT_OUT = ("Why", "Tried", "Continuity", "Closed forms", "Two sums", "Definitions", "Ascent")
_BOTH_SIDES = "In closed form, both sides"
_POTENTIAL = nodes.label("potential")
_A_POTENTIAL = ("The field is the gradient of",)
_SIGNS = ("negative", "positive", "never positive", "never negative", "never 0")
_SAID_IN_PROSE = (
    *_SIGNS,
    "both sides",
    "expanded by the rules",
    "which expands to the same",
    "for every MDP",
)
_SUBJECTS = {"its ": "the ", "it is ": "the field is ", "it fails ": "the claim fails "}
_GROUNDS: dict[type, str] = {
    Solutions: "with these values the claim is an identity, and others are sought by elimination",
    Optimum: "the candidates are compared exactly, from the objective's closed form",
    FlowByDiscount: (
        "the update's zeros and signs are found exactly at one discount of each range, and no "
        "zero meets another or an end in between"
    ),
    IsolatedPoints: "the update's closed forms are evaluated exactly, or within rigorous bounds",
    Discounts: "each statement comes down to the signs of closed forms, which are found exactly",
}
_ASCENT = {
    "proved": "It never opposes the gradient.",
    "refuted": "It can oppose the gradient.",
    "undecided": "Whether it can oppose the gradient is left open.",
}


@dataclass(frozen=True)
class Passage:
    """A sentence that runs through some displayed equations."""

    opening: tuple[Inline, ...]
    facts: tuple[Fact, ...]
    closing: tuple[Inline, ...] = ()
    # If so, its equations hold on the result's whole scope, and later steps may cite them.
    is_general: bool = True


@dataclass(frozen=True)
class Proposition:
    result: Result
    # They start in lower case. A full stop ends them, unless the formula does.
    words: tuple[Inline, ...]
    formula: Node | None = None
    # The rest of the statement, such as its hypotheses.
    conditions: tuple[Block | Passage, ...] = ()
    argument: tuple[Block | Passage, ...] = ()
    # False for what is only shown or left open, which no theorem may state.
    is_established: bool = True


def proposition(result: Result, understood: Ranges, in_proof: bool) -> Proposition:
    """Return the result in a paper's words. A symbol may go unsaid on its `understood` range."""
    head, *rest = documents.blocks(result, in_proof)
    assert isinstance(head, Headline)
    conditions, argument = _sorted(rest)
    words: tuple[Inline, ...] = (f"{head.verdict.lower()}: ", *head.parts)
    match result:
        case Finding():
            return _finding(result, understood, conditions, argument)
        case Audit():
            return _audit(result, head, conditions, argument)
        case Derivation():
            return _derivation(result, understood, head, [*argument, *conditions])
        case Region() if not result.undecided:
            words = head.parts
            argument = [_said("The ends are found exactly, from the signs of the closed forms.")]
        case Illustration():
            words = ("the table shows the flow of ", *head.parts[1:], " It is no part of a proof.")
        case SideBySide():
            words = ("the table compares ", *head.parts)
        case Descent():
            words = ("follow the update ", result.update, ". Then ", *head.parts)
            signs = "So the update keeps one sign, and each objective's gradient the other."
            argument = [_said(signs)]
        case Survey():
            words = ("in the table, ", *head.parts)
            how = "Each yes is an identity of exact forms, and each no fails at an exact point."
            return Proposition(result, words, None, tuple(conditions), (_said(how),))
        case Flow() | LinearFlow():
            words = head.parts
            conditions, argument = _fixed_points(result, conditions, argument)
        case _:
            # The equations of an answer are the answer, so they are all a part of the statement.
            if isinstance(result, Discounts):
                words = ("follow the update ", *head.parts)
            elif head.tone in ("proved", "refuted"):
                words = head.parts
            conditions, argument = list(_in_order(rest)), [_grounds(result, rest)]
    if head.tone in (None, "undecided"):
        return Proposition(result, words, None, tuple(_in_order(rest)), is_established=False)
    return Proposition(result, words, None, tuple(conditions), tuple(argument))


def _said(text: str) -> Paragraph:
    return Paragraph((sentence(text),))


def _sorted(blocks: Sequence[Block]) -> tuple[list[Block | Passage], list[Block | Passage]]:
    """Return what belongs to the statement, and the evidence with its witness last.

    Words that lead to no equations stay with the statement, since they may limit it.
    """
    conditions: list[Block | Passage] = []
    evidence: list[Block | Passage] = []
    witness: list[Block | Passage] = []
    heading = Paragraph(())
    for block, following in itertools.pairwise([*blocks, Paragraph(())]):
        leads = isinstance(following, Equations)
        if isinstance(block, Paragraph) and block.lead == "Witness":
            witness.append(_witness(block, following))
            heading = block
        elif isinstance(block, Paragraph) and leads and _is_heading(block):
            heading = block
        elif isinstance(block, Equations):
            if heading.lead not in ("Witness", "Two sums"):
                evidence += _passages(heading.lead, block.facts)
            heading = Paragraph(())
        elif isinstance(block, ModelView):
            witness.append(block)
        elif not isinstance(block, Paragraph) or block.lead not in _LEFT_OUT:
            conditions.append(block)
    return conditions, [*evidence, *witness]


def _in_order(blocks: Sequence[Block]) -> Iterator[Block]:
    """Yield the blocks as they stand, but for definitions and reasons, which go elsewhere."""
    for block in blocks:
        if isinstance(block, Equations):
            stated = [fact for fact in block.facts if fact.remark != phrases.BY_DEFINITION]
            yield from phrases.equations(stated)
        elif not isinstance(block, Paragraph) or block.lead not in ("Why", "Tried"):
            yield block


def _grounds(result: Result, blocks: Sequence[Block]) -> Paragraph:
    reasons = (block for block in blocks if isinstance(block, Paragraph) and block.lead == "Why")
    how = _GROUNDS.get(type(result), "this is computed exactly from the closed forms")
    return Paragraph(next(reasons, _said(how)).parts)


def _is_heading(block: Paragraph) -> bool:
    return not block.parts or block.lead == "Two sums"


def _witness(heading: Paragraph, following: Block) -> Block | Passage:
    parts = heading.parts
    ends_a_sentence = bool(parts) and isinstance(parts[-1], str) and parts[-1].endswith(".")
    opening: tuple[Inline, ...] = ("Take as witness ", *parts) if parts else ("The values are",)
    if parts and parts[0] == "Between ":
        opening = ("Take as witness the segment between ", *parts[1:])
    if ends_a_sentence or not isinstance(following, Equations):
        return Paragraph(opening)
    return Passage(opening, following.facts, is_general=False)


def _passages(lead: str, facts: Sequence[Fact]) -> Iterator[Passage]:
    """Yield the equations in runs, with what was remarked beside them put into the sentence."""
    stated = [fact for fact in facts if fact.remark != phrases.BY_DEFINITION]

    def kind(fact: Fact) -> tuple[bool, str]:
        is_said = fact.remark in (*_SIGNS, "both sides")
        return fact.left is DIFFERENCE, fact.remark if is_said else ""

    for (is_difference, remark), group in itertools.groupby(stated, key=kind):
        run = tuple(replace(f, remark="") if f.remark in _SAID_IN_PROSE else f for f in group)
        words = _OPENINGS.get(lead, f"{lead}:")
        if words == _OPENINGS[""] and len(run) == 1:
            words = "The closed form is"
        opening: tuple[Inline, ...] = (words,)
        if run[0].left is _POTENTIAL and len(run) == 1:
            first, *others = run[0].rights
            opening = _A_POTENTIAL
            run = (Fact(as_node(first), tuple(others), case=run[0].case),)
        elif is_difference:
            opening = ("The left side", OF_THE_CLAIM, " minus the right is")
        elif remark == "both sides":
            opening = (_BOTH_SIDES, OF_THE_CLAIM, " are")
        closing: tuple[Inline, ...] = ()
        if remark in _SIGNS:
            which = "which is" if len(run) == 1 else "each of which is"
            closing = (f"{which} {remark} on the stated range.",)
        yield Passage(opening, run, closing)


def _reason(finding: Finding) -> Paragraph:
    if isinstance(finding.reason, NoValue):
        return _said("the formula has no value there")
    if isinstance(finding.reason, Counterexample):
        # The search is no part of the argument.
        is_asymmetric = finding.statement.is_about_a_field
        return _said("these differ" if is_asymmetric else "that is the counterexample")
    text = reason_text(finding.reason)
    for pronoun, subject in _SUBJECTS.items():
        if text.startswith(pronoun):
            text = subject + text.removeprefix(pronoun)
    return _said(text)


def _finding(
    finding: Finding,
    understood: Ranges,
    conditions: list[Block | Passage],
    argument: list[Block | Passage],
) -> Proposition:
    statement, ruling = finding.statement, finding.ruling
    assumes = finding.scope.model is not None or finding.witness is None
    ending = statements.under_hypotheses(finding.scope) if assumes else []
    if ruling == "refuted" and finding.claim.op == "is_gradient" and finding.scope.model:
        statement = statement.claiming(nodes.call("not_gradient", *finding.claim.args))
        ruling = "proved"
    is_universal = statement.quantifier is Quantifier.ALL and not statement.is_about_a_field
    if ruling == "proved" and is_universal:
        ranges = statement.scope.ranges
        said = {n: span for n, span in ranges.items() if span.point or understood.get(n) != span}
        statement = statement.over(replace(statement.scope, ranges=said))
    subject, *scope = [*statements.claim_parts(statement), *ending]
    if statement.claim.op == "is_continuous":
        subject, scope = statement.claim.args[0], [" is continuous", *scope]
    opening = {
        "proved": "",
        "refuted": "it is not true that",
        "undecided": "it is left open whether",
    }
    formula = statement.claim if statement.claim.op in RELATIONS else None
    words: list[Inline]
    if formula is None:
        words = [f"{opening[ruling]} ".lstrip(), subject, *scope, "."]
    elif scope:
        first = str(scope[0]).lstrip(", ")
        words = [f"{opening[ruling]} ".lstrip(), first, *scope[1:], ","]
    else:
        words = [opening[ruling]]
    if ruling == "undecided":
        return Proposition(finding, tuple(words), formula, tuple(conditions), is_established=False)
    if finding.statement.is_about_a_field:
        argument = [_of_mixed_partials(part) for part in argument]
    if not _speaks_for_itself(finding, argument):
        argument = _with_reason(finding, argument)
    return Proposition(finding, tuple(words), formula, tuple(conditions), tuple(argument))


def _of_mixed_partials(part: Block | Passage) -> Block | Passage:
    """Return it reworded for a claim about a field, whose two sides are its mixed partials."""
    if isinstance(part, Passage) and part.facts[0].left is DIFFERENCE:
        return replace(part, opening=("The difference of the mixed partials is",))
    return part


def _speaks_for_itself(finding: Finding, argument: Sequence[Block | Passage]) -> bool:
    if finding.reason is Because.HAS_POTENTIAL:
        return any(isinstance(part, Passage) and part.opening == _A_POTENTIAL for part in argument)
    is_plain = finding.reason in (Because.SAME_CLOSED_FORM, Because.SIGNED)
    return is_plain and any(
        isinstance(part, Passage) and (part.closing or part.opening[0] == _BOTH_SIDES)
        for part in argument
    )


def _with_reason(finding: Finding, argument: list[Block | Passage]) -> list[Block | Passage]:
    if finding.reason in (Because.SAME_CLOSED_FORM, Because.SAME_NORMAL_FORM):
        form = "normal" if finding.by_words else "closed"
        if finding.claim.op == "==":
            both = ("Both sides", OF_THE_CLAIM, f" reduce to one {form} form.")
            return [*argument, Paragraph(both)]
    return [*argument, _reason(finding)]


def _audit(
    audit: Audit, head: Headline, conditions: list[Block | Passage], argument: list[Block | Passage]
) -> Proposition:
    relation = relation_text(audit)
    ranges, parameters = audit.scope.ranges, audit.scope.parameters
    if audit.relation == "not-gradient":
        others = [n for n, span in ranges.items() if n not in parameters and not span.point]
        some = "for some values of the symbols that are not parameters, " if others else ""
        relation = f"{some}the update is the gradient of no function"
    elif audit.relation == "undecided":
        relation = "how the update relates to the gradient is left open"
    verdicts = Paragraph((sentence(relation), " ", _ASCENT[audit.ascent.ruling]))
    words = ("compare ", head.parts[0], " with ", *head.parts[2:])
    found: list[Block | Passage] = [p for p in argument if isinstance(p, Passage) and p.is_general]
    if audit.relation == "equal":
        found.append(_reason(audit.equality))
    for finding, topic in (
        (audit.symmetry, "Consider whether the update is a gradient."),
        (audit.ascent, "Consider the claim that it never opposes the gradient."),
    ):
        if finding is not None and finding.ruling != "undecided":
            witness = list(phrases.witness_blocks(finding.witness)) if finding.witness else []
            found += [_said(topic), *_sorted(witness)[1], _reason(finding)]
    if audit.relation == "undecided":
        return Proposition(audit, words, None, (verdicts, *conditions, *found), (), False)
    return Proposition(audit, words, None, (verdicts, *conditions), tuple(found))


def _derivation(
    derivation: Derivation, understood: Ranges, head: Headline, rest: list[Block | Passage]
) -> Proposition:
    words = head.parts[:-1]
    scope = derivation.scope
    if scope.ranges == understood and not any(span.point for span in understood.values()):
        is_noted = statements.PRODUCTS_BY_COMPONENT in words
        words = (statements.PRODUCTS_BY_COMPONENT.lstrip(", "),) if is_noted else ()
    if not rest or not isinstance(rest[0], Passage):
        return Proposition(derivation, (*head.parts,), None, tuple(rest), is_established=False)
    opening = str(rest[0].opening[0]).lower()
    words = (*words, ", ") if words else ()
    first = replace(rest[0], opening=(*words, opening))
    return Proposition(derivation, (), None, (first, *rest[1:]), is_established=False)


def _fixed_points(
    flow: Flow | LinearFlow, conditions: list[Block | Passage], evidence: list[Block | Passage]
) -> tuple[list[Block | Passage], list[Block | Passage]]:
    """Move the points themselves from the evidence to the statement."""
    facts = [fact for part in evidence if isinstance(part, Passage) for fact in part.facts]
    points = tuple(fact for fact in facts if fact.left.op == "symbol")
    others = tuple(fact for fact in facts if fact.left.op != "symbol")
    where = [Passage(("It stops at",), points, is_general=False)] if points else []
    if isinstance(flow, Flow):
        opening, closing = "The update is", "whose zeros and signs are found exactly."
    else:
        opening, closing = "The characteristic polynomial is", "whose roots decide stability."
    return [*where, *conditions], [Passage((opening,), others, (closing,))] if others else []
