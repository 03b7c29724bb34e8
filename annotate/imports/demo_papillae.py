"""The demo study's mapping videos, with papillae at every stage from unmarked to measured."""

from concurrent.futures import Executor
from pathlib import Path

from annotate.cases.models import Batch, Frame, Recording
from annotate.cases.services import confirm_blanking, get_patient, get_procedure, take_in
from annotate.labs.services import record_patient_result
from annotate.papillae import services
from annotate.papillae.models import Papilla
from annotate.review.services.decisions import approve
from annotate.studies.models import Role
from annotate.tracing.services.imported import add_imported
from annotate.tracing.services.revisions import Content
from mlcore import masks
from mlcore.synthetic import Clip, Tour, write_video

_RIGHT = (("right", "upper", 1), ("right", "upper", 2), ("right", "middle", 1), ("right", "lower", 1))
_LEFT = (("left", "upper", 1), ("left", "middle", 1), ("left", "lower", 1))
# The split, the papillae, how much plaque they have, and the lab's report.
_PATIENTS = {
    "M01": ("train", _RIGHT + _LEFT, 2.2, "90% whewellite, 10% apatite"),
    "M02": ("train", _LEFT, 0.3, "100% uric acid"),
    "M03": ("validation", _RIGHT[2:], 1.6, "100% whewellite"),
    "M04": ("test", _LEFT[1:], 0.8, "70% weddellite, 30% whewellite"),
}
_GRADES = {"Pitting": ["none", "slight", "marked"], "Contour": ["normal", "depressed", "flat"]}
_SECONDS_EACH, _RATE = 2, 8


def add_mapped_patients(batch: Batch, scratch: Path, pool: Executor, width: int, height: int) -> None:
    """Of the first patient's papillae, the last is left to mark and the one before it to trace."""

    def film(code: str) -> tuple[Tour, Path]:
        _, places, burden, _ = _PATIENTS[code]
        tour = Tour(int(code[1:]), places, burden, width, height, _SECONDS_EACH, f"SYNTHETIC\n{code}")
        return tour, write_video(scratch / f"{code}.mp4", tour, tour.seconds, _RATE)

    for name, choices in _GRADES.items():
        batch.study.attributes.create(name=name, choices=choices)
    for (code, (split, _, _, report)), (tour, video) in zip(_PATIENTS.items(), pool.map(film, _PATIENTS), strict=True):
        patient = get_patient(study=batch.study, code=code, split=split)
        recording = take_in(
            path=video, name=video.name, procedure=get_procedure(patient=patient), batch=batch
        ).recording
        confirm_blanking(recordings=batch.recordings.filter(pk=recording.pk), user=None)
        recording.refresh_from_db()
        record_patient_result(patient=patient, user=None, text=report)
        is_finished = code != "M01"
        chosen = [_choose(recording, tour, stop) for stop in range(len(tour.places) - (not is_finished))]
        for frame in chosen if is_finished else chosen[:-1]:
            if (tracing := add_imported(frame=frame, content=true_content(tour, frame))) and tracing.head:
                approve(revision=tracing.head, reviewer=None)
    # Generated papillae are all smooth and round.
    mapped = Papilla.objects.filter(procedure__patient__study=batch.study)
    mapped.update(grades={name: choices[0] for name, choices in _GRADES.items()})


def true_content(film: Clip | Tour, frame: Frame) -> Content:
    labels = {label.name: label for label in frame.study.labels.all()}
    shapes = [
        {
            "number": number,
            "label": labels[name].pk,
            "mask": masks.encode(mask),
            "origin": "import",
            "view": film.view if isinstance(film, Clip) and labels[name].is_stone else "",
        }
        for number, (name, mask) in enumerate(film.at(frame.time_ms / 1000).shapes, 1)
    ]
    return Content(shapes)


def _choose(recording: Recording, tour: Tour, stop: int) -> Frame:
    (side, pole, number), moment = tour.places[stop], tour.middle_ms(stop)
    papilla = services.mark(
        recording=recording, time_ms=moment, side=side, pole=pole, number=number, not_seen=False, user=None
    )
    best = papilla.proposals[0]
    return services.choose(papilla=papilla, recording=recording, time_ms=best, user=None, role=Role.TRACER)
