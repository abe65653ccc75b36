"""Tables with a rule for each operation. No table has a default, so none can guess."""

from collections.abc import Collection, Mapping
from typing import Any, ClassVar, Generic, TypeVar

Rule = TypeVar("Rule")


class MissingRule(RuntimeError):
    """A fault in symgrad. No handler of bad input or of undecided claims catches it."""


class Rules(Generic[Rule]):
    """One interpreter's rule for each operation that it can meet. A rule may be to refuse."""

    # The tables of the modules imported so far, for the test that none lacks a rule.
    every: ClassVar[list["Rules[Any]"]] = []

    def __init__(self, name: str, covers: Collection[str], rules: Mapping[str, Rule]) -> None:
        self.name, self.covers, self.rules = name, frozenset(covers), dict(rules)
        Rules.every.append(self)

    def __getitem__(self, op: str) -> Rule:
        try:
            return self.rules[op]
        except KeyError:
            raise MissingRule(f"the table of {self.name} has no rule for {op!r}") from None
