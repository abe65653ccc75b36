"""A user's loss as a leaf of a formula, and what is said of it once it has been traced."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple


@dataclass(frozen=True, eq=False)
class Code:
    """No text is ever parsed into one, so no model file, formula or certificate can name code."""

    function: Callable[..., Any]
    name: str
    framework: str
    # As `group` and `prompts` of an expectation.
    episodes: int
    prompts: int | None = None
    steps: int | None = None
    # Tables of the model.
    behaviour: str | None = None
    critic: str | None = None
    numerical: bool = False

    @property
    def batch(self) -> tuple[tuple[str, int | str], ...]:
        """The options that say what a batch is."""
        names = ("episodes", "prompts", "steps", "behaviour", "critic")
        return tuple((name, value) for name in names if (value := getattr(self, name)) is not None)

    @property
    def label(self) -> str:
        """Such as "loss(episodes=4)". A verdict can change with the batch, so it is named too."""
        return f"{self.name}({', '.join(f'{name}={value}' for name, value in self.batch)})"


class Origin(NamedTuple):
    """How a closed form came from code."""

    label: str
    batch: tuple[tuple[str, int | str], ...]
    # Each float, with the number that it was read as.
    constants: tuple[tuple[str, str], ...]
    # Why it holds on narrower ranges than were asked for, if it does.
    narrowed_because: str = ""
    moves_padding: bool = False
    # Whether the code computes anything in float32.
    single: bool = False
    # Each symbol, with the `Interval` on which the closed form is the loss's update.
    ranges: tuple[tuple[str, Any], ...] = ()
