"""Kinds of claim about formulas that are drawn from the table, in which any features may meet."""

from dataclasses import replace

from symgrad.syntax import operations
from symgrad.syntax.shapes import Shape
from tests.support import oracle
from tests.support.soundness import hairs, judging, rewrites, scenes
from tests.support.soundness.claims import Claim, Span
from tests.support.soundness.grammar import Form, Grammar
from tests.support.soundness.losses import random_loss
from tests.support.soundness.signatures import Level

_RELATIONS = list(operations.RELATIONS)
_PROPERTIES = [name for name in operations.OPERATIONS if name in operations.PROPERTIES]


class Subject:
    """A scene, and the formulas that claims on it are made from."""

    def __init__(self, draw, scene, loss=None):
        self.draw, self.scene, self.loss = draw, scene, loss
        self.grammar = Grammar(draw, scene, in_python=loss is not None)

    def formula(self, shape=None):
        if self.loss is None:
            shape = self.grammar.any_shape() if shape is None else shape
            return self.grammar.formula(shape, self.draw.choice([1, 1, 1, 2, 2, 2, 3, 4]))
        form = Form.given("loss", Shape.VECTOR)
        for _ in range(self.draw.choice([0, 0, 1, 1, 2])):
            form = self.grammar.around(form)
        # A vector lies between the other two shapes.
        for wanted in () if shape in (None, form.shape) else (Shape.VECTOR, shape):
            if form.shape is not wanted:
                form = self.grammar.around(form, lambda use, wanted=wanted: use.gives is wanted)
        return form

    def claim(self, left, relation="==", right="0"):
        """On the whole of the ranges. Raises NoValue if it is not worth asking."""
        claim = Claim(str(left), relation, str(right), self.scene.model, loss=self.loss)
        if self.scene.model is None and not any(x.op in operations.MODEL_OPS for x in left.parts()):
            raise oracle.Unknown("it is plain algebra")
        point = {name: span.inner(self.draw) for name, span in claim.ranges.items()}
        found = judging.values(claim, claim.left, point, judging.sample_model(claim, self.draw))
        if all(oracle.close(x, 0) for x in found) and self.draw.random() < 0.85:
            raise oracle.Unknown("too many drawn formulas are 0")
        return claim

    def limited(self, claim):
        """With few symbols fixed or narrowed, or with most. A large model needs the latter."""
        claim = claim.narrowed(self.draw, self.draw.choice([0, 0.4, 0.8]))
        if self.scene.is_large or self.draw.random() < 0.4:
            return self.fixed_but_for(claim, self.draw.choice([0, 1, 1, 2]))
        return claim

    def fixed_but_for(self, claim, count):
        ranges = claim.ranges
        fixed = self.draw.sample(list(ranges), max(0, len(ranges) - count))
        return claim.within({name: Span.only(ranges[name].sample(self.draw)) for name in fixed})

    def variant(self, form):
        """Rewritten, and perhaps moved by a hair."""
        for _ in range(self.draw.choice([1, 1, 2])):
            form = rewrites.rewritten(self.grammar, form)
        if self.draw.random() < 0.3:
            return rewrites.nudged(self.grammar, form)
        return form


def against_its_value(subject):
    # Beside a loss, Python has no spelling for a vector of numbers.
    if subject.loss or subject.draw.random() < 0.15:
        return hairs.within_a_hair(subject.draw, subject.claim(subject.formula(Shape.SCALAR)))
    return hairs.near_its_value(subject.draw, subject.claim(subject.formula()))


def against_its_extreme(subject):
    draw = subject.draw
    if draw.random() < 0.3:
        claim = subject.claim(subject.formula(Shape.SCALAR))
        return hairs.touching(draw, claim, draw.choice(list(claim.ranges)))
    claim = subject.claim(subject.formula()).narrowed(draw, 0.3)
    return hairs.against_its_extreme(
        draw, subject.fixed_but_for(claim, draw.choice([0, 0, 1, 1, 2]))
    )


def against_a_rewrite(subject):
    form = subject.formula()
    relation = subject.draw.choice(["==", subject.draw.choice(_RELATIONS)])
    sides = subject.draw.sample([form, subject.variant(form)], 2)
    return subject.limited(subject.claim(sides[0], relation, sides[1]))


def a_sign(subject):
    return subject.limited(subject.claim(subject.formula(), subject.draw.choice(_RELATIONS)))


def one_formula_twice(subject):
    """The sign of an operation that has the same formula, or a variant of it, in each place."""
    grammar, draw = subject.grammar, subject.draw
    form = grammar.formula(grammar.any_shape(), draw.choice([0, 1, 1, 2]))
    uses = grammar.uses(Level.FORMULA, lambda x: len(x.takes) > 1 and {*x.takes} == {form.shape})
    use = grammar.one_of(uses)
    others = [form if draw.random() < 0.7 else subject.variant(form) for _ in use.takes[1:]]
    whole = grammar.applied(use, 0, given=dict(enumerate([form, *others])))
    return subject.limited(subject.claim(whole, draw.choice(_RELATIONS)))


def _update(subject, objective):
    """An update that is the objective's gradient, or nearly, or a multiple of it, or any."""
    grammar, draw = subject.grammar, subject.draw
    if subject.loss or draw.random() < 0.3:
        return subject.formula(Shape.VECTOR)
    gradient = Form("grad", "grad({})", (objective,), Shape.VECTOR, Level.FORMULA)
    if draw.random() < 0.4:
        return grammar.around(gradient, lambda use: use.gives is Shape.VECTOR)
    return subject.variant(gradient)


def a_property(subject):
    name = subject.draw.choice([*_PROPERTIES, "is_gradient", "is_gradient"])
    if subject.scene.model is None and name not in ("is_gradient", "not_gradient"):
        raise oracle.Unknown("it needs a model")
    if subject.loss and name != "is_gradient":
        raise oracle.Unknown("Python cannot say it, or floats cannot judge it")
    if operations.OPERATIONS[name].about_a_field:
        form = _update(subject, subject.grammar.formula(Shape.SCALAR, subject.draw.randint(0, 2)))
    else:
        form = subject.formula()
    return subject.limited(subject.claim(form, name, ""))


def an_audit(subject):
    draw = subject.draw
    objective = subject.grammar.formula(Shape.SCALAR, draw.randint(1, 2))
    if subject.loss or draw.random() < 0.4:
        objective = Form.given("J_gamma")
    claim = subject.claim(_update(subject, objective), "==", f"grad({objective})")
    return subject.limited(replace(claim, objective=str(objective)))


def on_a_model(make):
    return lambda draw: make(Subject(draw, scenes.on_a_model(draw)))


def anywhere(make):
    """On a model, or for every MDP."""
    return lambda draw: make(Subject(draw, scenes.any_scene(draw)))


def of_a_loss(framework):
    makers = {against_its_value: 5, against_its_extreme: 1, against_a_rewrite: 1}
    makers |= {a_property: 1, an_audit: 2}

    def kind(draw):
        loss, scene = random_loss(draw, framework)
        return scenes.weighted(draw, makers)(Subject(draw, scene, loss))

    return kind
