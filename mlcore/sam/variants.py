"""The SAM models that a study may choose from."""

from dataclasses import dataclass
from pathlib import Path

from mlcore import weights
from mlcore.errors import Refusal


@dataclass(frozen=True)
class Variant:
    name: str
    title: str
    hub_name: str
    size: int
    """The side of the model's square input, in pixels."""
    checkpoint: str = ""
    """The official checkpoint's file name. Only the original SAM has one."""

    @property
    def is_original(self) -> bool:
        return bool(self.checkpoint)

    def weights_file(self) -> Path:
        official = weights.supplied(self.checkpoint) if self.is_original else None
        return official or weights.folder(self.hub_name) / "model.safetensors"


DEFAULT = "sam2.1-tiny-512"
VARIANTS = {
    each.name: each
    for each in (
        *(
            Variant(f"sam2.1-{scale}-{size}", f"SAM 2.1 {scale}, {size} px", f"facebook/sam2.1-hiera-{scale}", size)
            for scale in ("tiny", "small", "base-plus", "large")
            for size in (512, 1024)
        ),
        Variant("sam-vit-b", "Original SAM ViT-B", "facebook/sam-vit-base", 1024, "sam_vit_b_01ec64.pth"),
        Variant("sam-vit-l", "Original SAM ViT-L", "facebook/sam-vit-large", 1024, "sam_vit_l_0b3195.pth"),
        Variant("sam-vit-h", "Original SAM ViT-H", "facebook/sam-vit-huge", 1024, "sam_vit_h_4b8939.pth"),
    )
}


def variant(name: str = DEFAULT) -> Variant:
    if name not in VARIANTS:
        raise Refusal(f"There is no encoder named {name!r}. Choose from {', '.join(VARIANTS)}.")
    return VARIANTS[name]
