"""The ways in which an expression can fail to have one value on a range."""

from symgrad.errors import InputError
from symgrad.syntax.interval import Point
from symgrad.syntax.node import Node


class Undefined(InputError):
    """An operation is given an argument outside its domain, somewhere in the range."""

    # One point where that is so, or two between which a divisor changes sign.
    points: tuple[Point, ...] = ()
    # What is wrong there, without the advice that the message ends with.
    problem = ""
    # Whether it is so on the whole range, and whether the operation is inside an expectation.
    everywhere = False
    at_a_step = False


class NoDerivative(Undefined):
    """The chain rule fails at a point. The true derivative may exist there all the same."""


class NeedsCases(Exception):
    """A branch changes at these values of one symbol."""

    def __init__(self, name: str, points: list[Node]) -> None:
        self.name, self.points = name, points
