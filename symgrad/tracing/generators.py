"""Notices a loss that draws from a random generator of Python or NumPy.

Only the generators that the loss's code can reach are watched, since other threads use others.
"""

import dis
import gc
import pickle
import random
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any, TypeVar

from numpy.random import BitGenerator, Generator, RandomState

from symgrad.tracing.calling import draws_random_numbers, is_plumbing

T = TypeVar("T")

_GENERATORS = (random.Random, BitGenerator, Generator, RandomState)
_DEAD_ENDS = (str, bytes, int, float, CodeType, FrameType, random.SystemRandom)
# The methods that Python or a framework calls, which the user's code need not name.
_CALLED_BACK = frozenset(
    {"forward", "backward", "__call__", "__init__", "__post_init__", "__getitem__", "__getattr__"}
    | {"__iter__", "__next__", "__enter__"}
)
# The other modules of Python and of the frameworks are not searched.
_WITH_A_GENERATOR = ("random", "numpy", "numpy.random")
# A loss that draws does so in each run. An import, or another thread, does not keep in step.
_RUNS = 3


class Generators:
    def __init__(self, loss: Callable[..., Any]) -> None:
        self._loss = loss
        self._modules = len(sys.modules)
        self._watched = _reachable_from(loss)

    def left_alone_by(self, run: Callable[[], T]) -> T:
        """Return the result of a run of the loss in which no generator moved, or raise."""
        for _ in range(_RUNS):
            before = pickle.dumps(self._watched)
            result = run()
            if len(sys.modules) != self._modules:
                # An import may have put more within reach.
                self._modules, self._watched = len(sys.modules), _reachable_from(self._loss)
            if pickle.dumps(self._watched) == before:
                return result
        raise draws_random_numbers("from `random` or `numpy.random`")


def _reachable_from(loss: object) -> list[Any]:
    """Return the generators that it refers to, by any chain of references."""
    search, found = _Search(loss), []
    while search.pending:
        thing = search.pending.pop()
        kind = type(thing)
        if id(thing) not in search.seen and not issubclass(kind, _DEAD_ENDS):
            search.seen[id(thing)] = thing
            if issubclass(kind, _GENERATORS):
                found.append(thing)
            else:
                search.enter(thing)
    return found


class _Search:
    """Of a module or a class, only those members count that some code on the way has named."""

    def __init__(self, start: object) -> None:
        self.pending: list[Any] = [start]
        # Each is kept, so that no other gets its id.
        self.seen: dict[int, Any] = {id(sys.modules): sys.modules}
        self._names = set(_CALLED_BACK)
        self._unnamed: defaultdict[str, list[Any]] = defaultdict(list)

    def enter(self, thing: Any) -> None:
        kind = type(thing)
        if kind is dict and "__builtins__" in thing:
            self._add_module(thing)
        elif issubclass(kind, ModuleType):
            self._add_module(object.__getattribute__(thing, "__dict__"))
        elif issubclass(kind, type):
            self._add_members(vars(thing))
            self.pending += thing.__bases__
        elif kind is FunctionType:
            self.pending += [thing.__closure__, thing.__defaults__, thing.__kwdefaults__]
            self.pending.append(vars(thing))
            if not is_plumbing(thing.__code__.co_filename):
                self.pending.append(thing.__globals__)
                self._add_names(thing.__code__)
        else:
            self.pending += [kind, *gc.get_referents(thing)]

    def _add_module(self, members: dict[str, Any]) -> None:
        name, path = members.get("__name__"), str(members.get("__file__"))
        if name in _WITH_A_GENERATOR or not (name in sys.builtin_module_names or is_plumbing(path)):
            self._add_members(members)

    def _add_members(self, members: Mapping[str, Any]) -> None:
        for name, member in list(members.items()):
            if name in self._names:
                self.pending.append(member)
            else:
                self._unnamed[name].append(member)

    def _add_names(self, code: CodeType) -> None:
        """Count its globals and attributes, and its strings, which `getattr` may be given."""
        for name in (*code.co_names, *code.co_consts):
            if isinstance(name, CodeType):
                self._add_names(name)
            elif isinstance(name, str):
                self._names.add(name)
                self.pending += self._unnamed.pop(name, [])
        if dis.opmap["IMPORT_NAME"] in code.co_code[::2]:
            self.pending += [sys.modules.get(name) for name in code.co_names]
