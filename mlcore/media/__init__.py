"""Recordings as files: opening them, finding the scope's field, choosing frames and making a playback copy."""
