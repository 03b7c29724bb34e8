"""The jobs. Only workers import these, because they load models."""
