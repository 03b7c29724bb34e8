"""What may be chosen about each composition recipe. The paper recipes' defaults are their papers' values."""

from mlcore.settings import Setting

FEATURE_SETS = ("eH", "eS", "eV", "eHSV", "LBP", "LBP+eH", "LBP+eHSV")
BACKBONES = ("facebook/dinov2-small", "timm/convnext_tiny.fb_in22k")
"""Of the default recipe."""
BASELINES = {"commonest_class": "commonest class", "scope_only": "scope only", "background_only": "background only"}

_EVERY = (
    Setting("view", "View of the stone", "mixed", choices=("mixed", "surface", "section")),
    Setting("sure_from", "Confidence below which it is not sure", 0.6, 0, 1),
)
_PATCHES = (
    *_EVERY,
    Setting("patch_size", "Patch side in pixels, reduced if the stones are smaller", 256, 16, 512),
    Setting("patches_per_frame", "Most patches from one frame", 8, 1, 64),
    Setting("balance", "Class balancing", "over-sample", choices=("over-sample", "under-sample", "none")),
)
_SHALLOW = (
    *_PATCHES,
    Setting("features", "Handcrafted features", "LBP+eHSV", choices=FEATURE_SETS),
    Setting("trials", "Other settings to try on folds of the training patients", 0, 0, 200),
)


def _trees(count: int, depth: int) -> tuple[Setting, ...]:
    return (
        *_SHALLOW,
        Setting("trees", "Trees", count, 10, 2000, log=True, searched=True),
        Setting("depth", "Depth of a tree", depth, 2, 50, log=True, searched=True),
    )


def _rate(default: float, low: float, high: float) -> Setting:
    return Setting("learning_rate", "Learning rate", default, low, high, log=True, searched=True)


def _frozen(rate: float) -> tuple[Setting, ...]:
    return (
        *_PATCHES,
        _rate(rate, 1e-5, 1e-2),
        Setting("epochs", "Most epochs", 30, 1, 500),
        Setting("augment", "Add seven flipped and warped copies of each patch", True),
    )


DINO_COLOUR = _EVERY
SVM = (
    *_SHALLOW,
    Setting("cost", "C, the cost of an error", 1.16, 0.01, 100, log=True, searched=True),
    Setting("kernel", "Kernel", "sigmoid", choices=("sigmoid", "rbf"), searched=True),
)
ADABOOST = (*_trees(100, 12), _rate(0.1, 0.01, 1))
BAGGING = _trees(160, 12)
MLP = (
    *_SHALLOW,
    Setting("neurons", "Neurons in the hidden layer", 200, 10, 500, log=True, searched=True),
    Setting("penalty", "Penalty on large weights", 1e-4, 1e-5, 10, log=True, searched=True),
    Setting("epochs", "Most epochs", 200, 1, 2000),
)
FOREST = (
    *_trees(1800, 50),
    Setting("split", "Fewest patches to split a node", 5, 2, 20, searched=True),
    Setting("leaf", "Fewest patches in a leaf", 2, 1, 10, searched=True),
)
XGBOOST = (*_trees(100, 3), _rate(0.1, 0.01, 1), Setting("gamma", "Least gain of a split", 0.0, 0, 2, searched=True))
ALEXNET = _frozen(1e-4)
VGG16 = _frozen(5e-5)
INCEPTION = _frozen(6e-4)
UROSAM = (
    *_EVERY,
    _rate(2e-3, 1e-5, 1e-2),
    Setting("epochs", "Epochs", 20, 1, 500),
    Setting("threshold", "Fit a confidence threshold for the commonest class", True),
    Setting("blank_background", "Encode each frame again with only the stone showing", False),
)
