"""Papilla mapping: the frames that could represent a papilla, and how much of it plaques and plugs cover."""
