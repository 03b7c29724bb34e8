"""The recipe that tunes SAM's click decoder on a study's own shapes."""
