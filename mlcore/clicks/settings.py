"""The settings of tuned clicks, apart from the recipe so that pages can list them without importing torch."""

from mlcore.settings import Setting

TUNED_CLICKS = (
    Setting("steps", "Steps (0: by what there is to gain)", 0, 0, 100_000),
    Setting("learning_rate", "Learning rate of SAM's own layers", 3e-4, 3e-5, 1.5e-3, log=True),
)
