"""The lining of a calyx, and a papilla with its plaques and plugs."""

import cv2
import numpy as np
from numpy.random import Generator

from mlcore.synthetic.textures import Field, Layer, blob, blur, light, mix, noise


def mucosa(random: Generator, side: int) -> Layer:
    blush = random.uniform(0.3, 0.65)
    colour = mix(
        (252, 190, 168), (222, 108, 98), blush + 0.15 * noise(random, side, 5, 5) + 0.05 * noise(random, side, 70, 2)
    )
    colour = mix(colour, (176, 62, 70), 0.5 * blur(_vessels(random, side, 9, 0.006), 0.003))
    colour = mix(colour, (165, 38, 44), 0.6 * blur(_vessels(random, side, 22, 0.0026), 0.0006))
    colour = mix(colour, (190, 56, 58), 0.4 * blur(_vessels(random, side, 70, 0.0012), 0.0006))
    turn = random.uniform(0, 2 * np.pi)
    opening = blob(random, side, 0.5 + 0.27 * np.array([np.cos(turn), np.sin(turn)]), random.uniform(0.1, 0.15), 0.08)
    depth = 1 / (1 + opening**4)
    folds = 0.022 * noise(random, side, 6, 2) + 0.0008 * noise(random, side, 50, 2)
    return Layer(mix(light(colour, folds - 0.09 * depth, 0.85), (44, 10, 12), 0.95 * depth), [])


def papilla(random: Generator, wall: Layer, burden: float) -> Layer:
    """Raise a papilla from the wall. Plaques lie flat and white under its lining; plugs stand yellow in its ducts."""
    side = len(wall.colour)
    centre, radius = random.uniform(0.47, 0.53, 2), random.uniform(0.17, 0.2)
    distance = blob(random, side, centre, radius, 0.035)
    inside = distance < 1
    colour = mix((244, 190, 172), (214, 116, 112), 0.3 + 0.6 * distance**2 + 0.13 * noise(random, side, 14, 4))
    colour = mix(colour, (186, 64, 72), 0.6 * distance * blur(_vessels(random, side, 70, 0.0016), 0.0006))
    height = radius * 0.75 * np.sqrt(np.clip(1.04 - distance**2, 0, 1)) + 0.0007 * noise(random, side, 60, 2)
    shapes = [("papilla", inside)]
    labels = ["plaque"] * random.integers(2, 5) + ["plug"] * random.integers(1, 3)
    for label, turn in zip(labels, random.permutation(6) * np.pi / 3 + random.uniform(0, 1), strict=False):
        place = centre + radius * random.uniform(0.35, 0.6) * np.array([np.cos(turn), np.sin(turn)])
        if label == "plaque":
            spot = blob(random, side, place, random.uniform(0.012, 0.027) * burden**0.5, 0.24)
            colour = mix(colour, (255, 248, 236), np.clip((1.12 - spot) * 4, 0, 0.92) * inside)
        else:
            spot = blob(random, side, place, random.uniform(0.008, 0.014), 0.1)
            colour = mix(colour, (168, 72, 70), np.clip(1.7 - spot, 0, 0.6))
            colour = mix(colour, (240, 204, 96), (1.08 - spot) * 6)
            height = height + 0.008 * np.sqrt(np.clip(1 - spot**2, 0, 1))
        shapes.append((label, (spot < 1) & inside))
    fornix = mix(wall.colour, (70, 16, 20), 0.8 * np.exp(-7 * np.abs(distance - 1)))
    return Layer(mix(fornix, light(colour, height, 0.8), (1.01 - distance) * 50), shapes)


def _vessels(random: Generator, side: int, count: int, width: float) -> Field:
    """Wandering lines that branch and thin out, as 0 to 1."""
    canvas = np.zeros((side, side), np.uint8)
    starts, headings = random.random((count, 2)), random.uniform(0, 2 * np.pi, count)
    for generation in range(3):
        turns = headings[:, None] + random.normal(0, 0.3, (len(starts), 28)).cumsum(axis=1)
        steps = np.stack([np.cos(turns), np.sin(turns)], axis=-1) * 0.009 * 0.6**generation
        paths = starts[:, None] + steps.cumsum(axis=1) - steps[:, :1]
        thickness = width * side * 0.6**generation
        lines = list((paths * side * 16).astype(np.int32))
        cv2.polylines(canvas, lines, False, 255 * min(thickness, 1), max(round(thickness), 1), cv2.LINE_AA, shift=4)
        forks = np.repeat(np.arange(len(starts)), 2), random.integers(4, 28, 2 * len(starts))
        starts, headings = paths[forks], turns[forks] + random.choice([-0.8, 0.8], 2 * len(starts))
    return canvas.astype(np.float32) / 255
