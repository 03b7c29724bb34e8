"""Segment Anything: one embedding per frame, and clicks and tracking on top of it."""
