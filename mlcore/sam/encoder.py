"""Pictures to embeddings: in batches on CUDA where there is one, else through OpenVINO."""

import ctypes.util
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from mlcore.masks import Box, Picture
from mlcore.sam import graphs, runtimes, variants
from mlcore.sam.embedding import Embedding
from mlcore.sam.placement import Placement

_PIXELS_PER_CUDA_BATCH = 16 * 512 * 512


class Encoder:
    def __init__(self, variant: variants.Variant) -> None:
        self.variant = variant
        # ViT-H is past the 2 GB that one ONNX file holds.
        if has_cuda() or variant.name == "sam-vit-h":
            self._run = _in_torch(variant)
        else:
            self._run = runtimes.openvino(graphs.encoder_graph(variant))
        # The original SAM's global attention takes a gigabyte or more for each picture.
        self.batch_size = _PIXELS_PER_CUDA_BATCH // variant.size**2 if has_cuda() and not variant.is_original else 1

    def embed(self, picture: Picture, crop: Box) -> Embedding:
        """Embed the part of a whole frame that lies in `crop`."""
        [embedding] = self.embed_many([(lambda: picture, crop)])
        return embedding

    def embed_many(self, frames: Iterable[tuple[Callable[[], Picture], Box]]) -> Iterator[Embedding]:
        """Embed in order, given a function that reads each picture. It reads no more than three batches ahead."""
        frames = iter(frames)
        # On a GPU, reading, resizing and copying take longer than the network, so they go on while it runs.
        with ThreadPoolExecutor() as pool:

            def next_squares() -> Iterator[Picture]:
                batch = list(islice(frames, self.batch_size))
                return pool.map(lambda frame: Placement(self.variant, frame[1]).picture(frame[0]()), batch)

            coming = next_squares()
            done: Iterable[Embedding] = ()
            while squares := list(coming):
                coming = next_squares()
                outputs = self._run(np.stack(squares))
                yield from done
                done = pool.map(lambda *maps: Embedding(*(each.astype(np.float16) for each in maps)), *outputs)
            yield from done


def load(name: str = variants.DEFAULT) -> Encoder:
    """This process's encoder of that name."""
    with _loading:
        return _loaded(variants.variant(name))


_loading = threading.Lock()
_loaded = lru_cache(maxsize=2)(Encoder)


@lru_cache
def has_cuda() -> bool:
    # Asking torch costs seconds and hundreds of megabytes, so look for the driver first.
    if not ctypes.util.find_library("cuda"):
        return False
    import torch

    return torch.cuda.is_available()


def _in_torch(variant: variants.Variant) -> runtimes.Function:
    import torch

    from mlcore.sam.networks import EncoderNetwork

    device = "cuda" if has_cuda() else "cpu"
    network = EncoderNetwork(variant).to(device)

    def run(pictures: NDArray[np.uint8]) -> tuple[NDArray, ...]:
        with torch.inference_mode(), torch.autocast(device, enabled=has_cuda()):
            maps = network(torch.from_numpy(pictures).to(device))
            # Copies that do not block go to pinned memory, which is several times faster.
            copies = [values.half().contiguous().to("cpu", non_blocking=True) for values in maps]
        if has_cuda():
            torch.cuda.current_stream().synchronize()
        return tuple(values.numpy() for values in copies)

    return run
