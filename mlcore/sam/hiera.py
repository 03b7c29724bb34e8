"""SAM 2's image backbone, rearranged to give the same result in less time."""

from typing import Any

from torch import Tensor
from torch.nn import functional


def stages(backbone: Any, pixels: Tensor, positions: Tensor) -> list[Tensor]:
    """The output of each stage of transformers' `Sam2HieraDetModel`, channels last."""
    tokens = backbone.patch_embed(pixels) + positions
    outputs = []
    for index, block in enumerate(backbone.blocks):
        normed = block.layer_norm1(tokens)
        if block.dim != block.dim_out:
            tokens = _pooled(block.proj(normed))
        tokens = tokens + _attention(block, normed)
        tokens = tokens + block.mlp(block.layer_norm2(tokens))
        if index in backbone.stage_ends:
            outputs.append(tokens)
    return outputs


def _attention(block: Any, tokens: Tensor) -> Tensor:
    # Softmax ignores the keys' bias and passes the values' bias straight through. Without them, padding projects to
    # zero, so it can be added after the projections instead of going through them.
    layer, heads = block.attn, block.attn.num_attention_heads
    query_weight, key_weight, value_weight = layer.qkv.weight.chunk(3)
    query_bias, _, value_bias = layer.qkv.bias.chunk(3)
    window = block.window_size or int(tokens.shape[1])
    keys = _windows(functional.linear(tokens, key_weight), window, heads)
    values = _windows(functional.linear(tokens, value_weight), window, heads)
    queries = functional.linear(tokens, query_weight, query_bias)
    if block.query_stride:
        queries, window = _pooled(queries), window // 2
    mixed = functional.scaled_dot_product_attention(_windows(queries, window, heads), keys, values)

    side = int(queries.shape[1])
    count = -(-side // window)
    mixed = mixed.transpose(1, 2).reshape(-1, count, window, window * block.dim_out).transpose(1, 2)
    mixed = mixed.reshape(-1, count * window, count * window, block.dim_out)[:, :side, :side]
    return functional.linear(mixed, layer.proj.weight, layer.proj(value_bias))


def _windows(tokens: Tensor, window: int, heads: int) -> Tensor:
    """(batch, side, side, channels) as (batch x windows, heads, window x window, channels / heads)."""
    side, channels = int(tokens.shape[1]), int(tokens.shape[3])
    if padding := -side % window:
        tokens = functional.pad(tokens, (0, 0, 0, padding, 0, padding))
    tokens = tokens.reshape(-1, window, (side + padding) // window, window * channels).transpose(1, 2)
    return tokens.reshape(-1, window * window, heads, channels // heads).transpose(1, 2)


def _pooled(tokens: Tensor) -> Tensor:
    return functional.max_pool2d(tokens.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)
