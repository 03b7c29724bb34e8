"""The in-vivo paper's frozen ImageNet networks, and how a patch is augmented and whitened for them."""

import pickle
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
import safetensors
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from mlcore import devices, weights
from mlcore.composition.patches import Patch
from mlcore.errors import Refusal

COPIES = 7
_ALEXNET_FILE = "alexnet-owt-7be5be79.pth"
_PIXELS_IN_A_BATCH = 8 * 256**2

Image = NDArray[np.float32]


@dataclass(frozen=True)
class Backbone:
    name: str
    """torchvision's."""
    width: int
    least_side: int
    """The input that leaves a last map of at least 2 x 2. Smaller patches are enlarged to it."""
    read: Callable[[Sequence[str]], dict[str, Tensor]]
    """The pretrained tensors of these names."""

    def network(self) -> nn.Module:
        return _network(self)

    def maps(self, images: Sequence[Image]) -> Tensor:
        """The last convolutional maps, (images, width, rows, columns), of whitened images of one size."""
        device, network = devices.best(), self.network()
        batch = torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2)
        with torch.no_grad(), devices.mixed_precision(device):
            parts = batch.split(max(_PIXELS_IN_A_BATCH // batch.shape[-1] ** 2, 1))
            return torch.cat([network(part.to(device)).float().cpu() for part in parts])


def whitened(patch: Patch, side: int) -> Image:
    """Each channel with a mean of 0 and a deviation of 1 over the stone, and 0 elsewhere, at (side, side, 3)."""
    stone = patch.pixels[patch.is_stone]
    image = (patch.pixels - stone.mean(0)) / stone.std(0).clip(1) * patch.is_stone[..., None]
    return cv2.resize(image.astype(np.float32), (side, side))


def copies(image: Image, random: np.random.Generator) -> list[Image]:
    """Two flips, one change of perspective and four affine warps."""
    side = len(image)
    corners = np.array([[0, 0], [side, 0], [side, side], [0, side]], np.float32)
    moved = corners + random.uniform(-0.15 * side, 0.15 * side, corners.shape).astype(np.float32)
    warps = [cv2.getPerspectiveTransform(corners, moved)]
    for _ in range(4):
        turn = cv2.getRotationMatrix2D((side / 2, side / 2), random.uniform(0, 360), random.uniform(0.9, 1.3))
        shear, shift = random.uniform(-0.15, 0.15), random.uniform(-0.1, 0.1) * side
        warps.append(np.vstack([turn, [0, 0, 1]]) @ [[1, shear, shift - shear * side / 2], [0, 1, 0], [0, 0, 1]])
    warped = [cv2.warpPerspective(image, warp, (side, side), borderMode=cv2.BORDER_REFLECT) for warp in warps]
    return [image[::-1], image[:, ::-1], *np.array(warped, np.float32)]


@lru_cache(maxsize=1)
def _network(backbone: Backbone) -> nn.Module:
    from torchvision import models

    options = {"aux_logits": False, "init_weights": False} if backbone.name == "inception_v3" else {}
    # Built without memory, so that no random weight can be left in it.
    with torch.device("meta"):
        parts = list(models.get_model(backbone.name, **options).named_children())
    network = nn.Sequential(OrderedDict(parts[: [name for name, _ in parts].index("avgpool")]))
    network.load_state_dict(backbone.read(list(network.state_dict())), assign=True)
    return network.to(devices.best(), memory_format=torch.channels_last).eval()  # type: ignore[call-overload]


def _from_hub(hub_name: str) -> Callable[[Sequence[str]], dict[str, Tensor]]:
    def read(names: Sequence[str]) -> dict[str, Tensor]:
        with safetensors.safe_open(weights.folder(hub_name) / "model.safetensors", "pt") as file:
            return {name: file.get_tensor(name) for name in names}

    return read


def _read_alexnet(names: Sequence[str]) -> dict[str, Tensor]:
    path = weights.supplied(_ALEXNET_FILE)
    if path is None:
        raise Refusal(
            f"AlexNet's ImageNet weights are not on this machine, and the model hub has no official copy. Download "
            f"torchvision's {_ALEXNET_FILE} into a folder, and set LITHOTRACE_WEIGHTS to that folder."
        )
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        return {name: state[name] for name in names}
    except (pickle.UnpicklingError, RuntimeError, EOFError, KeyError) as error:
        raise Refusal(f"{path} is damaged, or does not hold torchvision's AlexNet.") from error


ALEXNET = Backbone("alexnet", 256, 95, _read_alexnet)
VGG16 = Backbone("vgg16", 512, 64, _from_hub("timm/vgg16.tv_in1k"))
INCEPTION = Backbone("inception_v3", 2048, 107, _from_hub("timm/inception_v3.tv_in1k"))
