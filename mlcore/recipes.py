"""The trainable models. A recipe is a module with `train` and `load`; listing them imports none of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Protocol, cast

from mlcore.clicks.settings import TUNED_CLICKS
from mlcore.composition import settings as composition
from mlcore.errors import Refusal
from mlcore.examples import Call, Outline, Shot, Sighting, Vector
from mlcore.monitor import Monitor, Progress
from mlcore.radiographs import settings as radiographs
from mlcore.segmentation import settings as segmentation
from mlcore.segmentation.uncertainty import Survey
from mlcore.settings import Setting

SEGMENTATION = "segmentation"
COMPOSITION = "composition"
CLICKS = "clicks"
FINDING = "finding"
"""No task of its own: it is how the segmenters of radiographs are judged."""


class Model(Protocol):
    settings: dict[str, Any]
    """What the recipe chose, as JSON."""

    def dump(self) -> bytes:
        """The model as safetensors or ONNX, which run no code when loaded."""


class Segmenter(Model, Protocol):
    def predict(self, shot: Shot) -> Outline: ...

    def survey(self, shot: Shot, passes: int = 0) -> Survey:
        """`predict` with measures of doubt. Disagreement takes that many more passes, with dropout."""

    def to_onnx(self) -> bytes:
        """The whole model, from a picture to each label's chances."""

    @property
    def onnx_usage(self) -> str:
        """A Markdown paragraph on the graph's input and output."""


class Classifier(Model, Protocol):
    def predict(self, sightings: Iterable[Sighting]) -> Call:
        """One answer for all the sightings of one stone."""

    def follow(self, sightings: Iterable[Sighting]) -> Iterator[tuple[Call, Call]]:
        """For each sighting in turn, the answer for it alone and the answer for all so far."""

    saliency_method: str

    def saliency(self, sighting: Sighting, name: str) -> Vector:
        """Where the evidence for the named class lies: (height, width), from 0 to 1, and 0 outside the stone."""

    def descriptor(self, sighting: Sighting) -> Vector:
        """A unit vector, whose dot product with another of this model's says how alike they look."""


class Trainer(Protocol):
    """Segmentation trains a `Segmenter` on `TracedFrame`s, and composition a `Classifier` on `KnownStone`s."""

    def train(
        self,
        examples: Sequence[Any],
        *,
        seed: int,
        progress: Progress,
        settings: Mapping[str, object] | None = None,
        monitor: Monitor | None = None,
    ) -> Any:
        """Raises a Refusal that says what is missing if the examples are too few."""

    def load(self, data: bytes, settings: dict[str, Any]) -> Any: ...


@dataclass(frozen=True)
class Recipe:
    name: str
    task: str
    title: str
    module: str
    """A module, or `module:object`."""
    settings: tuple[Setting, ...] = ()
    finds_stones: bool = False

    @property
    def judged_as(self) -> str:
        return FINDING if self.finds_stones else self.task

    def suits(self, *, radiographs: bool) -> bool:
        return self.task == CLICKS or self.finds_stones == radiographs

    @property
    def trainer(self) -> Trainer:
        return cast(Trainer, resolve_name(self.module))

    @property
    def can_be_folded(self) -> bool:
        """A click decoder is judged only against SAM's own."""
        return self.task != CLICKS

    def searched(self, fixed: Mapping[str, object]) -> list[Setting]:
        """What a search varies when these settings were given."""
        return [setting for setting in self.settings if setting.searched and setting.name not in fixed]


def _segmenter(name: str, title: str, module: str, settings: tuple[Setting, ...]) -> Recipe:
    return Recipe(name, SEGMENTATION, title, f"mlcore.segmentation.{module}", settings)


def _finder(name: str, title: str, module: str, settings: tuple[Setting, ...]) -> Recipe:
    return Recipe(name, SEGMENTATION, title, f"mlcore.radiographs.{module}", settings, finds_stones=True)


def _classifier(name: str, title: str, module: str, settings: tuple[Setting, ...]) -> Recipe:
    return Recipe(name, COMPOSITION, title, f"mlcore.composition.{module}", settings)


RECIPES = {
    each.name: each
    for each in (
        _segmenter("fast", "Small U-Net on SAM's features", "fast", segmentation.FAST),
        _segmenter("unet-resnet34", "U-Net on an ImageNet encoder", "unet", segmentation.UNET),
        _segmenter("urosam", "UroSAM: a U-Net prompts SAM", "urosam", segmentation.UROSAM),
        _segmenter("thorough", "Tuned encoders, for a GPU or overnight", "thorough", segmentation.THOROUGH),
        _finder("stone-finder", "Small U-Net that searches a whole radiograph", "finder", radiographs.FINDER),
        _finder("kub-resnet50", "ResNet-50 on patches, with bones masked", "paper", radiographs.PAPER),
        Recipe(
            "tuned-clicks", CLICKS, "SAM's decoder, tuned on simulated clicks", "mlcore.clicks.tuning", TUNED_CLICKS
        ),
        _classifier("dino-colour", "Texture and colour of the stone's pixels", "dino_colour", composition.DINO_COLOUR),
        _classifier("svm", "SVM on handcrafted features", "shallow:SVM", composition.SVM),
        _classifier("adaboost", "AdaBoost on handcrafted features", "shallow:ADABOOST", composition.ADABOOST),
        _classifier("bagging", "Bagging on handcrafted features", "shallow:BAGGING", composition.BAGGING),
        _classifier("mlp", "MLP on handcrafted features", "shallow:MLP", composition.MLP),
        _classifier("random-forest", "Random forest on handcrafted features", "shallow:FOREST", composition.FOREST),
        _classifier("xgboost", "XGBoost on handcrafted features", "shallow:XGBOOST", composition.XGBOOST),
        _classifier("alexnet", "Frozen AlexNet on patches (unmeasured)", "frozen:ALEXNET", composition.ALEXNET),
        _classifier("vgg16", "Frozen VGG16 on patches", "frozen:VGG16", composition.VGG16),
        _classifier("inception-v3", "Frozen Inception v3 on patches", "frozen:INCEPTION", composition.INCEPTION),
        _classifier("urosam-classifier", "UroSAM's attention on SAM's features", "urosam", composition.UROSAM),
    )
}
DEFAULTS = ("fast", "tuned-clicks", "dino-colour")
RADIOGRAPH_DEFAULTS = ("stone-finder", "tuned-clicks")


def suited(*, radiographs: bool) -> list[Recipe]:
    return [each for each in RECIPES.values() if each.suits(radiographs=radiographs)]


def recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise Refusal(f"There is no recipe named {name!r}. Choose from {', '.join(RECIPES)}.")
    return RECIPES[name]
