"""A classifier's UMAP. It has a job of its own, because importing and compiling UMAP outlast a small retrain."""

import numpy as np

from annotate.cases.models import Patient
from annotate.jobs.running import Run
from annotate.learning.shots import loaded
from annotate.specimens.models import MapPoint
from annotate.specimens.work import stones
from mlcore.composition.layout import lay_out


def draw(run: Run) -> None:
    model = run.job.study.models.get(pk=run.job.arguments["model"])
    seen = [
        (specimen, stone.composition, sighting)
        for split in Patient.Split
        for specimen, stone in stones.given_to(model, split)
        for sighting in stone.sightings
    ]
    descriptors = []
    for done, (_, _, sighting) in enumerate(seen):
        run.progress(done, len(seen), "Describing the stones")
        descriptors.append(loaded(model).descriptor(sighting))
    run.progress(0, 0, "Laying them out")
    places = lay_out(np.array(descriptors), seed=model.seed).tolist()
    with run.finishing():
        model.map_points.all().delete()
        MapPoint.objects.bulk_create(
            MapPoint(model=model, frame=stones.frame_of(sighting), specimen=specimen, composition=name, x=x, y=y)
            for (specimen, name, sighting), (x, y) in zip(seen, places, strict=True)
        )
