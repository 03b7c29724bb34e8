"""The `tuned-clicks` recipe: SAM's mask decoder, taught on approved shapes through the code that answers clicks."""

import math
import re
import tempfile
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from mlcore import devices
from mlcore.clicks.lessons import Lesson, lessons
from mlcore.clicks.network import TunedNetwork
from mlcore.clicks.settings import TUNED_CLICKS
from mlcore.errors import Refusal
from mlcore.evaluation import clicks
from mlcore.examples import TracedShape, variety
from mlcore.monitor import Monitor, Progress
from mlcore.muon import Muon
from mlcore.sam import graphs, networks, variants
from mlcore.sam.decoder import Decoder
from mlcore.settings import chosen

FEWEST_SHAPES = 5
"""Of a label. With fewer, it is left to the stock decoder."""
_BATCH, _LESSONS_AT_ONCE = 4, 32
_TRIED_SHAPES, _NEAR_ONE, _PLENTY_TO_GAIN = 40, 1.1, 4
_STEPS_PER_SHAPE, _MOST_STEPS = 3, 800
_WARM_UP = 0.05
_NEW_LAYERS_RATE, _MUON_RATE = 10, 7
"""Over the rate of SAM's own layers, and over AdamW's."""
_FROZEN = re.compile(r"conv_s[01]|shared_embedding|\.mlp\.|_head\.|mlps\.[123]")
"""Cached maps have been through `conv_s0` and `conv_s1`. The tokens' MLPs hold half the weights, and would slow each
step. The heads and the last three masks play no part in the first answer."""


class TunedClicks:
    def __init__(self, graph: bytes, settings: dict[str, Any]) -> None:
        self._graph, self.settings = graph, settings

    @cached_property
    def decoder(self) -> Decoder:
        return Decoder(self._graph, self.settings["labels"])

    def dump(self) -> bytes:
        return self._graph

    to_onnx = dump

    @property
    def onnx_usage(self) -> str:
        size = variants.variant(self.settings["encoder"]).size
        return (
            f"The graph is a decoder only. `fine`, `medium` and `coarse` are the float16 feature maps that "
            f"{self.settings['encoder']} makes of the scope's field, with no batch axis. `points` (count, 2) are x and "
            f"y on its {size} px input, the newest last, and their `kinds` are 0 (exclude), 1 (include), or 2 and 3 "
            f"(a box's corners, which come first). `prior` ({size // 4}, {size // 4}) is the shape so far, from -3 "
            "outside to 3 inside; for a new shape, it and `has_prior` are 0. `label` is the label's place in the list, "
            "from 0. The first of the four `logits` is the answer, present above 0. Lithotrace then changes the shape "
            "only round the newest click, which the graph does not."
        )


load = TunedClicks


def train(
    examples: Sequence[TracedShape],
    *,
    seed: int,
    progress: Progress,
    settings: Mapping[str, object] | None = None,
    monitor: Monitor | None = None,
) -> TunedClicks:
    values, random = chosen(TUNED_CLICKS, settings), np.random.default_rng(seed)
    labels = sorted(
        label for label, count in Counter(each.label for each in examples).items() if count >= FEWEST_SHAPES
    )
    if not labels:
        raise Refusal(
            f"Tuning clicks needs {FEWEST_SHAPES} approved shapes of one label on training patients' frames, "
            "each large enough to click without zooming."
        )
    shapes = [examples[place] for place in random.permutation(len(examples)) if examples[place].label in labels]
    variant = shapes[0].shot.variant
    steps = values["steps"] or _worthwhile_steps(shapes, progress)
    torch.manual_seed(seed)
    network = TunedNetwork(networks.decoder_network(variant), variant.size, len(labels))
    for step, loss in enumerate(
        _Tuning(network, labels, values["learning_rate"]).run(lessons(shapes, random), steps), 1
    ):
        (monitor or Monitor()).loss(step, loss)
        progress(step, steps)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "decoder.onnx")
        graphs.export_decoder(variant, network.cpu(), path, label=torch.zeros(1).long())
        about = {"steps": steps, "labels": labels, "used_for": labels, "encoder": variant.name}
        return TunedClicks(path.read_bytes(), values | about)


def _worthwhile_steps(shapes: Sequence[TracedShape], progress: Progress) -> int:
    """In proportion to the clicks beyond the first that the stock decoder needs, which has seen none of the shapes."""
    stock, counts = Decoder(graphs.decoder_graph(shapes[0].shot.variant).read_bytes()), []
    for shape in clicks.spread(shapes, _TRIED_SHAPES):
        progress(0, 0)
        counts.append(clicks.needed(stock, shape))
    if (needed := fmean(clicks.capped(counts))) < _NEAR_ONE:
        raise Refusal(f"SAM's stock decoder needs only {needed:.2f} clicks a shape, so tuning has nothing to gain.")
    share = min(1, (needed - 1) / (_PLENTY_TO_GAIN - 1))
    unrelated = variety((shape.patient for shape in shapes), len({shape.label for shape in shapes}))
    return math.ceil(share * min(_STEPS_PER_SHAPE * unrelated, _MOST_STEPS))


class _Tuning:
    def __init__(self, network: TunedNetwork, labels: list[int], rate: float) -> None:
        self.device = devices.best()
        self.network = network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.decoder = Decoder(self._answer, labels)
        self.optimisers: list[torch.optim.Optimizer] = []
        for is_sam, peak in ((True, rate), (False, _NEW_LAYERS_RATE * rate)):
            matrices: list[Tensor] = []
            others: list[Tensor] = []
            for name, weights in network.named_parameters():
                if name.startswith("sam.") == is_sam and not (is_sam and _FROZEN.search(name)):
                    is_matrix = weights.ndim > 1 and len(weights) >= 16 and not re.search("labels|to_sam", name)
                    (matrices if is_matrix else others).append(weights.requires_grad_())
            self.optimisers += [
                Muon(matrices, _MUON_RATE * peak, 0),
                torch.optim.AdamW(others, peak, (0.9, 0.99), weight_decay=0, fused=True),
            ]
        self.scaler = torch.GradScaler(self.device.type, enabled=devices.quickest_type(self.device) == torch.float16)

    def run(self, coming: Iterator[Lesson], steps: int) -> Iterator[float]:
        """Each step's loss. Lessons take turns, so that one shape's clicks do not follow each other."""
        open_lessons = deque(islice(coming, min(_LESSONS_AT_ONCE, steps)))
        peaks = [optimiser.param_groups[0]["lr"] for optimiser in self.optimisers]
        for step in range(steps):
            total = 0.0
            for _ in range(_BATCH):
                lesson = open_lessons.popleft()
                lesson.advance(self.decoder)
                loss = _loss(self._logits, torch.from_numpy(lesson.target).to(self.device))
                self.scaler.scale(loss).backward()
                total += loss.item()
                open_lessons.append(next(coming) if lesson.is_over else lesson)
            for optimiser in self.optimisers:
                self.scaler.unscale_(optimiser)
            norm = torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1, foreach=True)
            share = (step + 0.5) / steps
            for optimiser, peak in zip(self.optimisers, peaks, strict=True):
                optimiser.param_groups[0]["lr"] = peak * min(share / _WARM_UP, (1 - share) / (1 - _WARM_UP))
                # In float16 an overflow is routine, and clipping spreads it to optimisers that the scaler found clean.
                if norm.isfinite() or not self.scaler.is_enabled():
                    self.scaler.step(optimiser)
            self.scaler.update()
            self.network.zero_grad()
            yield total / _BATCH
        _check(*self.network.parameters())

    def _answer(self, **inputs: NDArray) -> tuple[NDArray, NDArray]:
        """Answers the decoder as a graph would, and keeps the logits to learn from."""
        with devices.mixed_precision(self.device):
            logits, scores = self.network(
                **{name: torch.from_numpy(each).to(self.device) for name, each in inputs.items()}
            )
        self._logits = logits.float()
        _check(self._logits)
        return self._logits.numpy(force=True), scores.float().numpy(force=True)


def _check(*tensors: Tensor) -> None:
    if not all(each.isfinite().all() for each in tensors):
        raise Refusal("Tuning the clicks diverged, so no decoder was kept.")


def _loss(logits: Tensor, target: Tensor) -> Tensor:
    """Soft IoU, and cross-entropy over the cells that are still wrong, however few they are."""
    logits = logits[0]
    chances = logits.sigmoid()
    wrongness = (chances.detach() - target) ** 2
    entropy = functional.binary_cross_entropy_with_logits(logits, target, wrongness, reduction="sum")
    both = (chances * target).sum()
    return 0.5 * entropy / (wrongness.sum() + 1) + 1 - (both + 0.5) / (chances.sum() + target.sum() - both + 0.5)
