from django.urls import path

from annotate.cases import serving
from annotate.cases.api import patients as patients_api
from annotate.cases.api import recordings as recordings_api
from annotate.cases.views import blanking, patients, recordings

_TAB = "studies/<slug:slug>/patients"
_PROCEDURE = f"{_TAB}/<int:pk>/procedures/<int:procedure>"
_RECORDING = f"{_TAB}/recordings/<int:pk>"

pages = [
    path(f"{_TAB}/", patients.patients, name="patients"),
    path(f"{_TAB}/new/", patients.add_patient, name="patient-add"),
    path(f"{_TAB}/<int:pk>/", patients.patient, name="patient"),
    path(f"{_TAB}/<int:pk>/procedures/new/", patients.procedure, name="procedure-add"),
    path(f"{_PROCEDURE}/", patients.procedure, name="procedure-edit"),
    path(f"{_PROCEDURE}/specimens/new/", patients.specimen, name="specimen-add"),
    path(f"{_PROCEDURE}/specimens/<int:specimen>/", patients.specimen, name="specimen-edit"),
    path(f"{_RECORDING}/", recordings.recording, name="recording"),
    path(f"{_RECORDING}/frames/", recordings.add, name="recording-add-frame"),
    path(f"{_RECORDING}/specimen/", recordings.link, name="recording-link"),
    path(f"{_RECORDING}/resume/", recordings.resume, name="recording-resume"),
    path(f"{_RECORDING}/blanking/", blanking.adjust, name="blanking-adjust"),
    path(f"{_RECORDING}/confirm/", blanking.confirm, name="blanking-confirm"),
    path(f"{_TAB}/blanking/", blanking.waiting, name="blanking"),
    path(f"{_TAB}/blanking/<int:batch>/confirm/<int:last>/", blanking.confirm_batch, name="blanking-confirm-batch"),
    path(f"{_TAB}/recorders/<int:pk>/withdraw/", blanking.withdraw_recorder, name="recorder-withdraw"),
    path("frames/<int:pk>/picture/", serving.picture, name="frame-picture"),
    path("frames/<int:pk>/thumbnail/", serving.thumbnail, name="frame-thumbnail"),
    path("frames/<int:pk>/levels/", serving.levels, name="frame-levels"),
    path("frames/<int:pk>/equalised/", serving.equalised, name="frame-equalised"),
    path("recordings/<int:pk>/playback/", serving.playback, name="recording-playback"),
    path("recordings/<int:pk>/original/", serving.original, name="recording-original"),
    path("recordings/<int:pk>/voxels/", serving.original, {"half": "voxels"}, name="recording-voxels"),
    path("recordings/<int:pk>/unblanked/", serving.unblanked, name="recording-unblanked"),
]
api = [
    path("studies/<slug:slug>/patients/", patients_api.Patients.as_view(), name="patients"),
    path("patients/<int:pk>/", patients_api.patient, name="patient"),
    path("patients/<int:pk>/procedures/", patients_api.add_procedure, name="procedure-add"),
    path("procedures/<int:pk>/", patients_api.procedure, name="procedure"),
    path("procedures/<int:pk>/specimens/", patients_api.add_specimen, name="specimen-add"),
    path("specimens/<int:pk>/", patients_api.specimen, name="specimen"),
    path("studies/<slug:slug>/recordings/", recordings_api.Recordings.as_view(), name="recordings"),
    path("recordings/<int:pk>/", recordings_api.recording, name="recording"),
    path("recordings/<int:pk>/frames/", recordings_api.frames, name="recording-frames"),
    path("recordings/<int:pk>/times/", recordings_api.times, name="recording-times"),
    path("recordings/<int:pk>/passed-over/", recordings_api.passed_over, name="recording-passed-over"),
    path("recordings/<int:pk>/blanking/", recordings_api.adjust_blanking, name="recording-blanking"),
    path("recordings/<int:pk>/resume/", recordings_api.resume, name="recording-resume"),
    path("recordings/<int:pk>/confirm/", recordings_api.confirm_recording, name="recording-confirm"),
    path("recordings/<int:pk>/recorder/", recordings_api.confirm_recorder, name="recorder-confirm"),
    path("batches/<int:pk>/confirm/", recordings_api.confirm_batch, name="batch-confirm"),
    path("studies/<slug:slug>/recorders/", recordings_api.recorders, name="recorders"),
    path("recorders/<int:pk>/", recordings_api.withdraw_recorder, name="recorder"),
]
