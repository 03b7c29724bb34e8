"""The `fast` recipe: a small multi-label U-Net on the embeddings that clicks already use."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from mlcore import devices, masks
from mlcore.errors import Refusal
from mlcore.examples import Outline, Shot, TracedFrame
from mlcore.recipes import Progress
from mlcore.sam.placement import Placement
from mlcore.segmentation.network import UPSCALE, Network, masked_loss
from mlcore.segmentation.pieces import without_specks

_BATCH = 4
_FEWEST_STEPS, _STEPS_PER_FRAME, _MOST_STEPS = 40, 10, 1000
_LEARNING_RATE = 6e-3
_FRAMES_KEPT_AT_512 = 256
"""About 600 MB. Other frames are read again when they are drawn."""


class FastSegmenter:
    def __init__(self, network: Network, settings: dict[str, Any]) -> None:
        self.settings = settings
        self._device = devices.best()
        self._network = network.to(self._device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]

    def predict(self, shot: Shot) -> Outline:
        with torch.inference_mode():
            logits = self._network(*(values[None].to(self._device, torch.float32) for values in _maps(shot)))[0].cpu()
        placement = Placement(shot.variant, shot.crop)
        layers = dict(zip(self.settings["labels"], logits, strict=True))
        return Outline(
            masks={
                label: masks.encode(placement.enlarge(without_specks(layer.numpy()), shot.height, shot.width) > 0)
                for label, layer in layers.items()
            },
            doubts={label: doubt(layer.sigmoid()) for label, layer in layers.items()},
        )

    def dump(self) -> bytes:
        return safetensors.torch.save(
            {name: values.cpu().contiguous() for name, values in self._network.state_dict().items()}
        )


def load(data: bytes, settings: dict[str, Any]) -> FastSegmenter:
    network = Network(len(settings["labels"]))
    network.load_state_dict(safetensors.torch.load(data))
    return FastSegmenter(network, settings)


def train(examples: Sequence[TracedFrame], *, seed: int, progress: Progress) -> FastSegmenter:
    showing = _frames_showing(examples)
    if not showing:
        raise Refusal("The segmenter needs at least one approved shape on a training patient's frame.")
    labels = sorted(showing)
    usable = [index for index, frame in enumerate(examples) if showing.keys() & frame.masks.keys()]
    steps = min(_FEWEST_STEPS + _STEPS_PER_FRAME * len(usable), _MOST_STEPS)

    @lru_cache(maxsize=_FRAMES_KEPT_AT_512 * 512**2 // examples[0].shot.variant.size ** 2)
    def tensors(index: int) -> tuple[Tensor, ...]:
        return _tensors(examples[index], labels)

    torch.manual_seed(seed)
    device = devices.best()
    precision = devices.mixed_precision(device)
    network = Network(len(labels)).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, total_steps=steps, pct_start=0.1)
    scaler = torch.GradScaler(device.type, enabled=precision.fast_dtype == torch.float16)
    random = np.random.default_rng(seed)
    draws = _draws(usable, list(showing.values()), random)
    for step in range(steps):
        batch = [tensors(next(draws)) for _ in range(_BATCH)]
        *maps, targets, known = (torch.stack(column).to(device) for column in zip(*batch, strict=True))
        with devices.mixed_precision(device):
            logits = network(*(values.permute(0, 3, 1, 2).float() for values in maps))
        loss = masked_loss(logits, targets.float(), known)
        if not math.isfinite(loss.item()):
            raise Refusal(f"Training diverged at step {step + 1} of {steps}, so no model was kept.")
        optimiser.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimiser)
        scaler.update()
        schedule.step()
        progress(step + 1, steps)
    if not all(values.isfinite().all() for values in network.state_dict().values()):
        raise Refusal("Training diverged at its last step, so no model was kept.")
    return FastSegmenter(network, {"labels": labels, "steps": steps, "batch": _BATCH, "learning_rate": _LEARNING_RATE})


def doubt(chances: Tensor) -> float:
    """One minus the Dice that the thresholded mask would score if `chances` were true.

    Faint haze is ignored and a speck's worth of area is added, so that an empty frame is not in doubt.
    """
    chances = chances[chances > 0.05]
    inside = chances > 0.5
    speck = 100
    return 1 - float((2 * chances[inside].sum() + speck) / (inside.sum() + chances.sum() + speck))


def _frames_showing(examples: Sequence[TracedFrame]) -> dict[int, list[int]]:
    showing: dict[int, list[int]] = {}
    for index, frame in enumerate(examples):
        for label, counts in sorted(frame.masks.items()):
            if masks.area(counts, frame.shot.height, frame.shot.width):
                showing.setdefault(label, []).append(index)
    return showing


def _draws(usable: list[int], showing: list[list[int]], random: np.random.Generator) -> Iterator[int]:
    """Every frame in turn; each third is followed by one that shows a random label, so that rare labels are seen."""
    while True:
        for index in random.permutation(usable):
            yield int(index)
            if random.random() < 1 / 3:
                yield int(random.choice(showing[random.integers(len(showing))]))


def _maps(shot: Shot) -> list[Tensor]:
    embedding = shot.embedding()
    return [torch.tensor(values) for values in (embedding.fine, embedding.medium, embedding.coarse)]


def _tensors(frame: TracedFrame, labels: list[int]) -> tuple[Tensor, ...]:
    """The three maps, channels last; the targets (labels, side, side); and which labels are known."""
    shot, maps = frame.shot, _maps(frame.shot)
    side = maps[0].shape[-1] * UPSCALE
    placement = Placement(shot.variant, shot.crop)
    targets = torch.zeros(len(labels), side, side, dtype=torch.float16)
    for place, label in enumerate(labels):
        if label in frame.masks:
            traced = masks.decode(frame.masks[label], shot.height, shot.width)
            targets[place] = torch.from_numpy(placement.shrink(traced, side))
    known = torch.tensor([label in frame.masks for label in labels])
    return *(values.permute(1, 2, 0).contiguous() for values in maps), targets, known
