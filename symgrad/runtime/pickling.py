"""Pickles between a forked child and its parent, which need not copy what both already have."""

import io
import pickle
from collections.abc import Sequence
from typing import Any


def dumps(value: object, shared: Sequence[object] = ()) -> bytes:
    """Return the pickle, with each of the shared objects as its place in their list."""
    if not shared:
        return pickle.dumps(value)
    places, buffer = {id(each): place for place, each in enumerate(shared)}, io.BytesIO()

    class Pickler(pickle.Pickler):
        def persistent_id(self, part: object) -> int | None:
            return places.get(id(part))

    Pickler(buffer).dump(value)
    return buffer.getvalue()


def loads(data: bytes, shared: Sequence[object] = ()) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int) -> object:
            return shared[place]

    return Unpickler(io.BytesIO(data)).load()
