"""Refuses a loss that taps the gradient at `batch.logits`, and uses `batch.log_probs` too.

The two are separate inputs here. In a trainer one is computed from the other, so a hook on the
logits would also see the gradient that comes through the log-probabilities.
"""

from typing import Any

import torch

from symgrad.errors import Undecided
from symgrad.tracing.calling import users_line
from symgrad.tracing.torch_memory import tensors_in


class LogitsWatch:
    def __init__(self, logits: Any, log_probs: Any) -> None:
        self._logits, self._log_probs = logits, log_probs
        self._tapped_at, self._uses_log_probs = "", False

    def see(self, func: Any, args: Any, kwargs: dict[str, Any]) -> None:
        """Take note of one call of the loss to torch."""
        if not self._tapped_at and any(x is self._logits for x in _tapped(func, args, kwargs)):
            self._tapped_at = users_line()
        # An attribute, such as its shape, passes on no gradient.
        if not self._uses_log_probs and getattr(func, "__name__", "") != "__get__":
            self._uses_log_probs = any(x is self._log_probs for x in tensors_in(args, kwargs))
        if self._tapped_at and self._uses_log_probs:
            raise Undecided(
                f"the loss reads or changes the gradient at batch.logits ({self._tapped_at}), "
                "which leaves out the gradient through batch.log_probs; "
                "compute the log-probabilities from batch.logits"
            )


def _tapped(func: Any, args: Any, kwargs: dict[str, Any]) -> list[Any]:
    """Return the tensors whose gradient a call reads or changes."""
    if func in (torch.Tensor.register_hook, torch.Tensor.retain_grad):
        return [args[0]]
    if func is torch.autograd.grad:
        return tensors_in(args[1:2], kwargs.get("inputs"))
    is_backward = func in (torch.Tensor.backward, torch.autograd.backward)
    return tensors_in(kwargs.get("inputs")) if is_backward else []
