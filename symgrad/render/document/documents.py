"""A result as a document: the verdict first, then the evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from symgrad.render.document import answers, audits, flows, phrases, statements, verdicts
from symgrad.render.document.blocks import (
    Block,
    Document,
    Equations,
    Grid,
    Headline,
    Inline,
    ModelView,
    Paragraph,
)
from symgrad.render.document.conventions import weighting_note
from symgrad.render.document.origins import origin_blocks
from symgrad.results.answers import Answer, formula_of
from symgrad.results.evidence import Theorem
from symgrad.results.findings import Audit, Derivation, Enclosure, Finding, Flow, LinearFlow, Region
from symgrad.results.origins import origins
from symgrad.results.steps import Descent, Illustration, Result, SideBySide, Survey
from symgrad.syntax import node as nodes
from symgrad.syntax.names import spelled_out
from symgrad.syntax.node import Node
from symgrad.syntax.shapes import Shapes

_WHY_BOUNDS = (
    "The policy's shares are irrational here, and the exact value was too large for the budget."
)
_LIMITS_OF_A_VERDICT = (statements.HYPOTHESES_LEAD, "Ascent", "Range", "Region")


def document(result: Result) -> Document:
    model, look_alikes = result.scope.model, result.scope.look_alikes
    with spelled_out(look_alikes):
        found = list(blocks(result))
        if isinstance(result, Answer):
            found[1:1] = phrases.equations(phrases.definitions(formula_of(result)))
    if model is not None and model.states:
        found.append(ModelView(model))
    found += weighting_note(found)
    if isinstance(result, Finding):
        found += verdicts.notation([result])
    found += phrases.relies_on(theorems(result))
    return Document(model.name if model else "", tuple(found), look_alikes, result)


def witnesses(found: Sequence[Block], also: Sequence[str] = ()) -> Iterator[Block]:
    """Yield each witness with its values, and the paragraphs whose leads are in `also`."""
    after_witness = has_model = False
    for block in found:
        has_model = has_model or (isinstance(block, ModelView) and block.is_new)
        if isinstance(block, Paragraph) and block.lead == "Witness":
            yield (
                replace(block, lead="Witness, on the counterexample above") if has_model else block
            )
            after_witness = True
            continue
        if (isinstance(block, Equations) and after_witness) or (
            isinstance(block, Paragraph) and block.lead in also
        ):
            yield block
        after_witness = False


def recap(shown: Document) -> list[Block]:
    """Return a verdict with its whole scope and its witness, to close a long account of it."""
    head = shown.blocks[0] if shown.blocks else None
    if not isinstance(shown.source, Finding | Audit) or not isinstance(head, Headline):
        return []
    return [head, *witnesses(shown.blocks, also=_LIMITS_OF_A_VERDICT)]


def theorems(result: Result) -> Sequence[Theorem]:
    match result:
        case Finding():
            return result.theorems
        case Audit() if result.symmetry is not None:
            return result.symmetry.theorems
        case Survey():
            return [theorem for finding in result.findings for theorem in finding.theorems]
        case Descent():
            return [Theorem.FLOWS_ON_A_LINE]
        case LinearFlow():
            return [Theorem.ROUTH_HURWITZ]
    return answers.answer_theorems(result) if isinstance(result, Answer) else []


def blocks(result: Result, in_proof: bool = False) -> Iterator[Block]:
    """A headline that has the result's whole scope, and then its evidence."""
    yield from _own_blocks(result, in_proof)
    for origin in origins(result):
        yield from origin_blocks(origin)


def _own_blocks(result: Result, in_proof: bool) -> Iterator[Block]:
    match result:
        case Finding():
            yield from verdicts.finding_blocks(result, in_proof)
        case Derivation():
            yield from _derivation(result, in_proof)
        case Enclosure():
            yield from _enclosure(result)
        case Region():
            yield from answers.region_blocks(result)
        case Flow():
            yield from flows.flow_blocks(result)
        case LinearFlow():
            yield from flows.linear_flow_blocks(result)
        case Audit():
            yield from audits.audit_blocks(result)
        case SideBySide():
            yield from audits.side_by_side_blocks(result)
        case Survey():
            yield from audits.survey_blocks(result)
        case Descent():
            yield Headline("Hence", "proved", tuple(descent_parts(result)))
        case Illustration():
            yield Headline("Illustration, not a proof", None, tuple(caption(result)))
            yield Grid(columns(result), figures(result))
        case _:
            yield from answers.answer_blocks(result)


def descent_parts(descent: Descent) -> list[Inline]:
    (name,), ranges = descent.scope.parameters, descent.scope.ranges
    span, others = ranges[name], {n: ranges[n] for n in ranges if n != name}
    end = (span.high or nodes.label("∞")) if descent.rises else (span.low or nodes.label("−∞"))
    return [
        "from any start ",
        phrases.membership([name], span),
        *phrases.quantified(others),
        ", the update moves ",
        nodes.symbol(name),
        " steadily to ",
        end,
        ", and ",
        *phrases.joined(descent.objectives, " and "),
        " falls" if len(descent.objectives) == 1 else " fall",
        " to the infimum over that range.",
    ]


def caption(flow: Illustration) -> list[Inline]:
    fixed = {name: span for name, span in flow.scope.ranges.items() if span.point}
    at = [" at ", *phrases.scope_parts(fixed)] if fixed else []
    return ["The flow of ", flow.update, ", integrated numerically", *at, "."]


def columns(flow: Illustration) -> tuple[Node, ...]:
    return nodes.label("time"), nodes.symbol(flow.scope.parameters[0]), *flow.shown


def figures(flow: Illustration) -> tuple[tuple[str, ...], ...]:
    return tuple(tuple(f"{x:.6g}".replace("-", "−") for x in row) for row in flow.rows)


def _enclosure(enclosure: Enclosure) -> Iterator[Block]:
    formula = enclosure.formula
    over = statements.over(enclosure.scope, "for ") or ["with no free symbol"]
    if Shapes(enclosure.scope.parameters).acts_by_component(formula):
        over.append(statements.PRODUCTS_BY_COMPONENT)
    yield Headline("Rigorous bounds", None, (*over, "."))
    yield from phrases.equations(phrases.definitions(formula))
    for index, ends in enclosure.bounds.items():
        part = formula if index is None else nodes.component(formula, index)
        yield Paragraph((phrases.within(part, ends),))
    yield Paragraph((_WHY_BOUNDS,))


def _derivation(derivation: Derivation, in_proof: bool) -> Iterator[Block]:
    over = statements.over(derivation.scope, "for ") or ["with no free symbol"]
    shapes = Shapes(derivation.scope.parameters)
    if any(map(shapes.acts_by_component, derivation.values)):
        over.append(statements.PRODUCTS_BY_COMPONENT)
    yield Headline("Closed forms", None, (*over, "."))
    facts = [] if in_proof else phrases.definitions(*derivation.values)
    undefined: list[Node] = []
    narrower: list[Node] = []
    for formula, value in derivation.values.items():
        if isinstance(value, str):
            undefined.append(formula)
        else:
            # A formula that is its own closed form would otherwise be left out, or stand twice.
            facts += [
                replace(fact, left=nodes.label("value")) if phrases.says_nothing(fact) else fact
                for fact in phrases.values(formula, value)
            ]
            if value.leaves_out_one:
                narrower.append(formula)
    yield from phrases.equations(facts)
    if narrower:
        yield statements.left_out_for(narrower)
    if undefined:
        because = ", since episodes may not end on these ranges."
        yield Paragraph((*phrases.some_of(undefined), because), "Undefined")
