"""Notices a loss that draws from a random generator of Python or NumPy.

Only the generators that the loss's code can reach are watched, since other threads use others.
"""

import dis
import gc
import pickle
import random
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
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
_RETRIES = 2


class Generators:
    def __init__(self, loss: Callable[..., Any]) -> None:
        self._loss = loss
        self._modules = len(sys.modules)
        self._watched = _reachable_from(loss)

    def left_alone_by(self, run: Callable[[], T]) -> T:
        """Return the result of a run in which the loss drew from no generator, or raise."""
        result, moved = self._moved_during(run)
        if not moved:
            return result
        for _ in range(_RETRIES):
            with _noting_calls() as called:
                result, moved = self._moved_during(run)
            # What only idle code can reach was moved by another thread.
            if not moved or moved.isdisjoint(map(id, _reachable_from(self._loss, called))):
                return result
        raise draws_random_numbers("from `random` or `numpy.random`")

    def _moved_during(self, run: Callable[[], T]) -> tuple[T, set[int]]:
        """Return the result, and the ids of the generators that may have changed meanwhile."""
        before = {id(x): pickle.dumps(x) for x in self._watched}
        result = run()
        if len(sys.modules) != self._modules:
            # An import may have put more within reach.
            self._modules, self._watched = len(sys.modules), _reachable_from(self._loss)
        return result, {id(x) for x in self._watched if pickle.dumps(x) != before.get(id(x))}


@contextmanager
def _noting_calls() -> Iterator[set[CodeType]]:
    """Collect the code of each function that this thread calls in the block."""
    called: set[CodeType] = set()
    debugger = sys.gettrace()
    sys.settrace(lambda frame, event, arg: called.add(frame.f_code))
    try:
        yield called
    finally:
        sys.settrace(debugger)


def _reachable_from(loss: object, called: set[CodeType] | None = None) -> list[Any]:
    """Return the generators that it refers to by any chain, or by one through this code alone."""
    search, found = _Search(loss, called), []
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

    def __init__(self, start: object, called: set[CodeType] | None) -> None:
        self._called = called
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
            is_idle = self._called is not None and thing.__code__ not in self._called
            if not is_idle and not is_plumbing(thing.__code__.co_filename):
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
