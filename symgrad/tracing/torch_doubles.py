"""Gives a loss float64 where torch would use its default type.

`torch.set_default_dtype` would do that for every thread of the process, so it is never called.
"""

from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from symgrad.tracing.torch_memory import tensors_in

Arguments = tuple[tuple[Any, ...], dict[str, Any]]

# These take `dtype`, and may be given tensors too.
_FACTORIES = frozenset({"tensor", "as_tensor", "asarray", "full", "arange", "linspace", "logspace"})


def _sets_the_type(value: Any) -> bool:
    if isinstance(value, torch.Tensor):
        return bool(value.is_floating_point() or value.is_complex())
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype in (np.float16, np.float32)
    return isinstance(value, torch.dtype)


def for_float64(name: str, given: Arguments, result: Any) -> Arguments | None:
    """Return the arguments that give a result in float64, if it fell to the default type."""
    if not isinstance(result, torch.Tensor) or result.dtype != torch.get_default_dtype():
        return None
    if result.dtype == torch.float64 or name == "float":
        return None
    if any(map(_sets_the_type, tree_leaves(given))):
        return None
    found: Arguments
    if name in _FACTORIES or (not tensors_in(given) and "dtype" in _schemas(name)):
        found = given[0], given[1] | {"dtype": torch.float64}
    elif name == "where" or not tensors_in(given):
        found = tree_map_only((int, float), lambda x: torch.tensor(x, dtype=torch.float64), given)
    else:
        found = tree_map_only(torch.Tensor, torch.Tensor.double, given)
    return found


def _schemas(name: str) -> set[str]:
    """Return the names of the arguments of ATen's operations of this name."""
    packet = getattr(torch.ops.aten, name, None)
    overloads = [getattr(packet, overload) for overload in packet.overloads()] if packet else []
    return {spec.name for overload in overloads for spec in overload._schema.arguments}


def of_one_type(name: str, given: Arguments) -> Arguments | None:
    """Return the arguments with floats of one type, if they mix float32 and float64.

    A product of matrices and its like refuse a mixture, which in training would not be one.
    """
    floats = [tensor for tensor in tensors_in(given) if tensor.is_floating_point()]
    if {tensor.dtype for tensor in floats} != {torch.float32, torch.float64} or "out" in given[1]:
        return None
    writes = name == "__setitem__" or (name.endswith("_") and not name.endswith("__"))
    dtype = floats[0].dtype if writes else torch.float64
    found: Arguments = tree_map(lambda x: x.to(dtype) if any(x is y for y in floats) else x, given)
    return found
