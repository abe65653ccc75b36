"""A call of an ATen operation, with its arguments bound by the operation's schema."""

from functools import cache
from typing import Any

# These say how a result is stored. Its type is read from the result itself.
_STORAGE = frozenset({"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking"})
_DATA = frozenset({"Tensor", "number", "Optional[Tensor]", "Optional[number]"})


class Schema:
    def __init__(self, operation: Any) -> None:
        specs = operation._schema.arguments
        self.defaults = {spec.name: spec.default_value for spec in specs}
        self.positional = [spec.name for spec in specs if not spec.kwarg_only]
        self.outs = [spec.name for spec in specs if spec.is_out]
        self.inputs = [x.name for x in specs if not x.is_out and x.name not in _STORAGE]
        self.written = [x.name for x in specs if x.alias_info and x.alias_info.is_write]
        # The arguments that are numbers to compute with, and no options.
        self.data = frozenset(spec.name for spec in specs if str(spec.type) in _DATA)
        self.gives_scalars = any("Tensor" not in str(x.type) for x in operation._schema.returns)
        self.name: str = operation.overloadpacket.__name__.removesuffix("_")
        # Such as "add(self, other, alpha)", which `add_` and `add.out` share. An overload with
        # other arguments has another, so it never meets a rule that was not written for it.
        self.signature = f"{self.name}({', '.join(self.inputs)})"
        if operation.namespace != "aten":
            self.signature = f"{operation.namespace}.{self.signature}"


schema_of = cache(Schema)


class Call:
    def __init__(self, operation: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.operation, self.args, self.kwargs = operation, args, kwargs
        self.schema = schema = schema_of(operation)
        self.named = schema.defaults | dict(zip(schema.positional, args, strict=False)) | kwargs

    @property
    def inputs(self) -> dict[str, Any]:
        """The arguments that the signature lists, in its order and with their defaults."""
        return {name: self.named[name] for name in self.schema.inputs}

    def run(self) -> Any:
        return self.operation(*self.args, **self.kwargs)

    def with_arguments(self, replaced: dict[str, Any]) -> "Call":
        """Return the same call, with other values for some of the arguments that it was given."""
        args = map(replaced.get, self.schema.positional, self.args)
        kwargs = {name: replaced.get(name, value) for name, value in self.kwargs.items()}
        return Call(self.operation, tuple(args), kwargs)

    def outputs(self, result: Any) -> list[Any]:
        """Return what a run gave, and each argument that it wrote into."""
        parts = result, *(self.named[name] for name in self.schema.written)
        return [x for part in parts for x in (part if isinstance(part, tuple | list) else [part])]

    def __str__(self) -> str:
        return str(self.operation.overloadpacket)
