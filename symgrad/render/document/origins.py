"""What a result must say of a loss that was traced."""

from collections.abc import Iterable, Iterator

from symgrad.render.document.blocks import Block, Paragraph, Role
from symgrad.syntax import node as nodes
from symgrad.syntax.code import Origin


def constants_blocks(constants: Iterable[tuple[str, str]]) -> Iterator[Block]:
    if listed := ", ".join(f"{written} as {read}" for written, read in constants):
        yield Paragraph((f"Its floats were read exactly: {listed}.",), "Constants")


def origin_blocks(origin: Origin) -> Iterator[Block]:
    batch = ", ".join(f"{name}={value}" for name, value in origin.batch)
    meaning = (
        f" is minus the mean gradient of the code, over all batches with {batch}. The code was "
        "run, followed in real numbers, and checked against its own gradient in floats. It is "
        "taken to depend only on the values in the batch."
    )
    rounding = " The code uses float32, whose rounding is left out." if origin.single else ""
    yield Paragraph((nodes.label(origin.label), meaning + rounding), "Code", Role.SENTENCE)
    yield from constants_blocks(origin.constants)
    if origin.narrowed_because:
        because = f"This speaks only of the ranges above, since {origin.narrowed_because}."
        yield Paragraph((because,), "Region", Role.RESTRICTION)
    if origin.moves_padding:
        warning = "The loss has a gradient on padding too, which is no part of this update."
        yield Paragraph((warning,), "Padding", Role.SENTENCE)
