"""The `urosam` recipe: a U-Net on the embeddings finds each label roughly, and SAM redraws it from points."""

from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from mlcore.examples import Shot
from mlcore.masks import Mask
from mlcore.sam import graphs
from mlcore.sam.decoder import Decoder
from mlcore.sam.mending import Point
from mlcore.sam.placement import Scores
from mlcore.segmentation.fast import Fast
from mlcore.segmentation.network import UPSCALE
from mlcore.segmentation.pieces import regions
from mlcore.segmentation.settings import UROSAM

EDGE_POINTS = 30
_RANDOM_POINTS = 2

Cells = NDArray[np.intp]
"""(count, 2), as (x, y)."""


class Urosam(Fast):
    declared = UROSAM
    glances = False

    def finished(self, shot: Shot, logits: Scores) -> Scores:
        placement, side = self.placement(shot), len(logits)
        rough = large_regions(logits > 0, self.settings["smallest_region"])
        if not rough.any():
            return logits
        inside, outside = prompt_cells(rough, self.settings["margin"] * side)
        points = [
            Point(x, y, include)
            for cells, include in ((inside, True), (outside, False))
            for x, y in (cells + 0.5) * placement.extent / side + shot.crop[:2]
        ]
        # From so many points alone, SAM 2 draws a fraction of the shape. It needs the mask too.
        prior = rough.reshape(side // UPSCALE, UPSCALE, -1, UPSCALE).mean((1, 3), dtype=np.float32)
        return self._decoder.logits(shot.embedding(), placement, points, None, prior)[0]

    @property
    def left_out(self) -> str:
        return "The graph ends at the U-Net: choosing points from its mask, and SAM's redrawing, are not part of it."

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(graphs.decoder_graph(self.variant).read_bytes())


def large_regions(mask: Mask, smallest_share: float) -> Mask:
    """Without the regions that are under that share of the largest."""
    _, parts = regions(mask)
    sizes = np.bincount(parts[mask], minlength=1)
    return mask & (sizes >= smallest_share * sizes.max())[parts]


def prompt_cells(mask: Mask, margin: float) -> tuple[Cells, Cells]:
    """Cells to include (along the edge, the centre and two at random) and to exclude. The mask must not be empty."""
    depth, distance = (
        cv2.distanceTransform(each.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) for each in (mask, ~mask)
    )
    # A thin region has no cell a whole margin deep.
    core = mask & (depth >= min(margin, depth.max() / 2))
    cells = np.argwhere(core)[:, ::-1]
    # The centroid of a crescent, or of two regions, lies outside them.
    centre = cells[np.square(cells - np.argwhere(mask).mean(0)[::-1]).sum(1).argmin()]
    at_random = np.random.default_rng(0).choice(cells, _RANDOM_POINTS)
    inside = np.vstack([_along_edge(core), centre, at_random])
    return inside, _along_edge(distance <= max(margin, 1), avoiding=mask)


def _along_edge(region: Mask, avoiding: Mask | None = None) -> Cells:
    loops, _ = cv2.findContours(region.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    edge = np.concatenate([np.zeros((0, 1, 2), np.intp), *loops])[:, 0]
    if avoiding is not None:
        # Where a shape runs off the field, there is no outside.
        edge = edge[~avoiding[edge[:, 1], edge[:, 0]]]
    return edge[np.arange(EDGE_POINTS) * len(edge) // EDGE_POINTS] if len(edge) else edge


train, load = Urosam.train, Urosam.load
