"""Networks as ONNX files, converted once so that later runs need no torch."""

import hashlib
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mlcore import weights
from mlcore.sam.embedding import Embedding
from mlcore.sam.variants import Variant

REVISION = 2
"""Raise this when a graph's inputs, outputs or meaning change: it is part of every cached graph's name."""


def encoder_graph(variant: Variant) -> Path:
    def write(path: Path) -> None:
        import torch

        from mlcore.sam.networks import EncoderNetwork

        pictures = torch.zeros((1, variant.size, variant.size, 3), dtype=torch.uint8)
        export(EncoderNetwork(variant), {"pictures": pictures}, ["fine", "medium", "coarse"], path)

    return cached(variant, "encoder", write)


def decoder_graph(variant: Variant) -> Path:
    def write(path: Path) -> None:
        from mlcore.sam.networks import decoder_network

        export_decoder(variant, decoder_network(variant), path)

    return cached(variant, "decoder", write)


def export_decoder(variant: Variant, network: Any, path: Path, **further_inputs: Any) -> None:
    """Write the graph that `Decoder` runs."""
    import torch

    side = variant.size // 4
    inputs = {
        **{name: torch.from_numpy(values) for name, values in vars(Embedding.blank(variant.size)).items()},
        "points": torch.zeros(3, 2),
        "kinds": torch.ones(3).long(),
        "prior": torch.zeros(side, side),
        "has_prior": torch.ones(1),
        **further_inputs,
    }
    export(network, inputs, ["logits", "scores"], path, points={0: "count"}, kinds={0: "count"})


def cached(variant: Variant, part: str, write: Callable[[Path], None]) -> Path:
    source = variant.weights_file().resolve()
    stamp = hashlib.sha256(f"{source} {source.stat().st_size} {source.stat().st_mtime_ns}".encode()).hexdigest()[:12]
    return weights.converted(f"{variant.name}-{part}-{REVISION}-{stamp}.onnx", write)


def export(network: Any, inputs: dict[str, Any], outputs: list[str], path: Path, **axes: dict[int, str]) -> None:
    """Trace `network` on example `inputs`. `axes` names the inputs' axes whose length may vary."""
    import torch

    # Tracing converts in seconds where torch.export takes a minute. It warns at each shape that it fixes.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            network.eval(),
            tuple(inputs.values()),
            str(path),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=20,
            dynamo=False,
        )
