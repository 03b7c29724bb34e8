"""How fast a worker embeds frames and analyses a recording. It is meant for a GPU, and needs no database."""

import tempfile
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.report import Report, at_least
from benchmarks.stages import stage
from mlcore import devices, masks, recipes, synthetic
from mlcore.analysis import Analyser, Look, Vote
from mlcore.examples import KnownStone, LoadedShot, Sighting, TracedFrame
from mlcore.media.intake import find_blanking
from mlcore.media.opening import open_media
from mlcore.media.playback import write_playback
from mlcore.sam import encoder, networks, variants
from mlcore.sam.placement import Placement
from mlcore.segmentation.pictures import standardised

_WIDTH, _HEIGHT, _RATE = 1920, 1080, 25
_FIELD = (420, 0, 1500, 1080)
_KINDS = ("whewellite", "uric acid")
_STONE = 1


def run(data: Path | None, full: bool) -> Report:
    device = devices.best()
    has_gpu = device.type == "cuda"
    embedding = stage("embedding", lambda: _embedding(2000 if has_gpu else 20))
    analysis = stage("analysis", lambda: _analysis(60 if full else 12))
    targets = [
        at_least("frames embedded a second", embedding["frames embedded a second"], 500),
        at_least("times real time, analysing a recording", analysis["times real time"], 3),
    ]
    hardware = torch.cuda.get_device_name() if has_gpu else "no GPU, so the targets do not apply"
    return Report(targets if has_gpu else [], {"on": hardware, **embedding, **analysis})


def _embedding(count: int) -> dict[str, float]:
    """From decoded frames to embeddings in memory, beside transformers' encoder given one frame at a time."""
    frames = [(synthetic.scene(seed, width=_WIDTH, height=_HEIGHT).picture, _FIELD) for seed in range(4)]
    device, variant = devices.best(), variants.variant()
    ours, stock = encoder.load(), networks.sam2(variant).to(device)

    def embed(count: int) -> None:
        for _ in ours.embed_many((picture.view, crop) for picture, crop in islice(cycle(frames), count)):
            pass

    @torch.inference_mode()
    def embed_stock(count: int) -> None:
        for picture, crop in islice(cycle(frames), count):
            square = torch.from_numpy(Placement(variant, crop).picture(picture))[None].to(device)
            for values in stock.get_image_embeddings(standardised(square)):
                values.cpu()

    embed(3 * ours.batch_size)
    embed_stock(1)
    return {
        "frames embedded a second": count / _seconds(embed, count),
        "the same with transformers' encoder": count // 5 / _seconds(embed_stock, count // 5),
    }


def _analysis(length: int) -> dict[str, float]:
    """The three stages of a recording's analysis, with models that are warm, after what its import has made."""
    (segmenter, classifier), looks, votes = _models(), list[Look](), list[Vote]()
    with tempfile.TemporaryDirectory() as folder:
        clip, copy = synthetic.Clip(99, width=_WIDTH, height=_HEIGHT), Path(folder, "playback.mp4")
        with open_media(synthetic.write_video(Path(folder, "clip.mp4"), clip, length, _RATE)) as media:
            analyser = Analyser(_WIDTH, _HEIGHT, find_blanking(media), [str(_STONE)], lambda done, total: True)
            copying = _seconds(write_playback, media, analyser.blanking, copy)

            def look() -> None:
                looks.extend(analyser.look(media, segmenter, variants.DEFAULT))

            def vote() -> None:
                votes.extend(analyser.vote(media, classifier, variants.DEFAULT, looks))

            def draw() -> None:
                with open_media(copy) as film:
                    analyser.draw(film, looks, votes, {str(_STONE): "yellow"}, Path(folder, "a.mp4"), is_playback=True)

            spent = {f"seconds to {each.__name__}": _seconds(each) for each in (look, vote, draw)}
    return {
        "seconds of 1080p video": length,
        "seconds for the playback copy, at import": copying,
        **spent,
        "times real time": length / sum(spent.values()),
    }


def _models() -> tuple[recipes.Segmenter, recipes.Classifier]:
    frames, stones = [], []
    for patient, kind in enumerate(np.repeat(_KINDS, 2).tolist()):
        scene = synthetic.scene(patient, kind)
        shot, counts = LoadedShot(scene.picture, (40, 0, 280, 240)), masks.encode(scene.mask())
        frames.append(TracedFrame(shot, {_STONE: counts}, patient))
        stones.append(KnownStone([Sighting(shot, counts)], kind, patient))
    segmenter, classifier = (
        recipes.recipe(name).trainer.train(examples, seed=0, progress=lambda done, total: None)
        for name, examples in (("fast", frames), ("dino-colour", stones))
    )
    segmenter.predict(frames[0].shot)
    return segmenter, classifier


def _seconds(work: Callable[..., object], *arguments: Any) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started
