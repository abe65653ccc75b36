"""Notices a tensor of the loss in another thread, where no mode of torch would see it read."""

import threading
from collections.abc import Callable
from typing import Any

import torch

from symgrad.tracing.torch_memory import tensors_in


class ThreadWatch:
    """Tensors are given a subclass for as long as the block lasts, since that goes with them."""

    def __init__(self, report: Callable[[], object]) -> None:
        owner = threading.get_ident()

        class Tensor(torch.Tensor):  # type: ignore[misc]
            @classmethod
            def __torch_function__(
                cls, func: Any, types: Any, args: Any = (), kwargs: Any = None
            ) -> Any:
                if threading.get_ident() != owner:
                    report()
                if all(kind in (cls, torch.Tensor) for kind in types):
                    with torch._C.DisableTorchFunctionSubclass():
                        return func(*args, **(kwargs or {}))
                # Another type has its own say, and may not know this one.
                watched = [x for x in tensors_in(args, kwargs) if type(x) is cls]
                if not watched:
                    return NotImplemented
                try:
                    _retype(watched, torch.Tensor)
                    return func(*args, **(kwargs or {}))
                finally:
                    _retype(watched, cls)

        self._watched_type = Tensor
        self._watched: list[Any] = []

    def add(self, tensors: list[Any]) -> None:
        plain = [tensor for tensor in tensors if type(tensor) is torch.Tensor]
        _retype(plain, self._watched_type)
        self._watched += plain

    def __enter__(self) -> "ThreadWatch":
        return self

    def __exit__(self, *_: object) -> None:
        _retype(self._watched, torch.Tensor)
        self._watched.clear()


def _retype(tensors: list[Any], kind: type) -> None:
    for tensor in tensors:
        tensor.__class__ = kind
