"""How the apps that build on cases hear of changes to them. Each is sent inside the change's transaction."""

from django.dispatch import Signal

frames_stored = Signal()
"""With the `study`, which has new or repainted frames."""
blanking_changed = Signal()
"""With the locked `recordings`, so that other copies of their pixels go too."""
repainted = Signal()
"""With the `frames` whose pixels have followed a new blanking."""
merging = Signal()
"""With `mistyped`, `into` and the `split` that they will share, before anything has changed."""
