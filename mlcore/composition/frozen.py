"""The in-vivo paper's three deep recipes: its head, trained on patches seen through a frozen ImageNet network."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, cast

import cv2
import numpy as np
import safetensors.numpy
import torch
from torch import Tensor, nn

from mlcore.composition import backbones, networks, patches
from mlcore.composition import settings as declared
from mlcore.composition.backbones import Backbone
from mlcore.composition.base import Cohort, Numbers, StoneClassifier, Tensors, remembered, stored
from mlcore.examples import KnownStone, Sighting
from mlcore.monitor import Monitor, Progress
from mlcore.settings import Setting, chosen

_HIDDEN = 256
_BATCH = 64
_PATIENCE = 3
_ONE_IN = 5
"""The share of training patients that is held out to stop early."""
_PATCHES_IN_A_MAP = 32


class FrozenClassifier(StoneClassifier):
    saliency_method = "Grad-CAM"

    def __init__(self, tensors: Tensors, settings: dict[str, Any], backbone: Backbone) -> None:
        super().__init__(tensors, settings)
        self._backbone, self._head = backbone, _head(backbone, len(self.classes))
        networks.restore(self._head, tensors)

    def _scored(self, sightings: Iterable[Sighting]) -> Iterator[tuple[Sighting, Numbers]]:
        return ((sighting, self._head(self._plain(sighting)).softmax(1).numpy()) for sighting in sightings)

    def _describe(self, sighting: Sighting) -> Numbers:
        return self._head[:-1](self._plain(sighting)).sum(0).numpy()

    def _heat(self, sighting: Sighting, place: int) -> Numbers:
        size = self.settings["fitted_patch_size"]
        cut = patches.cut(sighting, size, _PATCHES_IN_A_MAP) + patches.cut(sighting, size, 16, is_spare=True)
        if not cut:
            return patches.paint(sighting, [], [])
        maps = self._backbone.maps([backbones.whitened(each, max(size, self._backbone.least_side)) for each in cut])
        pooled = maps.mean((2, 3)).requires_grad_()
        (slopes,) = torch.autograd.grad(self._head(pooled)[:, place].sum(), pooled)
        heats = torch.einsum("pc,pcyx->pyx", slopes, maps).relu().numpy()
        enlarged = [cv2.resize(heat, patch.is_stone.shape) for heat, patch in zip(heats, cut, strict=True)]
        return patches.paint(sighting, cut, enlarged)

    def _plain(self, sighting: Sighting) -> Tensor:
        return torch.tensor(_features(self._backbone, sighting, self.settings)[:, 0])


@dataclass(frozen=True)
class Frozen:
    backbone: Backbone
    declared: tuple[Setting, ...]

    def load(self, data: bytes, settings: dict[str, Any]) -> FrozenClassifier:
        return FrozenClassifier(safetensors.numpy.load(data), settings, self.backbone)

    def train(
        self,
        examples: Sequence[KnownStone],
        *,
        seed: int,
        progress: Progress,
        settings: Mapping[str, object] | None = None,
        monitor: Monitor | None = None,
    ) -> FrozenClassifier:
        given = chosen(self.declared, settings)
        cohort, size = patches.cohort_and_size(examples, given)
        self.backbone.network()
        given |= cohort.summary | {"fitted_patch_size": size}
        described, total = len(cohort.stones), len(cohort.stones) + given["epochs"]
        held = next(iter(cohort.folds(_ONE_IN, seed)), np.zeros(described, bool))
        touched: set[int] = set()

        def rows_of(stone: KnownStone, is_spare: bool) -> Numbers:
            progress(len(touched), total)
            touched.add(id(stone))
            return np.concatenate([self._with_copies(sighting, given, is_spare) for sighting in stone.sightings])

        rows, classes = patches.balanced(cohort.only(~held), rows_of, given["balance"], seed)
        inputs, truths = torch.from_numpy(rows).flatten(0, 1), torch.from_numpy(classes.repeat(rows.shape[1]))
        torch.manual_seed(seed)
        head = _head(self.backbone, len(cohort.classes))
        optimiser = torch.optim.Adam(head.parameters(), given["learning_rate"], fused=True)
        least, best_epoch, best = math.inf, 0, networks.tensors_of(head)
        for epoch in range(1, given["epochs"] + 1):
            head.train()
            # A moving average would lag many epochs behind when an epoch has few batches.
            cast(nn.BatchNorm1d, head[1]).reset_running_stats()
            # Batches of nearly equal size, since batch normalisation cannot take a last one of a single row.
            batches = torch.randperm(len(inputs)).tensor_split(math.ceil(len(inputs) / _BATCH))
            losses = [networks.step(optimiser, head(inputs[batch]), truths[batch]) for batch in batches]
            (monitor or Monitor()).loss(epoch, fmean(losses))
            progress(described + epoch, total)
            loss = self._loss(head, cohort.only(held), given) if held.any() else fmean(losses)
            if loss < least:
                least, best_epoch, best = loss, epoch, networks.tensors_of(head)
            elif epoch - best_epoch >= _PATIENCE:
                break
        progress(total, total)
        return FrozenClassifier(best, given | {"best_epoch": best_epoch}, self.backbone)

    def _with_copies(self, sighting: Sighting, settings: dict[str, Any], is_spare: bool) -> Numbers:
        kinds = (False, True) if settings["augment"] else (False,)
        return np.hstack([_features(self.backbone, sighting, settings, is_spare, is_copy) for is_copy in kinds])

    def _loss(self, head: nn.Module, held: Cohort, settings: dict[str, Any]) -> float:
        head.eval()
        losses = []
        for stone, truth in zip(held.stones, held.truths, strict=True):
            rows = np.concatenate([_features(self.backbone, each, settings)[:, 0] for each in stone.sightings])
            with torch.no_grad():
                losses.append(-head(torch.from_numpy(rows)).log_softmax(1)[:, truth].mean().item())
        return fmean(losses)


def _head(backbone: Backbone, classes: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(backbone.width, _HIDDEN),
        nn.BatchNorm1d(_HIDDEN, momentum=None),
        nn.ReLU(),
        nn.Linear(_HIDDEN, _HIDDEN),
        nn.Linear(_HIDDEN, classes),
    )


def _features(
    backbone: Backbone, sighting: Sighting, settings: dict[str, Any], is_spare: bool = False, is_copy: bool = False
) -> Numbers:
    """(patches, versions, width): each patch as it is, or its augmented copies."""
    size, most = settings["fitted_patch_size"], settings["patches_per_frame"]

    def compute() -> Numbers:
        cut = patches.cut(sighting, size, most, is_spare=is_spare)
        images = [backbones.whitened(patch, max(size, backbone.least_side)) for patch in cut]
        if is_copy:
            random = np.random.default_rng(list(sighting.counts.encode()))
            images = [copy for image in images for copy in backbones.copies(image, random)]
        return backbone.maps(images).mean((2, 3)).numpy() if images else np.zeros(0)

    # The copies are seven times as large, and a fit reads them only once.
    kept = (stored if is_copy else remembered)(
        sighting, f"{backbone.name}-1:{size}:{most}:{is_spare:d}{is_copy:d}", compute
    )
    return kept.reshape(-1, backbones.COPIES if is_copy else 1, backbone.width)


ALEXNET = Frozen(backbones.ALEXNET, declared.ALEXNET)
VGG16 = Frozen(backbones.VGG16, declared.VGG16)
INCEPTION = Frozen(backbones.INCEPTION, declared.INCEPTION)
