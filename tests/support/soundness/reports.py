"""What `audit` and `check` say besides their verdict, as claims with their answers."""

from dataclasses import replace

from tests.support import oracle
from tests.support.soundness.asking import Answer, answer_from

_PROVED = Answer("proved")
_ASCENT = {"always": "proved", "not-always": "refuted", "undecided": "undecided"}
_SYMMETRY = {"other-gradient": "proved", "not-gradient": "refuted"}


def _closed(way, written):
    """A closed form or a vector of them, with the claim's own names. None if there is none."""
    if isinstance(written, dict):
        written = f"vector({', '.join(written.values())})"
    if written is None or not oracle.can_read(written):
        return None
    return way.own_text(written)


def side_claims(claim, way, answer):
    """(claim, answer) for each."""
    data, update = answer.data or {}, claim.left
    data = data.get("audit", data)
    claim = replace(claim, objective=None)

    def about(left, relation, right=""):
        return replace(claim, left=left, relation=relation, right=right)

    forms = {"field": update, "gradient": claim.right, "bias": f"{update} - {claim.right}"}
    for key, formula in forms.items():
        if closed := _closed(way, data.get(key)):
            yield about(formula, "==", closed), _PROVED
    if potential := _closed(way, data.get("potential")):
        yield about(update, "==", f"grad({potential})"), _PROVED
    if factor := _closed(way, data.get("factor")):
        yield about(update, "==", f"({factor})*{claim.right}"), _PROVED
        yield about(factor, ">", "0"), _PROVED
    if "ascent" in data:
        said = {"verdict": _ASCENT[data["ascent"]], "witness": data.get("witness")}
        yield about(f"dot({update}, {claim.right})", ">=", "0"), answer_from(way, None, said)
    # Another gradient may be one only where no branch changes.
    if data.get("relation") in _SYMMETRY and not any("branch" in x for x in data["hypotheses"]):
        said = {"verdict": _SYMMETRY[data["relation"]], "witness": data.get("asymmetry")}
        yield about(update, "is_gradient"), answer_from(way, None, said)
