"""The paper's result, which closes a run of every shipped proof."""

from symgrad.render.document import documents, phrases, proofs
from symgrad.render.document.blocks import Block, Document, Paragraph
from symgrad.results.evidence import Fact
from symgrad.results.findings import Finding
from symgrad.results.steps import ProofRecord


def paper_result(proof: ProofRecord) -> Document:
    """Return the main result of the proof that ∇J_? is no gradient, with its mixed partials."""
    main = proofs.main_result(proof)
    assert isinstance(main, Finding) and main.gradient and main.gradient.asymmetry
    head, *evidence = documents.blocks(main, in_proof=True)
    meaning = (
        "The result of Nota and Thomas, on their figure 1. Their ∇J_? is the policy gradient "
        "without its outer discount, which most implementations drop."
    )
    sides = main.gradient.asymmetry.sides
    blocks: list[Block] = [
        Paragraph((meaning,)),
        head,
        *phrases.equations(phrases.definitions(main.claim)),
        *phrases.equations([Fact(side.formula, (side.value,)) for side in sides], "Mixed partials"),
        *documents.repeated(evidence),
    ]
    return Document("", tuple(blocks))
