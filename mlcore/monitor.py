"""What a training run tells whoever started it, besides its progress."""


class Monitor:
    """This one keeps nothing. A job's own stores the curve and the newest checkpoint."""

    def loss(self, step: int, value: float) -> None:
        """After a resume, the steps since the checkpoint are reported again."""

    def save(self, data: bytes) -> None:
        """Keep this checkpoint in place of the last."""

    def saved(self) -> bytes | None:
        """The checkpoint of an attempt that died. One that does not fit this run is ignored."""
        return None
