"""Stones as points on a plane, with those that look alike close together."""

import os

import numpy as np
from numpy.typing import NDArray

from mlcore.errors import Refusal

FEWEST_POINTS = 4
_NEIGHBOURS = 15


def lay_out(descriptors: NDArray[np.float32], *, seed: int) -> NDArray[np.float32]:
    """The UMAP (count, 2) of descriptors (count, width). It is never told the classes."""
    if len(descriptors) < FEWEST_POINTS:
        raise Refusal(f"A map needs {FEWEST_POINTS} frames of stones with a lab result.")
    # Numba otherwise prefers TBB, whose threads upset any process that is started afterwards.
    os.environ.setdefault("NUMBA_THREADING_LAYER", "workqueue")
    from umap import UMAP

    neighbours = min(_NEIGHBOURS, len(descriptors) - 1)
    mapper = UMAP(
        neighbours, min_dist=0.4, metric="cosine", init="pca", random_state=seed, n_jobs=1, compatibility_layout=True
    )
    return mapper.fit_transform(descriptors)
