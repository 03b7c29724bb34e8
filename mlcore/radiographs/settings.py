"""Each recipe's settings, apart from the recipes so that pages can list them without importing torch."""

from mlcore.settings import Setting

USUAL_SIDE = 1024
"""About the size of the paper's films. On a 43 cm film, a stone of 2 mm is still 5 pixels across."""

_SHARED = (
    Setting("side", f"Longer side at which films are read (0: their own, up to {USUAL_SIDE})", 0, 0, 4096),
    Setting("bones", "Segmenter for bones, once they are traced", "fast", choices=("fast", "mask-rcnn", "none")),
    Setting("bone_steps", "Its steps (0: by the number of films)", 0, 0, 1_000_000),
)
FINDER = (
    Setting("steps", "Steps (0: by the number of films)", 0, 0, 1_000_000),
    Setting("batch", "Films in a step", 8, 2, 64),
    Setting("learning_rate", "Learning rate", 4e-3, 4e-4, 2e-2, log=True, searched=True),
    Setting("weight_decay", "Weight decay", 0.05, 0, 0.5, searched=True),
    Setting("augmentation", "Strength of augmentation", 1.0, 0, 1.5, searched=True),
    Setting("mining", "Learn from its own false alarms", True),
    *_SHARED,
)
PAPER = (
    Setting("epochs", "Epochs", 50, 1, 1000),
    Setting("batch", "Patches in a step", 16, 2, 256),
    Setting("learning_rate", "First learning rate", 1e-5, 1e-6, 3e-3, log=True, searched=True),
    Setting("contrast", "Contrast", "clahe", choices=("clahe", "equalised", "plain"), searched=True),
    Setting("augment", "Augment afresh in each epoch", True),
    Setting("input", "Side to which patches are resized", 224, 32, 448),
    *_SHARED,
)
MASK_RCNN = (
    Setting("steps", "Steps (0: by the number of films)", 0, 0, 1_000_000),
    Setting("batch", "Films in a step", 2, 2, 64),
    Setting("learning_rate", "Learning rate", 2e-4, 1e-5, 1e-3),
    Setting("weight_decay", "Weight decay", 0.05, 0, 0.5),
    Setting("side", "Input side (0: 512 on a GPU, else 256)", 0, 0, 2048),
)
