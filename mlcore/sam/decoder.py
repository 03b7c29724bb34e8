"""Clicks to masks: a pure function of an embedding and a prompt, with no need of torch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mlcore.masks import Box, Mask
from mlcore.sam import mending, runtimes
from mlcore.sam.embedding import Embedding
from mlcore.sam.mending import Point
from mlcore.sam.placement import Placement, Scores

_BOX_CORNERS = [2, 3]
_PRIOR_LOGIT = 3


@dataclass(frozen=True)
class Prompt:
    """In frame pixels."""

    points: Sequence[Point] = ()
    """The newest is last."""
    box: Box | None = None
    mask: Mask | None = None
    """The shape as it stands, wherever it came from. None starts a new one."""


class Decoder:
    def __init__(self, graph: bytes) -> None:
        """`graph` is what `graphs.export_decoder` wrote, for the stock weights or for tuned ones."""
        self._run = runtimes.onnx_runtime(graph)

    def masks(
        self, embedding: Embedding, placement: Placement, prompt: Prompt, size: tuple[int, int]
    ) -> Iterator[Mask]:
        """Alternative masks of `size` (height, width), best first, each made only when it is asked for.

        Outside the placement's crop they equal the prompt's mask, and points there are ignored.
        """
        left, top, right, bottom = placement.crop
        points = [point for point in prompt.points if left <= point.x < right and top <= point.y < bottom]
        before = np.zeros(size, bool, order="F") if prompt.mask is None else prompt.mask
        box = prompt.box and mending.common(prompt.box, placement.crop)
        if not points and not box:
            yield before
            return
        prior = None if prompt.mask is None else placement.shrink(before, embedding.fine.shape[1])
        if prior is not None and not prior.any():
            prior = None
        candidates = self.logits(embedding, placement, points, box, prior if points else None)
        if prior is not None and points:
            yield mending.mend(before, prior, candidates, placement, points)
        for logits in candidates:
            yield mending.redraw(before, logits, placement, points, None if points or prior is None else box)

    def logits(
        self, embedding: Embedding, placement: Placement, points: Sequence[Point], box: Box | None, prior: Scores | None
    ) -> list[Scores]:
        """SAM's masks as logits over the square, best first. `prior` is the share of each cell that a shape covers."""
        corners = [box[:2], box[2:]] if box else []
        is_ambiguous = len(points) == 1 and not box and prior is None
        logits, scores = self._run(
            **vars(embedding),
            points=placement.points(corners + [(point.x, point.y) for point in points]),
            kinds=np.array(_BOX_CORNERS[: len(corners)] + [point.include for point in points], np.int64),
            prior=np.zeros(embedding.fine.shape[1:], np.float32) if prior is None else (2 * prior - 1) * _PRIOR_LOGIT,
            has_prior=np.array([prior is not None], np.float32),
        )
        # SAM's first mask is for prompts that leave no doubt. The others are the part, the object and the whole.
        ranked = [logits[1 + index] for index in np.argsort(-scores[1:])]
        return ranked if is_ambiguous else [logits[0], *ranked]
