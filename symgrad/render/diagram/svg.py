"""A model's diagram as SVG."""

import math
from xml.sax.saxutils import escape

from rich.cells import cell_len

from symgrad.errors import InputError, printable
from symgrad.mdp.model import Model
from symgrad.render.diagram.layout import RADIUS, Curve, Line, Name, Position, layout, moves
from symgrad.render.document.legible import plain_text
from symgrad.syntax.names import is_letter, pretty_name

MOST_STATES, MOST_ARROWS = 30, 150
_SCALE = 1.6


def can_draw(model: Model, states: int = MOST_STATES, arrows: int = MOST_ARROWS) -> bool:
    count = len(model.states) + len(model.terminal)
    return 0 < count <= states and len(moves(model)) <= arrows


def _text(line: Line) -> str:
    def shown(name: str) -> str:
        return pretty_name(name) if is_letter(name) else name

    parts = (shown(part.text) if isinstance(part, Name) else part for part in line)
    return printable(plain_text(parts)).replace("\n", "\\n")


def _measure(line: Line) -> float:
    """Overestimate a line's width, since the viewer chooses the font."""
    text = _text(line)
    extra = (5.0 if c in "MW@%…" else 3.0 if c.isupper() or c in "mw&#^~<>" else 0.0 for c in text)
    return 5.0 * cell_len(text) + sum(extra)


def _pair(position: Position) -> str:
    return "{:.1f} {:.1f}".format(*position)


def _path(curves: list[Curve]) -> str:
    parts = (f"C{' '.join(map(_pair, curve[1:]))}" for curve in curves)
    return f'<path d="M{_pair(curves[0][0])}{"".join(parts)}" marker-end="url(#tip)"/>'


def _written(line: Line, centre: Position) -> str:
    return f'<text x="{centre[0]:.1f}" y="{centre[1] + 3:.1f}">{escape(_text(line))}</text>'


def _outline(centre: Position, width: float, inset: float) -> str:
    radius = RADIUS - inset
    return (
        f'<rect x="{centre[0] - width / 2 + inset:.1f}" y="{centre[1] - radius:.1f}" '
        f'width="{width - 2 * inset:.1f}" height="{2 * radius:.1f}" rx="{radius:.1f}"/>'
    )


def diagram_svg(model: Model) -> str:
    if not can_draw(model):
        raise InputError(
            f"a diagram shows from 1 to {MOST_STATES} states and up to {MOST_ARROWS} arrows, but "
            f"this model has {len(model.states) + len(model.terminal):,} and {len(moves(model)):,}"
        )
    drawn = layout(model, _measure)
    outlines = (
        _outline(state.centre, state.width, inset)
        for state in drawn.states
        for inset in ((0, 1.8) if state.is_terminal else (0,))
    )
    width, height = (5 * math.ceil(size / 5) for size in (drawn.width, drawn.height))
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_SCALE * width:.0f}" '
        f'height="{_SCALE * height:.0f}" viewBox="0 0 {width} {height}">',
        f"<title>{escape(_text((model.name or 'A Markov decision process',)))}</title>",
        '<defs><marker id="tip" viewBox="0 0 10 8" refX="9.5" refY="4" markerWidth="9" '
        'markerHeight="7.2" orient="auto"><path d="M0 0L10 4L0 8L2.5 4z"/></marker></defs>',
        '<rect width="100%" height="100%" fill="white"/>',
        '<g fill="none" stroke="black" stroke-width="0.6">',
        *map(_path, drawn.arrows),
        '</g><g fill="#f2f2f2" stroke="black" stroke-width="0.6">',
        *outlines,
        '</g><g font-family="STIX Two Text, Times New Roman, Liberation Serif, serif" '
        'font-size="9.5" text-anchor="middle">',
        *(_written((state.name,), state.centre) for state in drawn.states),
        *(_written(label.parts, label.centre) for label in drawn.labels),
        "</g></svg>",
    ]
    return "\n".join(lines) + "\n"
