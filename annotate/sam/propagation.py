"""The job that carries shapes to neighbouring frames."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from annotate.cases import footage
from annotate.cases.models import Frame
from annotate.jobs.models import Job
from annotate.jobs.running import Run, work_through
from annotate.sam import services
from annotate.sam.models import Propagation, Suggestion
from annotate.tracing.models import Shape
from mlcore import masks
from mlcore.masks import Picture
from mlcore.sam import tracking

MS_PER_STEP = 500
MOST_STEPS_PER_GAP = 8
BUDGET = 60
"""Steps times shapes, in each direction. The frames themselves are visited whatever it leaves."""

Leg = tuple[list[int], Frame]
"""The times of the video's pictures to pass through, and then the frame to arrive at."""


def propagate(run: Run) -> dict[str, Any]:
    """Each frame's suggestions are stored as soon as tracking reaches it. Storing them again changes nothing."""
    propagation = Propagation.objects.filter(pk=run.job.arguments["propagation"]).first()
    if not propagation:
        return {"frames": 0}
    source, shapes = propagation.frame, propagation.shapes
    suggestions = Suggestion.objects.filter(propagation=propagation)
    targets = list(Frame.objects.filter(pk__in=suggestions.values("frame")).order_by("time_ms"))
    forward = [frame for frame in targets if frame.time_ms > source.time_ms]
    backward = [frame for frame in reversed(targets) if frame.time_ms < source.time_ms]
    routes = [_route(source, frames, BUDGET // len(shapes)) for frames in (forward, backward) if frames]
    total = sum(len(times) + 1 for route in routes for times, _ in route)
    steps = iter(range(total))

    def on_step() -> None:
        run.progress(next(steps), total, "Tracking")
        # However many threads are tracking, a tracer who zooms in waits for one step at most.
        work_through(Job.objects.filter(handler=services.PREPARE.handler))

    drawn = [masks.decode(shape["mask"], source.height, source.width) for shape in shapes]
    for route in routes:
        tracked = tracking.track(source.pixels(), drawn, tuple(source.crop), _pictures(route, on_step))
        for (_, frame), found in zip(route, tracked, strict=True):
            carried = [
                shape | {"mask": masks.encode(mask), "origin": Shape.Origin.PROPAGATION}
                for shape, mask in zip(shapes, found, strict=True)
                if mask.any()
            ]
            suggestions.filter(frame=frame).update(shapes=carried)
    return {"frames": len(targets)}


def _route(source: Frame, targets: list[Frame], most_steps: int) -> list[Leg]:
    """Chosen frames lie seconds apart, which is further than tracking is sure over, so it also visits some between."""
    if not source.recording.moving:
        return [([], frame) for frame in targets]
    times, route = footage.times(source.recording), []
    for start, end in pairwise([source, *targets]):
        gap = abs(end.time_ms - start.time_ms)
        steps = min(-(-gap // MS_PER_STEP), MOST_STEPS_PER_GAP, most_steps // len(targets))
        shown = times[np.searchsorted(times, np.linspace(start.time_ms, end.time_ms, steps + 1), "right") - 1]
        route.append(
            ([time for time in dict.fromkeys(shown.tolist()) if time not in (start.time_ms, end.time_ms)], end)
        )
    return route


def _pictures(route: list[Leg], on_step: Callable[[], None]) -> Iterator[tuple[Picture, bool]]:
    for times, frame in route:
        # Video decodes forwards only, so a leg's few pictures are held in memory.
        between = dict(footage.pictures(frame.recording, sorted(times))) if times else {}
        for time in times:
            on_step()
            yield between[time], False
        on_step()
        yield frame.pixels(), True
