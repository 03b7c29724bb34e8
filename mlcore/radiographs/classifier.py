"""The KUB paper's classifier of patches: a ResNet-50, trained with Ranger."""

import hashlib
import io
import json
import math
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import timm
import torch
from timm.optim import Lookahead
from torch import Tensor, nn
from torch.nn import functional

from mlcore import devices, weights
from mlcore.errors import Refusal
from mlcore.monitor import Monitor, Progress
from mlcore.radiographs import patches
from mlcore.segmentation.pictures import standardised
from mlcore.segmentation.settings import BACKBONES
from mlcore.segmentation.training import SECONDS_BETWEEN_CHECKPOINTS

WINDOW = 160
"""The side that is kept round a patch, so that a turn brings in real pixels."""
FLAT_EPOCHS = 5


class Windows(NamedTuple):
    pixels: Tensor
    """(count, WINDOW, WINDOW), uint8."""
    is_stone: Tensor


def resnet50(outputs: int, is_pretrained: bool) -> Any:
    source = {"file": str(weights.folder(BACKBONES["resnet50"]) / "model.safetensors")} if is_pretrained else None
    return timm.create_model("resnet50", is_pretrained, pretrained_cfg_overlay=source, num_classes=outputs)


class Classifier:
    def __init__(self, settings: Mapping[str, Any], is_pretrained: bool) -> None:
        self.settings, self.device = settings, devices.best()
        self.network: nn.Module = resnet50(1, is_pretrained).to(self.device, memory_format=torch.channels_last).eval()

    def logits(self, windows: Tensor) -> Tensor:
        if not len(windows):
            return torch.empty(0)
        with torch.no_grad():
            return torch.cat([self._forward(part).cpu() for part in windows.split(32)])

    def fit(self, training: Windows, held_out: Windows, seed: int, progress: Progress, monitor: Monitor) -> float:
        """Gives the last learning rate, which is halved whenever the held-out loss has been flat for five epochs."""
        epochs, steps = self.settings["epochs"], max(1, len(training.pixels) // self.settings["batch"])
        ranger = Lookahead(torch.optim.RAdam(self.network.parameters(), self.settings["learning_rate"], foreach=True))
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(ranger, factor=0.5, patience=FLAT_EPOCHS - 1, threshold=0)
        scaler = torch.GradScaler(self.device.type, enabled=devices.quickest_type(self.device) == torch.float16)
        parts: list[Any] = [self.network, ranger, plateau, scaler]
        fingerprint = self._fingerprint(training, seed)
        if (saved := monitor.saved()) and saved.startswith(fingerprint):
            states = torch.load(io.BytesIO(saved[len(fingerprint) :]), map_location="cpu", weights_only=True)
            for part, state in zip(parts, states, strict=True):
                part.load_state_dict(state)
        saved_at = time.monotonic()
        for epoch in range(plateau.last_epoch, epochs):
            torch.manual_seed(hash((seed, epoch)))
            self.network.train()
            for step, rows in enumerate(torch.randperm(len(training.pixels)).tensor_split(steps), epoch * steps + 1):
                loss = self._loss(training.pixels[rows], training.is_stone[rows])
                if not math.isfinite(loss.item()):
                    raise Refusal(f"Training diverged in epoch {epoch + 1} of {epochs}, so no model was kept.")
                scaler.scale(loss).backward()
                scaler.step(ranger)
                scaler.update()
                self.network.zero_grad()
                monitor.loss(step, loss.item())
                progress(step, epochs * steps)
            self.network.eval()
            plateau.step(functional.binary_cross_entropy_with_logits(self.logits(held_out.pixels), held_out.is_stone))
            if time.monotonic() - saved_at >= SECONDS_BETWEEN_CHECKPOINTS and epoch + 1 < epochs:
                torch.save([part.state_dict() for part in parts], file := io.BytesIO())
                monitor.save(fingerprint + file.getvalue())
                saved_at = time.monotonic()
        return ranger.param_groups[0]["lr"]

    def _loss(self, windows: Tensor, is_stone: Tensor) -> Tensor:
        logits = self._forward(windows, is_augmented=self.settings["augment"])
        return functional.binary_cross_entropy_with_logits(logits, is_stone.to(self.device))

    def _forward(self, windows: Tensor, is_augmented: bool = False) -> Tensor:
        count, side = len(windows), self.settings["input"]
        moves = _moves(count) if is_augmented else torch.eye(2, 3).expand(count, 2, 3)
        grid = functional.affine_grid(moves.to(self.device) * patches.SIDE / WINDOW, [count, 1, side, side], False)
        resized = functional.grid_sample(windows.to(self.device)[:, None].float(), grid, align_corners=False)
        with devices.mixed_precision(self.device):
            return self.network(standardised(resized.permute(0, 2, 3, 1)))[:, 0].float()

    def _fingerprint(self, training: Windows, seed: int) -> bytes:
        about = json.dumps([self.settings, seed], sort_keys=True).encode()
        return hashlib.sha256(about + hashlib.sha256(training.pixels.numpy().data).digest()).digest()


def _moves(count: int) -> Tensor:
    """Affine maps (count, 2, 3) that turn by up to 30 degrees, scale and shear by a fifth, and shift by a tenth."""
    turn, zoom, shear, x, y = torch.rand(5, count) * 2 - 1
    cos, sin = (part * (1 + zoom / 5) for part in ((turn * math.pi / 6).cos(), (turn * math.pi / 6).sin()))
    return torch.stack([cos, cos * shear / 5 - sin, x / 5, sin, sin * shear / 5 + cos, y / 5], 1).view(-1, 2, 3)
