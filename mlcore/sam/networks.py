"""SAM's networks in torch. Only conversion, CUDA, tracking and tuning need them."""

import re
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from mlcore.sam import hiera
from mlcore.sam.decoder_networks import OriginalDecoder, Sam2Decoder
from mlcore.sam.placement import COLOUR_SPREAD, MEAN_COLOUR
from mlcore.sam.variants import Variant

# From the names in the hub's copy of the original SAM to those in segment-anything, applied in order.
_RENAMES = (
    (r"^vision_encoder", "image_encoder"),
    (r"patch_embed\.projection", "patch_embed.proj"),
    (r"^image_encoder\.layers", "image_encoder.blocks"),
    (r"neck\.conv1", "neck.0"),
    (r"neck\.layer_norm1", "neck.1"),
    (r"neck\.conv2", "neck.2"),
    (r"neck\.layer_norm2", "neck.3"),
    (r"mask_embed\.conv1", "mask_downscaling.0"),
    (r"mask_embed\.layer_norm1", "mask_downscaling.1"),
    (r"mask_embed\.conv2", "mask_downscaling.3"),
    (r"mask_embed\.layer_norm2", "mask_downscaling.4"),
    (r"mask_embed\.conv3", "mask_downscaling.6"),
    (r"upscale_conv1", "output_upscaling.0"),
    (r"upscale_layer_norm", "output_upscaling.1"),
    (r"upscale_conv2", "output_upscaling.3"),
    (r"layer_norm", "norm"),
    (r"\.point_embed\.", ".point_embeddings."),
    (r".*\.positional_embedding", "prompt_encoder.pe_layer.positional_encoding_gaussian_matrix"),
    (r"(mlps\.\d|prediction_head)\.layers\.0", r"\1.layers.1"),
    (r"(mlps\.\d|prediction_head)\.proj_in", r"\1.layers.0"),
    (r"(mlps\.\d|prediction_head)\.proj_out", r"\1.layers.2"),
)


def original_sam(variant: Variant) -> Any:
    """segment-anything's own `Sam`."""
    from segment_anything import sam_model_registry

    model = sam_model_registry[f"vit_{variant.name[-1]}"]()
    path = variant.weights_file()
    if path.name == variant.checkpoint:
        state = torch.load(path, map_location="cpu", weights_only=True)
    else:
        state = {_renamed(name): values for name, values in safetensors.torch.load_file(path).items()}
    model.load_state_dict(state)
    return model.eval().requires_grad_(False)


def sam2(variant: Variant) -> Any:
    """transformers' `Sam2VideoModel`, which holds the image model too, set to the variant's size."""
    from transformers import Sam2VideoConfig, Sam2VideoModel
    from transformers.utils import logging

    logging.disable_progress_bar()
    logging.set_verbosity_error()
    folder, size = variant.weights_file().parent, variant.size
    config = Sam2VideoConfig.from_pretrained(folder)
    config.image_size = config.prompt_encoder_config.image_size = size
    config.vision_config.backbone_feature_sizes = [[size // stride] * 2 for stride in (4, 8, 16)]
    config.memory_attention_rope_feat_sizes = [size // 16] * 2
    return Sam2VideoModel.from_pretrained(folder, config=config).eval().requires_grad_(False)


def load(variant: Variant) -> Any:
    return original_sam(variant) if variant.is_original else sam2(variant)


def decoder_network(variant: Variant) -> nn.Module:
    return OriginalDecoder(load(variant)) if variant.is_original else Sam2Decoder(load(variant))


class EncoderNetwork(nn.Module):
    """Pictures, uint8 (batch, size, size, 3), to an embedding's fine, medium and coarse maps."""

    def __init__(self, variant: Variant) -> None:
        super().__init__()
        self.is_original = variant.is_original
        self.model = load(variant)
        self.mean = nn.Buffer(torch.tensor(MEAN_COLOUR))
        self.spread = nn.Buffer(torch.tensor(COLOUR_SPREAD))
        if not variant.is_original:
            # Left in the graph, this interpolation would take OpenVINO 20 seconds at each start.
            self.positions = nn.Buffer(self.model.vision_encoder.backbone._get_pos_embed([variant.size // 4] * 2))

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        pixels = ((pictures.float() - self.mean) / self.spread).permute(0, 3, 1, 2)
        decoder = self.model.mask_decoder
        if self.is_original:
            # It has one map. Its decoder's upscaling supplies the others, so that every variant trains alike.
            coarse = self.model.image_encoder(pixels)
            medium = decoder.output_upscaling[:3](coarse)
            return decoder.output_upscaling[3:](medium), medium, coarse
        encoder = self.model.vision_encoder
        fine, medium, coarse, top = hiera.stages(encoder.backbone, pixels, self.positions)
        for_top, for_coarse, for_medium, for_fine = encoder.neck.convs
        coarse = _project(coarse, for_coarse) + functional.interpolate(_project(top, for_top), scale_factor=2)
        return (
            _project(fine, for_fine, decoder.conv_s0),
            _project(medium, for_medium, decoder.conv_s1),
            coarse + self.model.no_memory_embedding.view(1, -1, 1, 1),
        )


def _project(tokens: Tensor, first: Any, *others: Any) -> Tensor:
    """Channels-last tokens through 1 x 1 convolutions, which are multiplied into one beforehand."""
    weight, bias = first.weight.flatten(1), first.bias
    for layer in others:
        weight, bias = layer.weight.flatten(1) @ weight, layer.weight.flatten(1) @ bias + layer.bias
    return functional.linear(tokens, weight, bias).permute(0, 3, 1, 2)


def _renamed(name: str) -> str:
    for pattern, replacement in _RENAMES:
        name = re.sub(pattern, replacement, name)
    return name
