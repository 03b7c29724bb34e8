"""The one training loop, which every segmentation recipe shares."""

import hashlib
import io
import json
import math
import time
from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

import torch
from torch.nn import functional

from mlcore import devices
from mlcore.errors import Refusal
from mlcore.monitor import Monitor, Progress
from mlcore.segmentation.batches import Shelf, Syllabus

if TYPE_CHECKING:
    from mlcore.segmentation.segmenter import Segmenter

SECONDS_BETWEEN_CHECKPOINTS = 30
_MOST_TIME_SAVING = 0.05
_WARM_UP = 0.05


class Training:
    def __init__(self, model: "Segmenter", syllabus: Syllabus, seed: int) -> None:
        self.model, self.syllabus, self.seed = model, syllabus, seed
        self.shelf = Shelf(lambda index: model.lesson(syllabus.examples[index]))
        self.optimisers = model.optimisers()
        self.peak_rates = [group["lr"] for group in self._groups()]
        is_half = devices.quickest_type(model.device) == torch.float16
        self.scaler = torch.GradScaler(model.device.type, enabled=is_half)
        self.at_once = model.frames_at_once()
        self.done = 0

    def run(self, progress: Progress, monitor: Monitor) -> None:
        steps, batch = self.model.settings["steps"], self.model.settings["batch"]
        fingerprint = self._fingerprint()
        if saved := monitor.saved():
            self._resume(saved, fingerprint)
        draws = islice(self.syllabus.draws(self.seed), self.done * batch, None)
        next_save = time.monotonic() + SECONDS_BETWEEN_CHECKPOINTS
        self.model.network.train()
        norms = [layer for layer in self.model.network.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
        while self.done < steps:
            share = (self.done + 0.5) / steps
            for group, peak in zip(self._groups(), self.peak_rates, strict=True):
                group["lr"] = peak * min(share / _WARM_UP, (1 - share) / (1 - _WARM_UP))
            for norm in norms:
                # Otherwise the statistics that they were made with would outweigh a short run's.
                norm.momentum = max(0.1, 2 / (self.done + 2))
            loss = self._step(list(islice(draws, batch)))
            self.done += 1
            if not math.isfinite(loss):
                raise Refusal(f"Training diverged at step {self.done} of {steps}, so no model was kept.")
            monitor.loss(self.done, loss)
            if (now := time.monotonic()) >= next_save and self.done < steps:
                monitor.save(self._checkpoint(fingerprint))
                next_save = now + max(SECONDS_BETWEEN_CHECKPOINTS, (time.monotonic() - now) / _MOST_TIME_SAVING)
            progress(self.done, steps)
        self.model.network.zero_grad()
        if not all(values.isfinite().all() for values in self.model.network.eval().state_dict().values()):
            raise Refusal("Training diverged at its last step, so no model was kept.")

    def _groups(self) -> list[dict[str, Any]]:
        return [group for optimiser in self.optimisers for group in optimiser.param_groups]

    def _step(self, indices: list[int]) -> float:
        """Where memory runs out, this step and the later ones gather their gradients from smaller batches."""
        while True:
            self.model.network.zero_grad()
            try:
                parts = math.ceil(len(indices) / self.at_once)
                loss = sum(self._learn(indices[part::parts], len(indices)) for part in range(parts))
                break
            except torch.OutOfMemoryError:
                if self.at_once == 1:
                    raise Refusal("Not even one frame fits in memory. Choose a smaller input or encoder.") from None
                self.at_once //= 2
        for optimiser in self.optimisers:
            self.scaler.step(optimiser)
        self.scaler.update()
        return loss

    def _learn(self, indices: Sequence[int], batch: int) -> float:
        model = self.model
        *inputs, targets, known = self.shelf.batch(indices, model.device)
        # Seeded afresh, so that neither a resume nor an encoder loaded meanwhile changes the run.
        torch.manual_seed(hash((self.seed, self.done, *indices)))
        inputs, targets = model.varied(inputs, targets / 255)
        with devices.mixed_precision(model.device):
            logits, *guesses = model.network(*inputs)
        losses = model.losses(logits.float(), targets)
        for guess in guesses:
            losses = losses + model.losses(guess, functional.adaptive_avg_pool2d(targets, guess.shape[-2:])) / 2
        loss = (losses * known).sum() / known.sum() * len(indices) / batch
        self.scaler.scale(loss).backward()
        return loss.item()

    def _fingerprint(self) -> str:
        about = [type(self.model).__name__, self.scaler.is_enabled(), self.model.settings, self.seed]
        digest = hashlib.sha256(json.dumps(about, sort_keys=True).encode())
        for frame in self.syllabus.examples:
            digest.update(repr((frame.patient, tuple(frame.shot.crop), sorted(frame.masks.items()))).encode())
        return digest.hexdigest()

    def _checkpoint(self, fingerprint: str) -> bytes:
        file = io.BytesIO()
        state = {
            "done": self.done,
            "at_once": self.at_once,
            "network": self.model.network.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
            "scaler": self.scaler.state_dict(),
        }
        torch.save(state, file)
        return fingerprint.encode() + file.getvalue()

    def _resume(self, saved: bytes, fingerprint: str) -> None:
        if not saved.startswith(fingerprint.encode()):
            return
        try:
            state = torch.load(io.BytesIO(saved[len(fingerprint) :]), map_location="cpu", weights_only=True)
        except (RuntimeError, OSError, ValueError, EOFError):
            # The crash may have cut it short.
            return
        self.done, self.at_once = state["done"], state["at_once"]
        self.model.network.load_state_dict(state["network"])
        for optimiser, kept in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(kept)
        self.scaler.load_state_dict(state["scaler"])
