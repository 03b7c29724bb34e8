"""Recognising the files of a recorder whose blanking has been confirmed."""

from annotate.cases.models import Recorder, Recording
from mlcore.media.field import is_same_field


def recognise(recording: Recording) -> Recorder | None:
    if not recording.found_outline:
        return None
    alike = Recorder.objects.filter(study=recording.study_id, width=recording.width, height=recording.height)
    return next((recorder for recorder in alike.order_by("-id") if matches(recorder, recording)), None)


def matches(recorder: Recorder, recording: Recording) -> bool:
    return (
        (recorder.width, recorder.height, recorder.tags) == (recording.width, recording.height, recording.tags)
        and recording.found_outline is not None
        and is_same_field(recorder.found_outline, recording.found_outline)
    )


def still_stands(recorder: Recorder) -> bool:
    """Whether it has not been withdrawn. It then cannot be until the caller commits."""
    return Recorder.objects.select_for_update(no_key=True).filter(pk=recorder.pk).exists()
