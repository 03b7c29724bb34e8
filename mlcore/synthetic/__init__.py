"""Generated ureteroscope views with true masks and compositions, for the demo study, tests and benchmarks.

The same arguments always give the same pixels.
"""

from mlcore.synthetic.clips import Clip, Scene, scene
from mlcore.synthetic.files import write_dataset, write_video
from mlcore.synthetic.stones import KINDS
from mlcore.synthetic.tours import Tour

__all__ = ["KINDS", "Clip", "Scene", "Tour", "scene", "write_dataset", "write_video"]
