"""SAM's prompt encoder and mask decoder as one network for each family, ready to export.

Both take an embedding's maps (float16, no batch axis), `points` (count, 2) in model pixels, their `kinds` (count,),
`prior` (side, side) logits and `has_prior` (1,). Both give four masks as logits (4, side, side), where side is a
quarter of the input's, and each one's predicted IoU (4,).
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class OriginalDecoder(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.prompts, self.decoder = model.prompt_encoder, model.mask_decoder
        self.positions = nn.Buffer(self.prompts.get_dense_pe())
        self.kinds = nn.Buffer(torch.cat([each.weight for each in self.prompts.point_embeddings]))

    def forward(
        self,
        fine: Tensor,
        medium: Tensor,
        coarse: Tensor,
        points: Tensor,
        kinds: Tensor,
        prior: Tensor,
        has_prior: Tensor,
    ) -> tuple[Tensor, Tensor]:
        prompts = self.prompts
        placed = prompts.pe_layer._pe_encoding(points / prompts.input_image_size[0]) + self.kinds[kinds]
        # The original was trained with a padding token only where there is no box.
        padding = prompts.not_a_point_embed.weight[: (kinds.max() < 2).long()]
        dense = has_prior * prompts.mask_downscaling(prior[None, None])
        dense = dense + (1 - has_prior) * prompts.no_mask_embed.weight.view(1, -1, 1, 1)
        sparse = torch.cat([placed, padding])[None]
        logits, scores = self.decoder.predict_masks(coarse.float()[None], self.positions, sparse, dense)
        return logits[0], scores[0]


class Sam2Decoder(nn.Module):
    """The same sums as transformers' decoder, regrouped so that the image goes through few, plain matrix products."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.prompts, self.decoder = model.prompt_encoder, model.mask_decoder
        self.positions = nn.Buffer(model.get_image_wide_positional_embeddings()[0].flatten(1).T.contiguous())
        self.side = self.prompts.image_embedding_size[0]

    def forward(
        self,
        fine: Tensor,
        medium: Tensor,
        coarse: Tensor,
        points: Tensor,
        kinds: Tensor,
        prior: Tensor,
        has_prior: Tensor,
    ) -> tuple[Tensor, Tensor]:
        prompts, decoder, side = self.prompts, self.decoder, self.side
        placed = prompts.shared_embedding(points / prompts.input_image_size) + prompts.point_embed(kinds)
        outputs = [decoder.obj_score_token, decoder.iou_token, decoder.mask_tokens]
        tokens = torch.cat([*(each.weight for each in outputs), placed, prompts.not_a_point_embed.weight])
        tokens, cells = self._mix(tokens, coarse.float().reshape(-1, side * side).T + self._dense(prior, has_prior))

        # Each cell splits into 2 x 2 twice. Its descendants stay together until the end, which spares two shuffles.
        medium = medium.float().reshape(-1, side * 2 * side * 2).T.reshape(side, 2, side, -1).transpose(1, 2)
        fine = (
            fine.float().reshape(-1, side * 4 * side * 4).T.reshape(side, 2, 2, side, 2, -1).permute(0, 3, 1, 4, 2, 5)
        )
        cells = _split(decoder.upscale_conv1, cells, medium)
        cells = _split(decoder.upscale_conv2, _activate(decoder.upscale_layer_norm, cells), fine)
        filters = torch.cat([mlp(tokens[2 + i : 3 + i]) for i, mlp in enumerate(decoder.output_hypernetworks_mlps)])
        logits = (filters @ functional.gelu(cells).T).reshape(4, side, side, 2, 2, 2, 2).permute(0, 1, 3, 5, 2, 4, 6)
        return logits.reshape(4, side * 4, side * 4), decoder.iou_prediction_head(tokens[1:2])[0]

    def _dense(self, prior: Tensor, has_prior: Tensor) -> Tensor:
        layers, side = self.prompts.mask_embed, self.side
        cells = prior.reshape(side, 2, 2, side, 2, 2).permute(0, 3, 1, 4, 2, 5).reshape(-1, 4)
        for convolution, norm in ((layers.conv1, layers.layer_norm1), (layers.conv2, layers.layer_norm2)):
            weight = convolution.weight.permute(0, 2, 3, 1).flatten(1)
            cells = _activate(norm, functional.linear(cells.reshape(-1, weight.shape[1]), weight, convolution.bias))
        bias = has_prior * layers.conv3.bias + (1 - has_prior) * self.prompts.no_mask_embed.weight[0]
        return functional.linear(has_prior * cells, layers.conv3.weight.flatten(1), bias)

    def _mix(self, first_tokens: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
        transformer, tokens = self.decoder.transformer, first_tokens
        for index, layer in enumerate(transformer.layers):
            query = (tokens + first_tokens if index else tokens)[None, None]
            attended = layer.self_attn(query, query, tokens[None, None])[0][0, 0]
            tokens = layer.layer_norm1(tokens + attended if index else attended)
            placed = cells + self.positions
            tokens = layer.layer_norm2(
                tokens + _read(layer.cross_attn_token_to_image, tokens + first_tokens, placed, cells)
            )
            tokens = layer.layer_norm3(tokens + layer.mlp(tokens))
            cells = layer.layer_norm4(
                _write(layer.cross_attn_image_to_token, tokens + first_tokens, tokens, placed, cells)
            )
        attended = _read(transformer.final_attn_token_to_image, tokens + first_tokens, cells + self.positions, cells)
        return transformer.layer_norm_final_attn(tokens + attended), cells


def _read(layer: Any, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """A few tokens attend to many cells. The cells' projections are applied on the tokens' side."""
    heads, depth, width = layer.num_attention_heads, layer.head_dim, layer.hidden_size
    probes = _heads(layer, layer.q_proj(queries) / math.sqrt(depth)) @ layer.k_proj.weight.view(heads, depth, width)
    gathered = (probes.reshape(-1, width) @ keys.T).softmax(-1) @ values
    mixed = gathered.view(heads, -1, width) @ layer.v_proj.weight.view(heads, depth, width).transpose(1, 2)
    return layer.o_proj(mixed.transpose(0, 1).reshape(-1, heads * depth) + layer.v_proj.bias)


def _write(layer: Any, keys: Tensor, values: Tensor, queries: Tensor, cells: Tensor) -> Tensor:
    """Many cells attend to a few tokens, and the result is added to `cells`. The tokens take the projections."""
    heads, depth, width = layer.num_attention_heads, layer.head_dim, layer.hidden_size
    keys = _heads(layer, layer.k_proj(keys) / math.sqrt(depth))
    probes = (keys @ layer.q_proj.weight.view(heads, depth, width)).reshape(-1, width)
    scores = torch.addmm((keys @ layer.q_proj.bias.view(heads, depth, 1)).view(-1, 1), probes, queries.T)
    # A softmax over so short an axis is several times faster spelt out, with the cells along the rows.
    scores = scores.view(heads, -1, int(cells.shape[0]))
    shares = (scores - scores.amax(1, keepdim=True)).exp()
    shares = shares / shares.sum(1, keepdim=True)
    messages = _heads(layer, layer.v_proj(values)) @ layer.o_proj.weight.T.reshape(heads, depth, width)
    return torch.addmm(cells, shares.flatten(0, 1).T, (messages + layer.o_proj.bias / heads).reshape(-1, width))


def _heads(layer: Any, tokens: Tensor) -> Tensor:
    return tokens.view(-1, layer.num_attention_heads, layer.head_dim).transpose(0, 1)


def _split(convolution: Any, cells: Tensor, detail: Tensor) -> Tensor:
    """A 2 x 2 transposed convolution plus `detail`: (cells, channels in) to (4 x cells, channels out)."""
    weight = convolution.weight.permute(0, 2, 3, 1).flatten(1)
    split = torch.addmm(detail.reshape(-1, int(weight.shape[1])), cells, weight)
    return split.view(-1, convolution.out_channels) + convolution.bias


def _activate(norm: Any, cells: Tensor) -> Tensor:
    return functional.gelu(functional.layer_norm(cells, norm.normalized_shape, norm.weight, norm.bias, norm.eps))
