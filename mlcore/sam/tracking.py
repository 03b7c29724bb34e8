"""Carrying masks through a video with SAM 2's memory."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import torch

from mlcore import devices
from mlcore.masks import Box, Mask, Picture
from mlcore.sam import encoder, mending, networks
from mlcore.sam.embedding import Embedding
from mlcore.sam.placement import Placement, Scores
from mlcore.sam.variants import variant


def track(
    first: Picture, masks: Sequence[Mask], crop: Box, following: Iterable[tuple[Picture, bool]]
) -> Iterator[list[Mask]]:
    """Follow `masks`, drawn on `first`, through (picture, is wanted) pairs in the order given.

    Yields the masks on each wanted picture. A mask is empty where its object is out of sight. The default encoder does
    this for every study, because memory at 1024 px costs sixteen times as much.
    """
    from transformers import Sam2VideoInferenceSession

    model, placement = _model(), Placement(variant(), crop)
    session = Sam2VideoInferenceSession(
        inference_device=model.device, inference_state_device=model.device, dtype=torch.float32
    )
    for number, mask in enumerate(masks):
        square = torch.from_numpy(placement.shrink(mask, placement.variant.size) >= 0.5)
        session.add_mask_inputs(session.obj_id_to_idx(number), 0, square[None, None])
        session.obj_with_new_inputs.append(number)
    for index, (picture, is_wanted) in enumerate(chain([(first, False)], following)):
        logits = _step(model, session, index, encoder.load().embed(picture, crop))
        if is_wanted:
            nothing = np.zeros(picture.shape[:2], bool, order="F")
            yield [mending.redraw(nothing, each, placement, (), None) for each in logits]


@torch.inference_mode()
def _step(model: Any, session: Any, index: int, embedding: Embedding) -> Scores:
    fine, medium, coarse = (torch.from_numpy(each).to(model.device).float()[None] for each in vars(embedding).values())
    positions = model.vision_encoder.neck.position_encoding(coarse.shape, coarse.device, coarse.dtype)
    coarse = coarse - model.no_memory_embedding.view(1, -1, 1, 1)
    *maps, positions = (each.flatten(2).permute(2, 0, 1) for each in (fine, medium, coarse, positions))
    # With the features in its cache, the model skips its own, slower encoder and never looks at the frame.
    session.cache.cache_vision_features(index, {"vision_feats": maps, "vision_pos_embeds": [positions]})
    with devices.mixed_precision(model.device):
        logits = model(session, frame_idx=index, frame=torch.empty(0)).pred_masks
    # The model looks no further back than this, so memory need not grow with the video.
    for outputs in session.output_dict_per_obj.values():
        outputs["non_cond_frame_outputs"].pop(index - model.config.max_object_pointers_in_encoder, None)
    return logits[:, 0].float().cpu().numpy()


@lru_cache
def _model() -> Any:
    return networks.sam2(variant()).to(devices.best())
