"""What the segmentation recipes have in common. Each one adds a network, its inputs and how to vary them."""

import copy
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import cv2
import numpy as np
import safetensors.torch
import torch
from scipy.special import expit
from torch import Tensor, nn

from mlcore import devices, masks
from mlcore.errors import Refusal
from mlcore.examples import Outline, Shot, TracedFrame
from mlcore.monitor import Monitor, Progress
from mlcore.sam import graphs
from mlcore.sam.placement import Placement, Scores
from mlcore.segmentation import losses, uncertainty
from mlcore.segmentation.batches import Syllabus
from mlcore.segmentation.pieces import without_specks
from mlcore.segmentation.training import Training
from mlcore.settings import Setting, chosen


class Segmenter(ABC):
    declared: ClassVar[tuple[Setting, ...]]

    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        self.device = devices.best()
        self.network = self.build().to(self.device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]

    @classmethod
    def train(
        cls,
        examples: Sequence[TracedFrame],
        *,
        seed: int,
        progress: Progress,
        settings: Mapping[str, object] | None = None,
        monitor: Monitor | None = None,
    ) -> Self:
        values, syllabus = chosen(cls.declared, settings), Syllabus(examples)
        values |= {"labels": syllabus.labels, "encoder": examples[0].shot.variant.name}
        devices.reuse_freed_memory()
        torch.manual_seed(seed)
        model = cls(values | cls.plan(values, syllabus))
        Training(model, syllabus, seed).run(progress, monitor or Monitor())
        return model

    @classmethod
    def load(cls, data: bytes, settings: dict[str, Any]) -> Self:
        model = cls(settings)
        model.network.load_state_dict(safetensors.torch.load(data))
        return model

    @classmethod
    @abstractmethod
    def plan(cls, settings: dict[str, Any], syllabus: Syllabus) -> dict[str, Any]:
        """The settings that were left at 0, decided for these frames and this machine."""

    @abstractmethod
    def build(self) -> nn.Module:
        """A network from batches of `inputs` to a tuple: logits (batch, labels, *grid), then any coarser guesses."""

    @property
    @abstractmethod
    def grid(self) -> tuple[int, int]:
        """The logits' height and width. They cover the placement's square."""

    @abstractmethod
    def placement(self, shot: Shot) -> Placement: ...

    @abstractmethod
    def inputs(self, shot: Shot) -> list[Tensor]:
        """What the network reads of one frame, channels last."""

    def lesson_inputs(self, shot: Shot) -> list[Tensor]:
        """`inputs`, for a frame that this retrain and later ones learn from."""
        return self.inputs(shot)

    @abstractmethod
    def varied(self, inputs: list[Tensor], targets: Tensor) -> tuple[list[Tensor], Tensor]:
        """A batch with random changes."""

    @abstractmethod
    def from_pictures(self) -> nn.Module:
        """A copy of the whole model, from uint8 pictures (1, *picture_size, 3) to what the network gives."""

    @property
    def picture_size(self) -> tuple[int, int]:
        return self.grid

    def losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        return losses.dice_cross_entropy(logits, targets)

    def optimisers(self) -> list[torch.optim.Optimizer]:
        rate, decay = self.settings["learning_rate"], self.settings["weight_decay"]
        return [torch.optim.AdamW(self.network.parameters(), rate, weight_decay=decay, fused=True)]

    def frames_at_once(self) -> int:
        return self.settings["batch"]

    def lesson(self, frame: TracedFrame) -> list[Tensor]:
        """A frame's inputs, its targets from 0 to 255, and which labels are known."""
        shot, labels = frame.shot, self.settings["labels"]
        targets = np.zeros((len(labels), *self.grid), np.uint8)
        for place, label in enumerate(labels):
            if label in frame.masks:
                traced = masks.decode(frame.masks[label], shot.height, shot.width)
                cells = self.placement(shot).shrink(traced, max(self.grid))
                targets[place] = np.rint(255 * cv2.resize(cells, self.grid[::-1], interpolation=cv2.INTER_AREA))
        known = torch.tensor([each in frame.masks for each in labels])
        return [*self.lesson_inputs(shot), torch.from_numpy(targets), known]

    def predict(self, shot: Shot) -> Outline:
        return self._outline(shot, self._logits(self.network, self.inputs(shot)))

    def survey(self, shot: Shot, passes: int = 0) -> uncertainty.Survey:
        """`predict` with measures of doubt. Disagreement takes that many more passes, with dropout."""
        inputs = self.inputs(shot)
        logits = self._logits(self.network, inputs)
        placement, side = self.placement(shot), uncertainty.MAP_SIDE
        left, top, right, bottom = shot.crop
        # The original SAM pads its square, and the padding is no part of the field.
        across, down = np.divide((right - left, bottom - top), placement.extent) * self.grid[::-1]
        field = np.s_[..., : max(1, round(down)), : max(1, round(across))]
        bits = uncertainty.bits(expit(logits[field]))
        disagreement = 0.0
        if passes:
            with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
                torch.manual_seed(0)
                found = np.stack([self._logits(self._with_dropout, inputs)[field] > 0 for _ in range(passes)], 1)
            disagreement = max(map(uncertainty.disagreement, found))
        return uncertainty.Survey(
            outline=self._outline(shot, logits),
            map=cv2.resize(bits.max(0), (side, side), interpolation=cv2.INTER_AREA).clip(0, 1),
            entropy=float(bits.mean((1, 2)).max()),
            disagreement=disagreement,
        )

    def finished(self, shot: Shot, logits: Scores) -> Scores:
        """One label's scores, positive inside. Enlarging the logits themselves would shave a tiny shape."""
        return expit(without_specks(logits)) - 0.5

    def dump(self) -> bytes:
        state = self.network.state_dict()
        return safetensors.torch.save(
            {name: values.cpu().clone(memory_format=torch.contiguous_format) for name, values in state.items()}
        )

    def to_onnx(self) -> bytes:
        whole = nn.Sequential(self.from_pictures(), _Chances()).cpu()
        pictures = torch.zeros((1, *self.picture_size, 3), dtype=torch.uint8)
        with tempfile.TemporaryDirectory() as folder:
            graphs.export(whole, {"pictures": pictures}, ["chances"], Path(folder, "model.onnx"))
            if len(list(Path(folder).iterdir())) > 1:
                raise Refusal("This model is larger than the 2 GB that one ONNX file holds.")
            return Path(folder, "model.onnx").read_bytes()

    @property
    def onnx_usage(self) -> str:
        height, width = self.picture_size
        return (
            f"The input `pictures` is RGB, uint8, of shape (1, {height}, {width}, 3). {self.placement_note} The output "
            f"`chances` is float32, of shape {(1, len(self.settings['labels']), *self.grid)}, and covers the same "
            "area with one channel for each label. A label is present above 0.5, and labels may overlap. "
            f"{self.left_out}"
        )

    @property
    def placement_note(self) -> str:
        return "Stretch the scope's field to that size."

    @property
    def left_out(self) -> str:
        return "Lithotrace also drops regions that are both tiny and faint, which the graph does not."

    @cached_property
    def _with_dropout(self) -> nn.Module:
        twin = copy.deepcopy(self.network)
        for layer in twin.modules():
            if isinstance(layer, nn.Dropout2d):
                # A model trained with none would always agree with itself.
                layer.train().p = max(layer.p, 0.1)
        return twin

    def _logits(self, network: nn.Module, inputs: list[Tensor]) -> Scores:
        with torch.inference_mode():
            return network(*(values[None].to(self.device) for values in inputs))[0][0].contiguous().cpu().numpy()

    def _outline(self, shot: Shot, logits: Scores) -> Outline:
        layers = dict(zip(self.settings["labels"], logits, strict=True))
        enlarge = self.placement(shot).enlarge
        return Outline(
            masks={
                label: masks.encode(enlarge(self.finished(shot, layer), shot.height, shot.width) > 0)
                for label, layer in layers.items()
            },
            doubts={label: uncertainty.doubt(expit(layer)) for label, layer in layers.items()},
        )


class _Chances(nn.Module):
    def forward(self, logits: tuple[Tensor, ...]) -> Tensor:
        return logits[0].sigmoid()
