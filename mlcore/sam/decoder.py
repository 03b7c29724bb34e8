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
    label: int | None = None
    """What is being traced. Only a tuned decoder asks, and it must be one of its own labels."""


class Decoder:
    def __init__(self, graph: bytes | runtimes.Function, labels: Sequence[int] = ()) -> None:
        """`graph` is what `graphs.export_decoder` wrote, or the network itself. A tuned one has `labels`."""
        self._run = runtimes.onnx_runtime(graph) if isinstance(graph, bytes) else graph
        self.labels = list(labels)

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
        candidates = self.logits(embedding, placement, points, box, prior if points else None, prompt.label)
        if prior is not None and points:
            # A tuned decoder's first mask was taught to mend, so it needs no second opinion.
            yield mending.mend(before, prior, candidates[:1] if self.labels else candidates, placement, points)
        for logits in candidates:
            yield mending.redraw(before, logits, placement, points, None if points or prior is None else box)

    def logits(
        self,
        embedding: Embedding,
        placement: Placement,
        points: Sequence[Point],
        box: Box | None,
        prior: Scores | None,
        label: int | None = None,
    ) -> list[Scores]:
        """SAM's masks as logits over the square, best first. `prior` is the share of each cell that a shape covers."""
        corners = [box[:2], box[2:]] if box else []
        is_ambiguous = len(points) == 1 and not box and prior is None and not self.labels
        logits, scores = self._run(
            **vars(embedding),
            points=placement.points(corners + [(point.x, point.y) for point in points]),
            kinds=np.array(_BOX_CORNERS[: len(corners)] + [point.include for point in points], np.int64),
            prior=np.zeros(embedding.fine.shape[1:], np.float32) if prior is None else (2 * prior - 1) * _PRIOR_LOGIT,
            has_prior=np.array([prior is not None], np.float32),
            label=np.array([self.labels.index(label) if label is not None and self.labels else 0], np.int64),
        )
        # SAM's first mask is for prompts that leave no doubt. The others are the part, the object and the whole.
        ranked = [logits[1 + index] for index in np.argsort(-scores[1:])]
        return ranked if is_ambiguous else [logits[0], *ranked]
