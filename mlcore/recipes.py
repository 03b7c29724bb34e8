"""The trainable models. A recipe is a module with `train` and `load`; listing them imports none of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Protocol, cast

from mlcore.errors import Refusal
from mlcore.examples import Call, Outline, Shot, Sighting

SEGMENTATION = "segmentation"
COMPOSITION = "composition"

Progress = Callable[[int, int], None]
"""Called with the work done and its total. It may raise, to stop the training."""


class Model(Protocol):
    settings: dict[str, Any]
    """What the recipe chose, as JSON."""

    def dump(self) -> bytes:
        """The model as safetensors, which run no code when loaded."""


class Segmenter(Model, Protocol):
    def predict(self, shot: Shot) -> Outline: ...


class Classifier(Model, Protocol):
    def predict(self, sightings: Iterable[Sighting]) -> Call:
        """One answer for all the sightings of one stone."""


class Trainer(Protocol):
    """Segmentation trains a `Segmenter` on `TracedFrame`s, and composition a `Classifier` on `KnownStone`s."""

    def train(self, examples: Sequence[Any], *, seed: int, progress: Progress) -> Any:
        """Raises a Refusal that says what is missing if the examples are too few."""

    def load(self, data: bytes, settings: dict[str, Any]) -> Any: ...


@dataclass(frozen=True)
class Recipe:
    name: str
    task: str
    title: str
    module: str

    @property
    def trainer(self) -> Trainer:
        return cast(Trainer, import_module(self.module))


RECIPES = {
    each.name: each
    for each in (
        Recipe("fast", SEGMENTATION, "Small U-Net on SAM's features", "mlcore.segmentation.fast"),
        Recipe("dino-colour", COMPOSITION, "DINOv2 and colour of the stone's pixels", "mlcore.composition.dino_colour"),
    )
}
DEFAULTS = ("fast", "dino-colour")


def recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise Refusal(f"There is no recipe named {name!r}. Choose from {', '.join(RECIPES)}.")
    return RECIPES[name]
