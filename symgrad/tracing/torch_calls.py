"""What each run of a PyTorch loss is under, traced or not. It holds for this thread alone."""

import sys
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction
from torch.autograd.graph import get_gradient_edge
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

from symgrad.tracing import torch_doubles
from symgrad.tracing.calling import imports_under_way
from symgrad.tracing.torch_memory import tensors_in, unobserved
from symgrad.tracing.torch_taps import LogitsWatch


class Calls(TorchFunctionMode):  # type: ignore[misc]
    """Makes new floats float64, in the backward pass too, and leaves imports as they would be."""

    def __init__(self) -> None:
        super().__init__()
        self._modules, self._imports = len(sys.modules), imports_under_way()
        # Each tensor that the loss has used, and into whose `grad` autograd could add.
        self._leaves: dict[int, Any] = {}
        self.watch: LogitsWatch | None = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if len(sys.modules) != self._modules and imports_under_way() > self._imports:
            with unobserved():
                return func(*args, **kwargs)
        if self.watch is not None:
            self.watch.see(func, args, kwargs)
        if func in (torch.Tensor.backward, torch.autograd.backward, torch.autograd.grad):
            return self._differentiate(func, args, kwargs)
        for arg in (*args, *kwargs.values()):
            for tensor in arg if type(arg) in (list, tuple) else [arg]:
                if isinstance(tensor, torch.Tensor) and tensor.requires_grad and tensor.is_leaf:
                    self._leaves[id(tensor)] = tensor
        return self._call(func, args, kwargs)

    def _call(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name = getattr(func, "__name__", "")
        try:
            result = func(*args, **kwargs)
        except RuntimeError:
            if (again := torch_doubles.of_one_type(name, (args, kwargs))) is None:
                raise
        else:
            if (again := torch_doubles.for_float64(name, (args, kwargs), result)) is None:
                return result
            self._discard_last_result()
        return func(*again[0], **again[1])

    def _discard_last_result(self) -> None:
        """Told that a call is made again, since its result was of the default type."""

    def _differentiate(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """Run a backward pass that the loss starts itself, with this mode on inside it.

        Given tensors, autograd would hand the call to this mode again. Given edges, it does not.
        """
        if kwargs.get("is_grads_batched"):
            return func(*args, **kwargs)
        options = dict(kwargs)
        if func is torch.Tensor.backward:
            func, options["grad_tensors"] = torch.autograd.backward, options.pop("gradient", None)
        fills = options.pop("materialize_grads", False)
        if options.get("inputs") is not None:
            options["inputs"] = tree_map_only(torch.Tensor, _edge, options["inputs"])
        edges = tree_map_only(torch.Tensor, _edge, args)
        with self:
            slopes = func(*edges, **options)
        return _or_zeros(slopes, tensors_in(args[1])) if fills else slopes

    def slopes(self, value: Any, leaves: list[Any]) -> tuple[Any, ...]:
        """Return what `value.backward()` leaves in the `grad` of these, and change no other."""
        if not _runs_python(value):
            value.backward(inputs=leaves)
        else:
            # Such as a reentrant checkpoint, which hides what it reads, and allows no `inputs`.
            others = [x for x in self._leaves.values() if all(x is not leaf for leaf in leaves)]
            kept = [(tensor, tensor.grad) for tensor in others if tensor.is_leaf]
            try:
                for tensor, _ in kept:
                    tensor.grad = None
                # A part of the graph may be older than this run, and be needed by the next.
                value.backward(retain_graph=True)
            finally:
                for tensor, grad in kept:
                    tensor.grad = grad
        return _or_zeros([leaf.grad for leaf in leaves], leaves)


def _edge(tensor: Any) -> Any:
    if not tensor.requires_grad:
        raise RuntimeError("a tensor that is differentiated does not require grad")
    return get_gradient_edge(tensor)


def _or_zeros(slopes: Any, tensors: list[Any]) -> tuple[Any, ...]:
    pairs = zip(slopes, tensors, strict=True)
    return tuple(torch.zeros_like(tensor) if slope is None else slope for slope, tensor in pairs)


def _runs_python(value: Any) -> bool:
    """Return whether the graph of a value has an `autograd.Function` that is written in Python."""
    pending, seen = [value.grad_fn], set()
    while pending:
        node = pending.pop()
        if isinstance(node, BackwardCFunction):
            return True
        if node is not None and node not in seen:
            seen.add(node)
            pending += [after for after, _ in node.next_functions]
    return False
