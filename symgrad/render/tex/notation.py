"""Mathematics that is written in Unicode, such as ∇J_? or (I − cP)⁻¹, as TeX.

Our sentences mark theirs as `Notation`. In an author's text, only a mathematical character
shows that a word is a formula.
"""

import re
import unicodedata
from collections.abc import Iterator

from symgrad.render.document.blocks import Notation
from symgrad.render.tex.escaping import MATH_SYMBOLS
from symgrad.render.tex.pieces import width

_LOWERED, _RAISED = "₀₁₂₃₄₅₆₇₈₉", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_SPECIAL = "".join(MATH_SYMBOLS) + _LOWERED + _RAISED
_GREEK = "Α-Ωα-ω"
# TeX may find no place to break a wider formula, so that is set as text.
_WIDEST = 34
# An underscore is a subscript only after a lone letter, and never before a digit: θ_1 is not θ₁.
_SUBSCRIPT = rf"(?:(?<![A-Za-z]{{2}})(?<=[A-Za-z{_GREEK}∂])|(?<=\)))_[A-Za-z{_GREEK}?](?![A-Za-z])"
_TOKEN = re.compile(
    rf"{_SUBSCRIPT}|(?<=\))\^[a-z]|[{_LOWERED}]+|[{_RAISED}]+|[A-Za-z]+|√[0-9]+|\.(?=[0-9])"
    rf"|(?<= )\| |[0-9{_SPECIAL}()\[\]+=<>/,'| ]"
)
_TERM = rf"(?:[^ ]*[{_SPECIAL}][^ ]*|[0-9+=<>/()\[\].,;:]+)(?![^ ])"
# Terms and the spaces between them, up to any punctuation but the comma of an interval.
_FORMULA = re.compile(rf"(?<![^ ]){_TERM}(?:(?:(?<![.,;:]) |(?<=\d,) (?=\S+[\])])){_TERM})*")
_WHOLE = re.compile(".+")
_GREEK_WORD = re.compile(rf"[{_GREEK}]{{3}}")


def notation_tex(text: str) -> str | None:
    """Return None if the text holds anything but plain mathematical notation."""
    tokens = _TOKEN.findall(text)
    if "".join(tokens) != text or _GREEK_WORD.search(text):
        return None
    found, scripts = "", set[str]()
    for token in tokens:
        tex = _token(token)
        script = tex[0] if tex[0] in "_^" else "^" if tex == "'" else ""
        if script and (script in scripts or not found):
            found, scripts = found + "{}", set()
        scripts = scripts | {script} if script or tex == " " else set()
        found += tex
    return found.replace(r"\Sigma ", r"{\textstyle\sum}\,").strip()


def _token(token: str) -> str:
    plain = unicodedata.normalize("NFKC", token).replace("−", "-")
    if token[0] in _LOWERED + _RAISED:
        return f"{'_' if token[0] in _LOWERED else '^'}{{{plain}}}"
    if token[0] in "_^":
        return f"{token[0]}{{{_token(token[1]).strip()}}}"
    if token[0] == "√" and token[1:]:
        return rf"\sqrt{{{token[1:]}}}"
    if token.isascii() and token.isalpha() and len(token) > 1 and token != "cP":
        return rf"\operatorname{{{token}}}"
    if token == "| ":
        return r"\mid "
    return f"{MATH_SYMBOLS[token]} " if token in MATH_SYMBOLS else token


def has_notation(text: str) -> bool:
    return any(character in _SPECIAL for character in text)


def runs(text: str) -> Iterator[tuple[str, bool]]:
    """Yield the text in pieces, with True for TeX mathematics and False for plain text."""
    is_marked, start = isinstance(text, Notation), 0
    for match in (_WHOLE if is_marked else _FORMULA).finditer(text):
        core = match[0].rstrip(".,;:")
        is_formula = is_marked or (has_notation(core) and not core.startswith("'"))
        if is_formula and width(core) <= _WIDEST and (tex := notation_tex(core)):
            yield from [(text[start : match.start()], False), (tex, True)]
            start = match.start() + len(core)
    yield text[start:], False
