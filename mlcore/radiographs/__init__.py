"""Finding stones on radiographs."""
