"""What a training run tells whoever started it."""

from collections.abc import Callable

Progress = Callable[[int, int], None]
"""Called with the work done and its total. It may raise, to stop the training."""


class Monitor:
    """This one keeps nothing. A job's own stores the curve and the newest checkpoint."""

    def loss(self, step: int, value: float) -> None:
        """After a resume, the steps since the checkpoint are reported again."""

    def save(self, data: bytes) -> None:
        """Keep this checkpoint in place of the last."""

    def saved(self) -> bytes | None:
        """The checkpoint of an attempt that died. One that does not fit this run is ignored."""
        return None
