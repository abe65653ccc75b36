"""Formulas in TeX with marks where a line may break, and estimates of their widths.

The marks are private-use characters, which escaping never leaves in users' text. Brackets are
sized by hand and not by \\left and \\right, so that a line can break between them.
"""

import itertools
import re

_FIRST, _DEEPEST = 0xE000, 6
AT_RELATION, AT_SUM, ANYWHERE = chr(_FIRST), chr(_FIRST + 1), chr(_FIRST + _DEEPEST)
AT_PRODUCT = chr(_FIRST + _DEEPEST + 1)
MARK = re.compile(f"[{AT_RELATION}-{AT_PRODUCT}]")
_DEEPER = {_FIRST + level: _FIRST + level + 1 for level in range(_DEEPEST)}

# Widths are in halves of an em. Anything this narrow is never broken.
NARROW = 18
_TOKEN = re.compile(r"\\[A-Za-z]+|\\.|.")
_INVISIBLE = re.compile(
    r"\\(?:[bB]igg?[lr]?|math[a-z]+|text(?:it|tt|style|normal)?|operatorname|[a-z]*frac|ensuremath"
    rf"|allowbreak|[,!;])|[{{}}_^ ]|{MARK.pattern}"
)
_WIDTHS = {**dict.fromkeys("WMmw@", 2.0), **dict.fromkeys("+-=<>", 2.2), "\\": 1.3}


def width(tex: str) -> float:
    glyphs = (token[0] for token in _TOKEN.findall(tex) if not _INVISIBLE.fullmatch(token))
    return sum(_WIDTHS.get(glyph, 1.5 if glyph.isupper() else 1.0) for glyph in glyphs)


def unbroken(tex: str) -> str:
    return MARK.sub("", tex)


def level(mark: str) -> int:
    """Return the cost of a break: 0 before a relation, and more within each pair of brackets."""
    return ord(mark) - _FIRST


def is_tall(tex: str) -> bool:
    return any(command in tex for command in (r"\sum_", r"\frac", r"\sgfrac"))


def bracketed(tex: str, left: str = "(", right: str = ")", display: bool = True) -> str:
    inner = unbroken(tex) if width(tex) <= NARROW else tex.translate(_DEEPER)
    if display and is_tall(tex):
        size = "bigg" if r"\sum_" in tex or r"\Bigl" in tex else "Big"
    else:
        size = "big" if "(" in tex or "[" in tex or r"\sqrt" in tex else ""
    if not size:
        return f"{left} {inner}{right}" if left[0] == "\\" else f"{left}{inner}{right}"
    return rf"\{size}l{left} {inner}\{size}r{right}"


def broken_lines(tex: str, room: float) -> list[str]:
    """Break a formula for MathJax and KaTeX, which do not. No line ends within braces."""
    pieces, marks = [""], []
    for part in re.split(f"({MARK.pattern})", tex):
        braces = re.sub(r"\\.", "", pieces[-1])
        if not MARK.fullmatch(part):
            pieces[-1] += part
        elif braces.count("{") == braces.count("}"):
            pieces.append("")
            marks.append(part)
    lines, start = [], 0
    ends = list(itertools.accumulate(map(width, pieces), initial=0.0))
    while ends[-1] - ends[start] > room and start < len(marks):
        later = range(start + 1, len(pieces))
        fitting = [k for k in later if room / 3 < ends[k] - ends[start] <= room] or later[:1]
        end = min(fitting, key=lambda k: (level(marks[k - 1]), -k))
        lines.append("".join(pieces[start:end]))
        pieces[end] = r"\times " * (marks[end - 1] == AT_PRODUCT) + pieces[end]
        start = end
    return [*lines, "".join(pieces[start:])]
