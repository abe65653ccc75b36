"""A diagnosis as a document, and as JSON data."""

from collections.abc import Iterator
from typing import Any

from symgrad.formats.export import model_data
from symgrad.render import json_data
from symgrad.render.document import phrases
from symgrad.render.document.blocks import (
    Block,
    Document,
    Headline,
    Inline,
    Items,
    ModelView,
    Paragraph,
    Role,
    prose,
)
from symgrad.render.document.origins import constants_blocks
from symgrad.results.diagnoses import Diagnosis, Fault, Symptom
from symgrad.syntax import node as nodes
from symgrad.syntax.node import Node
from symgrad.syntax.text import text

# The name of each fault, and the fact that its model shows.
_FAULTS = {
    Fault.DROPPED_DISCOUNT: (
        "Dropped discount",
        "the gradient weighs this model's two steps equally at every discount, but the update "
        "gives the first one less, as when returns are discounted and steps are not.",
    ),
    Fault.PADDING: (
        "Gradient on padding",
        "the loss has a gradient at a step after the end of an episode.",
    ),
    Fault.LEAK: (
        "Leak between episodes",
        "an action that earned nothing is favoured more because another episode earned 1.",
    ),
    Fault.TIME_LIMIT: (
        "Time limit as the end",
        "the loss bootstraps from the critic, but ignores its value of the state after a cut.",
    ),
    Fault.LENGTH_BIAS: (
        "Bias by length",
        "both arms have the same mean, so the gradient is 0. The update is not, and it changes "
        "when the long and the short episode swap their rewards.",
    ),
    Fault.NAN_ON_EQUAL_REWARDS: (
        "NaN on equal rewards",
        "the gradient is not finite when all episodes of a group have the same reward.",
    ),
    Fault.NAN: ("NaN", "the gradient is not finite on a batch that can be drawn."),
    Fault.NO_UPDATE: ("No update", "one arm is better, but the update is 0 at each point tried."),
}


def meaning(fault: Fault) -> str:
    return _FAULTS[fault][1].removesuffix(".")


def diagnosis_document(diagnosis: Diagnosis) -> Document:
    return Document(f"A diagnosis of {diagnosis.origin.label}", tuple(_blocks(diagnosis)))


def _blocks(diagnosis: Diagnosis) -> Iterator[Block]:
    name, models = nodes.label(diagnosis.origin.label), len(diagnosis.tried)
    count = len(diagnosis.symptoms)
    found = phrases.counted(count, "finding") if count else "no finding"
    yield Headline("Diagnosis", None, (name, f" has {found}, on {models} tiny models."))
    if diagnosis.matches:
        equal = f"Up to a positive factor, on each model compared: {', '.join(diagnosis.matches)}."
    else:
        equal = "No named update was shown to be a positive multiple of it."
    yield Paragraph((equal,), "Equals")
    if diagnosis.near_matches:
        near = ", ".join(diagnosis.near_matches)
        close = f"Up to a factor and 1 part in 100,000, at the points tried: {near}."
        yield Paragraph((close,), "Close to")
    if diagnosis.witness is None:
        yield Paragraph(("No point was found at which it opposes the gradient.",), "Ascent")
    else:
        yield Paragraph(("It opposes the gradient, on the last model below.",), "Ascent")
    if not diagnosis.discounts:
        plain = "It was not seen to change with the discount, so the models have $γ = 1$."
        yield Paragraph(prose(plain), "Discount", Role.SENTENCE)
    yield from constants_blocks(diagnosis.origin.constants)
    for symptom in diagnosis.symptoms:
        yield from _symptom_blocks(symptom)
    if diagnosis.witness is not None:
        yield Headline(
            "Opposes the gradient", "refuted", ("the smallest model tried that shows it.",)
        )
        yield from phrases.witness_blocks(diagnosis.witness)
    if diagnosis.skipped:
        yield Items("Left open", tuple((f"{asked}: {why}",) for asked, why in diagnosis.skipped))
    scope = (
        "The code was run and traced. This speaks only of these models and this size of batch, "
        "and of real numbers, not of rounding."
    )
    yield Paragraph((scope,))


def _symptom_blocks(symptom: Symptom) -> Iterator[Block]:
    title, fact = _FAULTS[symptom.fault]
    yield Headline(title, "refuted", (fact,))
    if symptom.batch:
        yield Paragraph((f"{', '.join(symptom.batch)}, with every parameter at 0.",), "Batch")
    if symptom.update:
        value: Inline = Node("vector", symptom.update) if symptom.update[1:] else symptom.update[0]
        yield Paragraph((value, ", with every parameter at 0."), "Update")
    if symptom.options:
        options = " ".join(f"--{name} {value}" for name, value in symptom.options)
        yield Paragraph((options,), "Options")
    yield ModelView(symptom.model, is_new=True)


def diagnosis_data(diagnosis: Diagnosis) -> dict[str, Any]:
    findings = [
        {
            "kind": symptom.fault.value,
            "reason": meaning(symptom.fault),
            "model": model_data(symptom.model),
            "options": dict(symptom.options),
            "batch": list(symptom.batch) or None,
            "update": dict(zip(symptom.model.parameters, map(text, symptom.update), strict=False))
            or None,
        }
        for symptom in diagnosis.symptoms
    ]
    witness = diagnosis.witness
    return {
        "matches": list(diagnosis.matches),
        "near_matches": list(diagnosis.near_matches),
        "findings": findings,
        "witness": None if witness is None else json_data.witness_data(witness),
        "objective": "J_gamma" if diagnosis.discounts else "J",
        "models": list(diagnosis.tried),
        "skipped": dict(diagnosis.skipped),
        **dict(diagnosis.origin.batch),
        "basis": "exact",
        "constants": dict(diagnosis.origin.constants),
    }
