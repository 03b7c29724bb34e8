"""Tracing's use cases. Each locks the frame first, so that work on one frame takes turns."""
