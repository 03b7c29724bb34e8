"""Each recipe's settings, apart from the recipes so that pages can list them without importing torch."""

from mlcore.settings import Setting

BACKBONES = {
    "resnet18": "timm/resnet18.a1_in1k",
    "resnet34": "timm/resnet34.a1_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
}


def _training(batch: int, learning_rate: float, weight_decay: float, dropout: float) -> tuple[Setting, ...]:
    return (
        Setting("steps", "Steps (0: by the number of frames)", 0, 0, 1_000_000),
        Setting("batch", "Frames in a step", batch, 2, 64),
        Setting(
            "learning_rate", "Learning rate", learning_rate, learning_rate / 10, learning_rate * 5, True, searched=True
        ),
        Setting("weight_decay", "Weight decay", weight_decay, 0, 0.5, searched=True),
        Setting("dropout", "Dropout", dropout, 0, 0.6, searched=True),
        Setting("augmentation", "Strength of augmentation", 1.0, 0, 1.5, searched=True),
    )


_ON_EMBEDDINGS = _training(batch=8, learning_rate=6e-3, weight_decay=0.05, dropout=0.25)
FAST = (*_ON_EMBEDDINGS, Setting("dino", "Also read a thumbnail with DINOv2", True))
UROSAM = (
    *_ON_EMBEDDINGS,
    Setting("smallest_region", "Smallest region kept, as a share of the largest", 0.4, 0, 1),
    Setting("margin", "Points' distance from the edge, as a share of the field", 0.02, 0.005, 0.1, searched=True),
)
UNET = (
    *_training(batch=7, learning_rate=1e-3, weight_decay=0.0, dropout=0.4),
    Setting("loss", "Loss", "jaccard-cross-entropy", choices=("jaccard-cross-entropy", "focal"), searched=True),
    Setting("backbone", "ImageNet encoder", "resnet34", choices=tuple(BACKBONES)),
    Setting("architecture", "Decoder", "unet", choices=("unet", "unet++")),
    Setting("height", "Input height (0: 480 on a GPU, else 256)", 0, 0, 2048),
    Setting("width", "Input width (0: 1024 on a GPU, else 256)", 0, 0, 2048),
)
THOROUGH = (
    *_training(batch=8, learning_rate=2e-3, weight_decay=0.05, dropout=0.1),
    Setting("encoder_rate", "Encoders' share of the learning rate", 0.025, 0.003, 0.1, log=True, searched=True),
    Setting("sam", "SAM 2.1 encoder", "tiny", choices=("tiny", "small", "base-plus", "large")),
    Setting("dino", "DINOv2 encoder", "small", choices=("small", "base", "large")),
    Setting("side", "Input side", 512, 64, 1024),
)
