"""Follows each ATen operation in terms, while torch computes it with floats as usual."""

import bisect
import itertools
import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from symgrad.errors import SymgradError
from symgrad.tracing import number_formats, terms
from symgrad.tracing import torch_rules as rules
from symgrad.tracing.calling import draws_random_numbers, users_line
from symgrad.tracing.failures import NotCovered
from symgrad.tracing.recording import Recorder
from symgrad.tracing.terms import Term, Terms, each
from symgrad.tracing.torch_memory import Memory, tensors_in, values_of
from symgrad.tracing.torch_schemas import Call

_IN_WORDS = {"aten._local_scalar_dense": "the use as a plain number"}


@cache
def is_composite(operation: Any) -> bool:
    """Return whether torch defines it by others. Autograd expands these, when it is on."""
    return bool(operation.has_kernel_for_dispatch_key(torch.DispatchKey.CompositeImplicitAutograd))


class NoDraws(TorchDispatchMode):  # type: ignore[misc]
    """Stops a loss before it draws from a generator of torch."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Otherwise the first operation imports the compiler, which takes seconds.
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with torch._C.DisableTorchFunction():
            if is_composite(func):
                with self:
                    return func.decompose(*args, **(kwargs or {}))
            if torch.Tag.nondeterministic_seeded in func.tags:
                raise draws_random_numbers(f"{func.overloadpacket} {users_line()}")
            return self._follow(Call(func, args, kwargs or {}))

    def _follow(self, call: Call) -> Any:
        return call.run()


class Shadow(NoDraws):
    def __init__(self, recorder: Recorder, memory: Memory) -> None:
        super().__init__()
        self.recorder, self.memory = recorder, memory
        recorder.place = self._place
        # The ids of the tensors that operations have been given, since this was last cleared.
        self.met: set[int] = set()
        self._decomposing: set[Any] = set()
        # Autograd numbers its nodes. These are the user's lines, by the first number of each.
        self._lines: list[tuple[int, str]] = []

    def note_line(self) -> None:
        self._lines.append((torch.autograd._get_sequence_nr(), users_line()))

    def _place(self) -> str:
        node = torch._C._current_autograd_node()
        if node is None or not self._lines:
            return users_line()
        found = bisect.bisect_right(self._lines, node._sequence_nr(), key=lambda line: line[0])
        return f"in the derivative of the code {self._lines[max(found - 1, 0)][1]}"

    def _follow(self, call: Call) -> Any:
        operation, signature = call.operation, call.schema.signature
        self.met.update(map(id, tensors_in(call.args, call.kwargs)))
        if operation.namespace == "prims" and hasattr(operation, "impl_aten"):
            with self:
                return operation.impl_aten(*call.args, **call.kwargs)
        if signature in ("lift_fresh(self)", "lift_fresh_copy(self)"):
            self.memory.note_from_python(call.named["self"])
        if signature == "_efficientzerotensor(size)":
            # That one has no storage.
            return self._follow(Call(torch.ops.aten.zeros.default, call.args, call.kwargs))
        if _only_views(call):
            # Nothing is taken on trust: if it did copy, the copy is of unknown origin.
            return call.run()
        if signature in rules.UNSET:
            unset = self.recorder.unknown("an entry that was never set, of the tensor made")
            return self._filled(call, unset)
        if signature in rules.FILLED:
            for tensor in tensors_in([x for name, x in call.inputs.items() if name != "self"]):
                self.memory.pin(tensor, str(call))
            return self._filled(call, None)
        if signature in rules.ANSWERS:
            return self._answer(call)
        rule = self._rule(call)
        return self._without_a_rule(call) if rule is None else self._by_rule(call, rule)

    def _rule(self, call: Call) -> Callable[[Call, dict[str, Any], Any], Any] | None:
        """Return what gives an operation's terms, from its operands' terms and its result."""
        signature = call.schema.signature
        if signature in rules.POINTWISE:
            return partial(self._pointwise, rules.POINTWISE[signature])
        if signature in rules.OF_TRUTH_VALUES and all(map(_is_truth, call.inputs.values())):
            return partial(self._pointwise, rules.OF_TRUTH_VALUES[signature])
        if signature in rules.WHOLE:
            return self._whole
        if signature in rules.BY_ORDER:
            return self._by_order
        if signature in rules.MOVES:
            adds = call.schema.name == "index_add" or call.named.get("accumulate")
            return self._accumulated if adds else self._moved
        return None

    def _by_rule(self, call: Call, rule: Callable[[Call, dict[str, Any], Any], Any]) -> Any:
        # The operands are read first, since the operation may overwrite them.
        operands = {name: self._operand(call, name, x) for name, x in call.inputs.items()}
        # It runs before its rule, so that arguments which torch rejects get torch's message.
        result = call.run()
        outputs = tensors_in(result)
        for name in rules.OF_THE_RESULTS_TYPE & operands.keys():
            if isinstance(scalar := call.named[name], int | float):
                operands[name] = _cast(operands[name], outputs[0].dtype, _is_floating(scalar))
        try:
            found = rule(call, operands, outputs)
        except NotCovered:
            found = (self.recorder.unknown(f"{call} with these arguments"),) * len(outputs)
        leaves = tree_leaves(call.inputs)
        may_be_fractional = call.schema.name == "pow" or any(map(_is_floating, leaves))
        parts = found if isinstance(found, tuple) else (found,)
        for output, part in zip(outputs, parts, strict=True):
            self.memory.put(output, _cast(part, output.dtype, may_be_fractional))
        return result

    def _operand(self, call: Call, name: str, value: Any) -> Any:
        if call.schema.signature in rules.MOVES and name in rules.ADDRESSES:
            for tensor in tensors_in(value):
                self.memory.pin(tensor, "indexing")
            return value
        if name in call.schema.data and isinstance(value, int | float | complex):
            return np.array(self.recorder.constant(value), dtype=object)
        return tree_map(lambda x: self.memory.get(x) if isinstance(x, torch.Tensor) else x, value)

    def _pointwise(
        self, rule: Callable[..., Term], call: Call, operands: dict[str, Any], outputs: Any
    ) -> Terms:
        pair = [call.named[name] for name in ("self", "other") if name in call.named]
        common = torch.result_type(*pair) if len(pair) == 2 else outputs[0].dtype
        if _overflows_in_another_type(call, outputs[0]):
            raise NotCovered
        if len(pair) == 2 and not common.is_floating_point and common != torch.bool:
            # A scalar takes the type of the tensor, so that −1 beside bytes is 255.
            operands |= {name: _cast(operands[name], common, False) for name in ("self", "other")}
        found = each(rule, *operands.values())
        if common.is_floating_point and call.schema.name in rules.COMPARING:
            largest = torch.finfo(common).max
            found = each(lambda x: number_formats.without_overflow(x, largest), found)
        return found

    def _whole(self, call: Call, operands: dict[str, Any], outputs: Any) -> Any:
        if "dtype" in call.named:
            # Such a reduction casts each entry to the type of its result first.
            given = call.named["self"]
            if given.dtype != outputs[0].dtype:
                operands["self"] = _cast(operands["self"], outputs[0].dtype, _is_floating(given))
        found = rules.WHOLE[call.schema.signature](*operands.values())
        if call.named.get("reduce") == "mean" and not outputs[0].is_floating_point():
            found = each(terms.operation("floor"), found)
        return found

    def _moved(self, call: Call, operands: dict[str, Any], outputs: Any) -> Terms:
        """Return the result of a move, which is found by running it on serial numbers."""
        entries = [terms.ZERO]

        def numbered(given: Any, found: Any) -> Any:
            if not isinstance(found, np.ndarray):
                return given
            entries.extend(found.flat)
            serials = torch.arange(len(entries) - found.size, len(entries), dtype=torch.float64)
            return serials.reshape(found.shape) if torch.is_tensor(given) else len(entries) - 1

        stand_ins = {name: tree_map(numbered, call.named[name], x) for name, x in operands.items()}
        stand_ins |= {name: torch.empty(0, dtype=torch.float64) for name in call.schema.outs}
        return each(
            lambda serial: entries[int(serial)], values_of(call.with_arguments(stand_ins).run())
        )

    def _accumulated(self, call: Call, operands: dict[str, Any], outputs: Any) -> Terms:
        """Return the result of `index_add`, or of an `index_put` that accumulates."""
        target: Terms = operands["self"]
        serials = torch.arange(target.size).reshape(target.shape)
        if "indices" in operands:
            places = torch.ops.aten.index.Tensor(serials, operands["indices"])
            added = operands["values"]
        else:
            places = serials.index_select(operands["dim"], operands["index"])
            added = each(terms.operation("mul"), operands["alpha"], operands["source"])
        result = target.flatten()
        spread = np.broadcast_arrays(values_of(places), added)
        for place, term in zip(spread[0].flat, spread[1].flat, strict=True):
            result[place] += term
        return result.reshape(target.shape)

    def _by_order(self, call: Call, operands: dict[str, Any], outputs: Any) -> Any:
        """Return the results of a sort or its like. Its indices hold for this order of each row."""
        found, dim = np.atleast_1d(operands["self"]), operands.get("dim")
        options = {name: x for name, x in operands.items() if name not in ("self", "dim")}
        ranked = partial(rules.BY_ORDER[call.schema.signature], **options)
        if dim is None:
            return terms.reduced(lambda row: ranked(row)[0], found, range(found.ndim))
        rows = np.moveaxis(found, dim, -1)
        shape = (*rows.shape[:-1], outputs[0].numel() // max(1, math.prod(rows.shape[:-1])))
        places = list(np.ndindex(*shape[:-1]))
        values = terms.shaped((x for k in places for x in ranked(list(rows[k]))), shape)
        values = np.moveaxis(values, -1, dim)
        indices = values_of(outputs[1]).reshape(values.shape)
        # The indices among ties are up to torch, but follow from the order of the row.
        floats = np.moveaxis(np.atleast_1d(values_of(call.named["self"])), dim, -1)
        holds = terms.REDUCTIONS["all"]([x for k in places for x in _order(rows[k], floats[k])])
        if not operands.get("sorted", True):
            picked = np.take_along_axis(found, indices.astype(int), dim)
            values = self.recorder.provided(picked, holds, "sorting")
        indices = self.recorder.provided(each(terms.number, indices), holds, "sorting")
        return values.reshape(outputs[0].shape), indices.reshape(outputs[1].shape)

    def _answer(self, call: Call) -> Any:
        """Run `equal` or `allclose`, with a guard on the answer alone."""
        operands = [self._operand(call, name, x) for name, x in call.inputs.items()]
        answer = call.run()
        if call.schema.name != "equal" or operands[0].shape == operands[1].shape:
            options = [self.recorder.constant(x) for x in operands[2:]]
            close = each(rules.ANSWERS[call.schema.signature], *operands[:2], *options)
            self.recorder.pin(terms.REDUCTIONS["all"](list(close.flat)), answer, str(call))
        return answer

    def _without_a_rule(self, call: Call) -> Any:
        tensors = tensors_in(call.inputs)
        shapes_depend = torch.Tag.dynamic_output_shape in call.operation.tags
        is_torchs_own = call.operation.namespace == "aten"
        on_whole_numbers = is_torchs_own and not any(map(_is_floating, tensors))
        if shapes_depend or call.schema.gives_scalars or on_whole_numbers:
            for tensor in tensors:
                self.memory.pin(tensor, _IN_WORDS.get(str(call), str(call)))
            if is_torchs_own:
                # It reads nothing but its arguments, and those are now guarded.
                return self._filled(call, None)
        elif call.operation in decomposition_table and call.operation not in self._decomposing:
            return self._decomposed(call)
        return self._filled(call, self.recorder.unknown(str(call)))

    def _decomposed(self, call: Call) -> Any:
        """Follow torch's spelling of an operation in simpler ones, where that gives its results."""
        spelled = self._spelled_out(call)
        result = call.run()
        outputs = call.outputs(result)
        # All are read before any is written, since they may share a storage.
        found = [
            self.memory.get(twin) if _agree(output, twin) else self.recorder.unknown(str(call))
            for output, twin in zip(outputs, spelled or [None] * len(outputs), strict=True)
        ]
        for output, part in zip(outputs, found, strict=True):
            if output is not None:
                self.memory.put(output, part)
        return result

    def _spelled_out(self, call: Call) -> list[Any] | None:
        """Return the outputs of an operation's decomposition, which writes only into copies."""
        self._decomposing.add(call.operation)
        try:
            with self:
                twin = call.with_arguments(
                    {x: tree_map(torch.clone, call.named[x]) for x in call.schema.written}
                )
                result = decomposition_table[call.operation](*twin.args, **twin.kwargs)
        except (SymgradError, MemoryError):
            raise
        except Exception:
            # If the fault is in the arguments, the operation itself will say so.
            return None
        finally:
            self._decomposing.remove(call.operation)
        return None if result is NotImplemented else twin.outputs(result)

    def _filled(self, call: Call, fill: Term | None) -> Any:
        """Run an operation, and give a term to all that it writes. None makes those constants."""
        result = call.run()
        for tensor in tensors_in(call.outputs(result)):
            self.memory.put(tensor, fill)
        return result


def _only_views(call: Call) -> bool:
    operation = call.operation
    is_view = operation.is_view or torch.Tag.inplace_view in operation.tags
    return (
        is_view or call.schema.name in rules.UNDECLARED_VIEWS or operation.namespace == "profiler"
    )


def _is_floating(value: Any) -> bool:
    if isinstance(value, torch.Tensor):
        return bool(value.is_floating_point() or value.is_complex())
    return isinstance(value, float | complex)


def _overflows_in_another_type(call: Call, output: Any) -> bool:
    """Return whether integers may wrap round in a type that is not that of the result."""
    given = tensors_in(call.inputs)
    if output.dtype == torch.bool or any(map(_is_floating, given)):
        return False
    is_narrow = not _is_floating(output) and output.dtype.itemsize < 8
    if call.schema.outs or (is_narrow and call.schema.name.startswith("clamp")):
        return any(x.dtype not in (output.dtype, torch.bool) for x in given)
    return False


def _is_truth(value: Any) -> bool:
    return isinstance(value, bool) or getattr(value, "dtype", None) == torch.bool


def _agree(output: Any, twin: Any) -> bool:
    if not torch.is_tensor(output) or not torch.is_tensor(twin):
        return False
    if (output.shape, output.dtype) != (twin.shape, twin.dtype):
        return False
    rounding = math.sqrt(torch.finfo(output.dtype).eps) if _is_floating(output) else 0
    return bool(torch.allclose(output, twin, rounding, rounding, equal_nan=True))


def _order(row: Terms, floats: Terms) -> list[Term]:
    """Return the conditions under which a row is in the order of these floats, ties and all."""
    pairs = list(zip(floats, row, strict=True))
    ranked = sorted((pair for pair in pairs if not math.isnan(pair[0])), key=lambda pair: pair[0])
    return [
        *(terms.is_nan(term) for value, term in pairs if math.isnan(value)),
        *(terms.call("eq", term, term) for _, term in ranked[:1]),
        *(
            terms.call("eq" if low == high else "lt", below, above)
            for (low, below), (high, above) in itertools.pairwise(ranked)
        ),
    ]


def _cast(found: Any, dtype: Any, may_be_fractional: bool) -> Any:
    """Return terms as a tensor of this type holds them."""
    if dtype == torch.bool:
        return each(terms.truth, found)
    if dtype.is_floating_point or dtype.is_complex:
        return found
    if may_be_fractional:
        found = each(number_formats.truncated, found)
    return each(lambda x: number_formats.wrapped(x, 8 * dtype.itemsize, dtype.is_signed), found)
