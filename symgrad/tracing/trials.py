"""A loss on one tiny model, exactly, at a few points."""

from collections.abc import Iterator
from fractions import Fraction

from symgrad.algebra.field.elements import Element
from symgrad.mdp.model import Model
from symgrad.syntax import node as nodes
from symgrad.syntax.code import Code
from symgrad.syntax.interval import Point, pinned
from symgrad.syntax.node import Node
from symgrad.tracing.averaging import Averager, LogitGradients, Tracer
from symgrad.tracing.batches import Batches, Ordered
from symgrad.tracing.episodes import Episodes
from symgrad.tracing.traces import Trace

# A model that needs more is left out, so that a diagnosis stays quick.
MOST_BATCHES = 2_000
_CHECKED_BATCHES = 4
_LIKELY, _UNLIKELY = (nodes.call("log", nodes.number(odds)) for odds in (3, Fraction(1, 3)))


class Trial:
    def __init__(self, tracer: Tracer, code: Code, model: Model) -> None:
        self.tracer, self.model = tracer, model
        self.episodes = Episodes(model, code)
        self.batches = Batches(self.episodes, MOST_BATCHES)
        self.centre: Point = dict.fromkeys(model.parameters, nodes.ZERO)
        self._averagers: dict[tuple[Node, ...], Averager] = {}
        self._updates: dict[tuple[Node, ...], tuple[Node, ...]] = {}

    def points(self) -> Iterator[Point]:
        """Yield points at which each action has the probability 1/2, 3/4 or 1/4."""
        yield self.centre
        for values in ((_LIKELY, _UNLIKELY), (_UNLIKELY, _LIKELY)):
            yield dict(zip(self.model.parameters, values, strict=False))

    def _averager(self, point: Point) -> Averager:
        key = tuple(point.values())
        if key not in self._averagers:
            model = self.model.restricted(pinned(point))
            self._averagers[key] = Averager(
                self.tracer, self.episodes, model, nearby=False, checks=_CHECKED_BATCHES, keep=True
            )
        return self._averagers[key]

    def update(self, point: Point | None = None) -> tuple[Node, ...]:
        """Return the mean update at a point, by default the centre."""
        point = point or self.centre
        key = tuple(point.values())
        if key not in self._updates:
            mean = self._averager(point).mean(self.batches)
            self._updates[key] = tuple(value.node() for value in mean.update.values())
        return self._updates[key]

    def logit_grads(self, batch: Ordered) -> tuple[Trace, LogitGradients]:
        """Return the gradient on one batch at the centre."""
        return self._averager(self.centre).logit_grads(batch)

    def check(self, batch: Ordered) -> None:
        self._averager(self.centre).check(batch)

    def first_logit_grad(self, batch: Ordered, episode: int) -> Node | None:
        """Return the gradient on the first logit at an episode's first step, if it is finite."""
        logit_grad = self.logit_grads(batch)[1][episode][0][0]
        return logit_grad.node() if isinstance(logit_grad, Element) else None

    def described(self, batch: Ordered) -> tuple[str, ...]:
        return tuple(map(self.episodes.describe, batch))
