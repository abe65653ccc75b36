"""What `derive`, `check` and `audit` return for a loss that has only figures."""

from typing import Any

from symgrad.algebra.signs.enclosure import decimal
from symgrad.api.reports import Printable
from symgrad.api.traced import OnlyFigures
from symgrad.engine.cases import evaluate
from symgrad.render.document import phrases
from symgrad.render.document.blocks import Document, Grid, Headline, Inline, ModelView, Paragraph
from symgrad.runtime.budgets import bounded
from symgrad.syntax import node as nodes
from symgrad.syntax.node import Node
from symgrad.syntax.shapes import Shapes


class Figures(Printable):
    """Floats at one point. Every question that the command asks stays undecided."""

    verdict = relation = ascent = "undecided"
    factor = potential = witness = None
    continuous = False

    def __init__(self, found: OnlyFigures, command: str, objective: Node | None = None) -> None:
        self._found, self._command = found, command
        self.reason, self.field = found.why, found.update
        self._columns = {"value" if command == "derive" else "field": found.update}
        if objective is not None:
            gradient = self._gradient(objective)
            self.bias = {name: value - gradient[name] for name, value in found.update.items()}
            self._columns |= {"gradient": gradient, "bias": self.bias}

    def _gradient(self, objective: Node) -> dict[str, float]:
        model = self._found.model
        Shapes(model.parameters).require_objective(objective)
        cases = bounded(lambda: evaluate(model, nodes.call("grad", objective)))
        return {str(name): decimal(x.node) for name, x in cases.results[0][1].items()}

    def _document(self) -> Document:
        model, name = self._found.model, nodes.label(self._found.code.label)
        at = (name, " in float64, at ", *phrases.scope_parts(model.ranges), ". It decides nothing.")
        rows: tuple[tuple[Inline, ...], ...] = tuple(
            (nodes.symbol(parameter), *(f"{x[parameter]:.9g}" for x in self._columns.values()))
            for parameter in model.parameters
        )
        blocks = (
            Headline("Figures only", "undecided", at),
            Paragraph((phrases.sentence(self.reason),), "Why"),
            Grid(("parameter", "update", *list(self._columns)[1:]), rows),
            ModelView(model),
        )
        return Document(model.name, blocks, model.look_alikes)

    def _data(self) -> dict[str, Any]:
        code = self._found.code
        answers: dict[str, dict[str, Any]] = {
            "derive": {},
            "check": {"verdict": self.verdict, "continuous": False, "potential": None},
            "audit": {"relation": self.relation, "ascent": self.ascent, "factor": None},
        }
        return {
            **answers[self._command],
            "reason": self.reason,
            **{key: {k: repr(x) for k, x in row.items()} for key, row in self._columns.items()},
            "basis": "numerical",
            "constants": {},
            "code": [{"name": code.label, **dict(code.batch)}],
            "ranges": {name: span.text() for name, span in self._found.model.ranges.items()},
        }
