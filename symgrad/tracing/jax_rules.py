"""Reads a jaxpr into terms."""

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax.extend.core import Literal

from symgrad.tracing import constants, number_formats, terms
from symgrad.tracing.calling import draws_random_numbers, line_among
from symgrad.tracing.frameworks import Floats
from symgrad.tracing.recording import Recorder
from symgrad.tracing.terms import REDUCTIONS, Term, Terms, call, each, operation

_POINTWISE: dict[str, Callable[..., Term]] = {
    **terms.FUNCTIONS,
    **{name: operation(name) for name in ("add", "div", "max", "min")},
    **dict.fromkeys(("stop_gradient", "copy", "copy_p", "convert_element_type"), lambda x: x),
    "add_any": operation("add"),
    "sub": operator.sub,
    "rem": lambda x, y: x - y * call("trunc", x / y),
    "square": lambda x: x * x,
    "logistic": operation("sigmoid"),
    "clamp": lambda low, x, high: call("min", call("max", x, low), high),
    "is_finite": lambda x: call("lt", terms.absolute(x), terms.INFINITY),
    "select_n": operation("pick"),
}
_REDUCTIONS = {
    **{f"reduce_{name}": REDUCTIONS[name] for name in ("sum", "prod", "max", "min")},
    "argmax": lambda row: terms.first_best(row, "max"),
    "argmin": lambda row: terms.first_best(row, "min"),
}
_OF_TRUTH_VALUES = {"reduce_and": REDUCTIONS["all"], "reduce_or": REDUCTIONS["any"]}
_RUNNING = {"cumsum": "add", "cumprod": "mul", "cummax": "max", "cummin": "min"}
# Those that only move entries, each with the arguments that say where to.
_MOVES = {
    **dict.fromkeys(("pad", "split", "stack", "unstack", "tile", "reshape"), slice(0)),
    "gather": slice(1, 2),
    "scatter": slice(1, 2),
    "dynamic_slice": slice(1, None),
    "dynamic_update_slice": slice(2, None),
}
_CALLS = (
    "jit",
    "pjit",
    "closed_call",
    "custom_jvp_call",
    "custom_vjp_call",
    "remat2",
    "checkpoint",
)


def _broadcast(x: Terms, *, shape: Any, broadcast_dimensions: Any, **_: Any) -> Terms:
    new_axes = [axis for axis in range(len(shape)) if axis not in broadcast_dimensions]
    return np.broadcast_to(np.expand_dims(x, new_axes), shape)


def _slice(x: Terms, *, start_indices: Any, limit_indices: Any, strides: Any) -> Terms:
    index: Any = (*map(slice, start_indices, limit_indices, strides or [1] * x.ndim), ...)
    part: Terms = x[index]
    return part


def _dot(left: Terms, right: Terms, *, dimension_numbers: Any, **_: Any) -> Terms:
    def arranged(x: Terms, summed: Sequence[int], batch: Sequence[int]) -> tuple[Terms, list[int]]:
        free = [axis for axis in range(x.ndim) if axis not in (*summed, *batch)]
        sizes = [math.prod(x.shape[axis] for axis in axes) for axes in (batch, free, summed)]
        return x.transpose([*batch, *free, *summed]).reshape(sizes), [x.shape[k] for k in free]

    (left_summed, right_summed), (left_batch, right_batch) = dimension_numbers
    rows, left_free = arranged(left, left_summed, left_batch)
    columns, right_free = arranged(right, right_summed, right_batch)
    products = each(operator.mul, rows[:, :, None], columns[:, None])
    shape = [*(left.shape[axis] for axis in left_batch), *left_free, *right_free]
    return terms.reduced(terms.total, products, [-1]).reshape(shape)


# Each takes a primitive's own parameters. Running these in JAX would compile each one.
_WHOLE: dict[str, Callable[..., Terms]] = {
    "broadcast_in_dim": _broadcast,
    "slice": _slice,
    "dot_general": _dot,
    "squeeze": lambda x, dimensions: np.squeeze(x, tuple(dimensions)),
    "transpose": lambda x, permutation: x.transpose(permutation),
    "rev": lambda x, dimensions: np.flip(x, tuple(dimensions)),
    "concatenate": lambda *parts, dimension: np.concatenate(parts, dimension),
    "integer_pow": lambda x, y: each(lambda entry: call("pow", entry, y), x),
    "iota": lambda shape, dimension, **_: each(terms.number, np.indices(shape)[dimension].tolist()),
}


class Reader:
    def __init__(self, recorder: Recorder, fields: dict[str, Floats]) -> None:
        """`fields` are those of the batch at hand. An index is guarded at its value there."""
        self._recorder, self._fields = recorder, fields
        self._equations: list[Any] = []
        self._here: dict[Term, Term] = {}
        recorder.place = self._place

    def _place(self) -> str:
        tracebacks = (equation.source_info.traceback for equation in reversed(self._equations))
        frames = (frame for found in tracebacks if found is not None for frame in found.frames)
        return line_among((frame.file_name, frame.line_num) for frame in frames)

    def read(self, closed: Any, arguments: Sequence[Terms]) -> list[Terms]:
        jaxpr = getattr(closed, "jaxpr", closed)
        given = [*map(self._constants, getattr(closed, "consts", ())), *arguments]
        known = dict(zip([*jaxpr.constvars, *jaxpr.invars], given, strict=True))

        def value(variable: Any) -> Terms:
            is_literal = isinstance(variable, Literal)
            return self._constants(variable.val) if is_literal else known[variable]

        for equation in jaxpr.eqns:
            self._equations.append(equation)
            results = self._results(equation, [value(variable) for variable in equation.invars])
            for variable, result in zip(equation.outvars, results, strict=True):
                known[variable] = np.broadcast_to(result, variable.aval.shape)
            self._equations.pop()
        return [value(variable) for variable in jaxpr.outvars]

    def _constants(self, value: Any) -> Terms:
        if "key" in str(getattr(value, "dtype", "")):
            raise draws_random_numbers("with a key of jax.random")
        array = np.asarray(value)
        single = array.dtype == np.float32
        return each(lambda entry: self._recorder.constant(entry, single), array.astype(object))

    def _results(self, equation: Any, args: list[Terms]) -> Sequence[Terms]:
        name, options = equation.primitive.name, equation.params
        if name.startswith(("random_", "threefry", "rng_")):
            raise draws_random_numbers(f"jax.random {self._place()}")
        if name in _CALLS:
            return self.read(options.get("jaxpr") or options["call_jaxpr"], args)
        if name == "cond":
            branches = [self.read(branch, args[1:]) for branch in options["branches"]]
            return [each(operation("pick"), args[0], *x) for x in zip(*branches, strict=True)]
        if name == "scan":
            return self._scan(options, args)
        if name in _MOVES:
            return self._moved(equation, args)
        found = self._one_result(equation, args)
        if found is None:
            unknown = np.array(self._recorder.unknown(f"the JAX primitive {name}"))
            return [unknown for _ in equation.outvars]
        return [self._cast(found, equation)]

    def _one_result(self, equation: Any, args: list[Terms]) -> Terms | None:
        name, options = equation.primitive.name, equation.params
        of_truth_values = all(variable.aval.dtype == bool for variable in equation.invars)
        if name in _POINTWISE:
            return each(_POINTWISE[name], *args)
        if name in terms.LOGIC and of_truth_values:
            return each(terms.LOGIC[name], *args)
        if name in _OF_TRUTH_VALUES and of_truth_values:
            return terms.reduced(_OF_TRUTH_VALUES[name], args[0], options["axes"])
        if name in _REDUCTIONS:
            return terms.reduced(_REDUCTIONS[name], args[0], options["axes"])
        if name in _RUNNING:
            order, step = -1 if options["reverse"] else 1, operation(_RUNNING[name])
            return terms.along(
                lambda row: [*itertools.accumulate(row[::order], step)][::order],
                args[0],
                options["axis"],
            )
        if name == "scatter-add":
            return self._scatter_add(equation, args)
        return _WHOLE[name](*args, **options) if name in _WHOLE else None

    def _cast(self, found: Terms, equation: Any) -> Terms:
        """Return terms as the type of the equation's result holds them."""
        dtype, name = equation.outvars[0].aval.dtype, equation.primitive.name
        if dtype == np.bool_:
            return each(terms.truth, found)
        if dtype.kind in "iu":
            if name in ("div", "convert_element_type"):
                found = each(operation("trunc"), found)
            if dtype.itemsize < 4 or dtype.kind == "u":
                bits, signed = 8 * dtype.itemsize, dtype.kind == "i"
                found = each(lambda x: number_formats.wrapped(x, bits, signed), found)
        elif dtype == np.float32:
            self._recorder.single = True
        elif dtype != np.float64:
            return np.array(self._recorder.unknown(f"arithmetic in {dtype}"))
        return found

    def _scan(self, options: dict[str, Any], args: list[Terms]) -> list[Terms]:
        shared, carried, length = options["num_consts"], options["num_carry"], options["length"]
        carry, rows = args[shared : shared + carried], args[shared + carried :]
        stacked = [
            np.empty((length, *aval.shape), dtype=object)
            for aval in options["jaxpr"].out_avals[carried:]
        ]
        for time in reversed(range(length)) if options["reverse"] else range(length):
            now = [row[time, ...] for row in rows]
            results = self.read(options["jaxpr"], [*args[:shared], *carry, *now])
            carry = results[:carried]
            for whole, result in zip(stacked, results[carried:], strict=True):
                whole[time, ...] = result
        return [*carry, *stacked]

    def _value_here(self, root: Term) -> Term:
        """Return a term with the short numbers of this batch put in."""
        for term in terms.in_order(root, self._here):
            found = term
            if term.op == "input":
                value = float(self._fields[term.data[0]][term.data[1]])
                exact = constants.rational(value) if math.isfinite(value) else None
                found = term if exact is None else terms.number(exact)
            elif term.args:
                found = call(term.op, *(self._here[arg] for arg in term.args))
            self._here[term] = found
        return self._here[root]

    def _indices(self, found: Terms, variable: Any) -> Floats:
        def guarded(term: Term) -> int:
            value = self._value_here(term)
            if value.op != "number":
                self._recorder.refuse("an index that depends on the policy,")
            self._recorder.pin(term, int(value.data), "indexing")
            return int(value.data)

        return each(guarded, found).astype(variable.aval.dtype)

    def _moved(self, equation: Any, args: list[Terms]) -> list[Terms]:
        """Return the results of a move, which are found by running it on serial numbers."""
        primitive, options = equation.primitive, dict(equation.params)
        if primitive.name == "reshape" and options["dimensions"] is None:
            return [args[0].reshape(options["new_sizes"])]
        # Entry 0 is what a gather gives for an index that is out of bounds.
        entries = [self._recorder.unknown("an index that is out of bounds")]
        if primitive.name == "gather":
            if options["fill_value"] is not None:
                entries = [self._recorder.constant(options["fill_value"])]
            options["fill_value"] = 0.0
        addresses, stand_ins = range(len(args))[_MOVES[primitive.name]], []
        for position, (found, variable) in enumerate(zip(args, equation.invars, strict=True)):
            if position in addresses:
                stand_ins.append(self._indices(found, variable))
            else:
                serials = np.arange(found.size, dtype=float) + len(entries)
                stand_ins.append(serials.reshape(found.shape))
                entries.extend(found.flat)
        moved = primitive.bind(*stand_ins, **options)
        return [
            each(lambda serial: entries[int(serial)], np.asarray(result))
            for result in (moved if primitive.multiple_results else [moved])
        ]

    def _scatter_add(self, equation: Any, args: list[Terms]) -> Terms:
        """Return the sum, with each update's place found by scattering it alone."""
        target, indices, updates = args
        places, result = self._indices(indices, equation.invars[1]), target.flatten()
        # The primitive holds an addition that is compiled for its own type.
        zeros = np.zeros(target.shape, equation.invars[0].aval.dtype)
        for index, update in np.ndenumerate(updates):
            alone = np.zeros(updates.shape, zeros.dtype)
            alone[index] = 1
            hit = equation.primitive.bind(zeros, places, alone, **equation.params)
            for place in np.flatnonzero(hit):
                result[place] += update
        return result.reshape(target.shape)
